package node_test

const (
	reviewRPC     = "/postern.surface.v1.ReviewService/"
	userRPC       = "/postern.surface.v1.UserService/"
	sessionRPC    = "/postern.surface.v1.SessionService/"
	surfaceRPC    = "/postern.surface.v1.SurfaceService/"
	delegationRPC = "/postern.delegation.v1.DelegationService/"
	authorityRPC  = "/postern.delegation.v1.AuthorityService/"
	tenantRPC     = "/postern.tenant.v1.TenantService/"
	continuityRPC = "/postern.continuity.v1.ContinuityService/"
	auditRPC      = "/postern.audit.v1.AuditService/"
)

// Who gets through: the names of credentials.
const (
	anyone    = "anyone"
	agents    = "agent delegation"
	backends  = "admin backend"
	revokers  = "admin backend operator"
	operators = "admin operator"
	auditors  = "admin operator auditor"
	reviewers = "admin reviewer"
	everyRole = "admin backend operator auditor reviewer"
)

// row is a request that works for those that it admits. A $name stands for a part of the world, and $secret for the credential.
type row struct {
	admits string
	// path is needed if the pattern is not one. body is JSON, or else a form.
	path, body string
	// bearer, if set, is sent as such instead of the credential.
	bearer string
	// or is the text of an error that comes only after the credential has passed.
	or string
}

const (
	describe  = `{"protocol":"pling.surface/0.1","id":"d","method":"describe"}`
	listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	issue     = `{"agentId":"a","scope":["add"]}`
	newTask   = `{"version":2,"sessionId":"new","revision":0,"status":"active","summary":"","messages":[],"events":[]}`
	lease     = `"ownerId":"tab","leaseId":"$lease","ttlMs":60000`
	authorize = "/oauth/authorize?client_id=$client&response_type=code&code_challenge_method=S256&code_challenge=" + challenge
	challenge = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	// The delegation's user has no page that is free for it.
	noPage = "PAGE_BUSY"
	inFile = "can be changed only there"
	noLog  = "no audit log of that tenant"
)

// table has a row for each pattern and procedure of node.Node.Routes.
var table = map[string]row{
	"GET /health":                    {admits: anyone},
	"GET /sdk/{file...}":             {admits: anyone, path: "/sdk/page.js"},
	"GET /openapi.json":              {admits: anyone},
	"GET /v1/schemas":                {admits: anyone},
	"GET /v1/schemas/{file}":         {admits: anyone, path: "/v1/schemas/status.json"},
	"GET /v1/discovery/{tenant}":     {admits: anyone, path: "/v1/discovery/acme"},
	"POST /v1/demo/page-sessions":    {admits: anyone},
	"POST /v1/oidc/page-sessions":    {admits: "oidc", body: `{"tenantId":"acme"}`},
	"GET /console":                   {admits: anyone},
	"GET /console/{$}":               {admits: anyone, path: "/console/"},
	"GET /console/assets/{file...}":  {admits: anyone, path: "/console/assets/console/icon.svg"},
	"GET /surface":                   {admits: "page", path: "/surface?token=$secret", or: "WebSocket protocol violation"},
	"POST /v1/pairings":              {admits: "page", body: `{"pageToken":"$secret"}`, or: "AGENT_SESSION_ACTIVE"},
	"POST /v1/agent-sessions":        {admits: "code", body: `{"code":"$secret","agentId":"a"}`},
	"POST /v1/agent-sessions/rotate": {admits: "agent"},

	"POST /v1/agent-sessions/revoke":    {admits: "page", body: `{"pageToken":"$secret","agentSessionId":"$agentSession"}`},
	"POST /v1/agent-sessions/elsewhere": {admits: "page", body: `{"pageToken":"$secret"}`},
	"POST /v1/pairings/withdraw":        {admits: "page", body: `{"pageToken":"$secret"}`},
	"POST /v1/agent-sessions/attach":    {admits: "page", body: `{"pageToken":"$secret","agentSessionId":"$delegationSession"}`, or: "AGENT_SESSION_ACTIVE"},

	"POST /v1/surface":              {admits: agents, body: describe, or: noPage},
	"GET /v1/surface/requests/{id}": {admits: agents, path: "/v1/surface/requests/first", or: `"state":"not_found"`},
	"/mcp":                          {admits: agents + " access", body: listTools},
	"/mcp/tools":                    {admits: agents, body: listTools}, // the access token is for /mcp
	"/mcp/v2":                       {admits: agents, body: listTools},
	"/mcp/{$}":                      {admits: agents + " access", path: "/mcp/", body: listTools},
	"/mcp/tools/{$}":                {admits: agents, path: "/mcp/tools/", body: listTools},
	"/mcp/v2/{$}":                   {admits: agents, path: "/mcp/v2/", body: listTools},
	surfaceRPC + "Describe":         {admits: agents, body: describe, or: noPage},
	surfaceRPC + "Invoke":           {admits: agents, body: `{"protocol":"pling.surface/0.1","id":"i","method":"invoke","capability":"add"}`, or: noPage},
	surfaceRPC + "GetRequest":       {admits: agents, body: `{"requestId":"first"}`},
	surfaceRPC + "WatchRequest":     {admits: agents, body: `{"requestId":"first"}`},

	"POST /v1/surface/requests/{id}/cancel":       {admits: agents, path: "/v1/surface/requests/first/cancel", or: `"state":"not_found"`},
	surfaceRPC + "CancelRequest":                  {admits: agents, body: `{"requestId":"first"}`},
	"GET /v1/surface/requests/{id}/files/{index}": {admits: agents + " access", path: "/v1/surface/requests/first/files/0", or: "FILE_NOT_FOUND"},

	"GET /.well-known/oauth-protected-resource":    {admits: anyone},
	"GET /.well-known/oauth-protected-resource/":   {admits: anyone},
	"GET /.well-known/oauth-authorization-server":  {admits: anyone},
	"GET /.well-known/oauth-authorization-server/": {admits: anyone},

	"POST /oauth/register":  {admits: anyone, body: `{"redirect_uris":["https://host.example/back"]}`},
	"GET /oauth/authorize":  {admits: anyone, path: authorize},
	"POST /oauth/authorize": {admits: "code", path: authorize, body: "code=$secret"},
	"POST /oauth/token":     {admits: "refresh", body: "client_id=$client&grant_type=refresh_token&refresh_token=$secret"},
	"POST /oauth/revoke":    {admits: anyone, body: "client_id=$client&token=unknown"}, // RFC 7009: an unknown token is no error

	"POST /v1/page-sessions":            {admits: backends, body: `{"tenantId":"acme","userId":"$user","scope":["add"]}`},
	"POST /v1/users/revoke":             {admits: revokers, body: `{"tenantId":"acme","userId":"$user"}`},
	"GET /admin/sessions":               {admits: revokers, path: "/admin/sessions?tenantId=$tenant&userId=$user"},
	"DELETE /admin/page-sessions/{id}":  {admits: revokers, path: "/admin/page-sessions/$pageSession"},
	"DELETE /admin/agent-sessions/{id}": {admits: revokers, path: "/admin/agent-sessions/$agentSession"},
	sessionRPC + "CreatePageSession":    {admits: backends, body: `{"tenantId":"acme","userId":"$user","scope":["add"]}`},
	sessionRPC + "ListPageSessions":     {admits: revokers, body: `{"userId":"$user"}`},
	sessionRPC + "ListAgentSessions":    {admits: revokers, body: `{"userId":"$user"}`},
	sessionRPC + "RevokePageSession":    {admits: revokers, body: `{"pageSessionId":"$pageSession"}`},
	sessionRPC + "RevokeAgentSession":   {admits: revokers, body: `{"agentSessionId":"$agentSession"}`},
	sessionRPC + "RevokeUser":           {admits: revokers, body: `{"userId":"$user"}`},
	sessionRPC + "ListPendingApprovals": {admits: revokers},
	sessionRPC + "CountSessions":        {admits: revokers},
	sessionRPC + "FindUsers":            {admits: revokers, body: `{"part":"$user"}`},
	sessionRPC + "GetOverview":          {admits: everyRole},

	"POST /v1/users/export": {admits: operators, body: `{"tenantId":"acme","userId":"$user"}`},
	"POST /v1/users/erase":  {admits: operators, body: `{"tenantId":"acme","userId":"$user"}`},
	userRPC + "ExportUser":  {admits: operators, body: `{"userId":"$user"}`},
	userRPC + "EraseUser":   {admits: operators, body: `{"userId":"$user"}`},

	"GET /admin/reviews":       {admits: reviewers, path: "/admin/reviews?tenantId=$tenant"},
	"POST /admin/reviews/{id}": {admits: reviewers, path: "/admin/reviews/none?tenantId=$tenant", body: `{"decision":"denied"}`, or: "no review of that id"},
	reviewRPC + "ListReviews":  {admits: reviewers},
	reviewRPC + "DecideReview": {admits: reviewers, body: `{"id":"none","decision":"denied"}`, or: "no review of that id"},

	"/delegation/":                {admits: anyone, or: "no such route"},
	"GET /delegation/health":      {admits: anyone},
	"POST /delegation/introspect": {admits: agents},
	"GET /delegation/session":     {admits: backends},
	"GET /delegation/events":      {admits: backends},
	"POST /delegation/issue":      {admits: backends, body: issue},
	"POST /delegation/refresh":    {admits: backends, bearer: "$delegationToken"},
	"POST /delegation/revoke":     {admits: backends, bearer: "$delegationToken"},
	delegationRPC + "Introspect":  {admits: agents},
	delegationRPC + "Issue":       {admits: backends, body: issue},
	delegationRPC + "Rotate":      {admits: backends, bearer: "$delegationToken"},
	delegationRPC + "Revoke":      {admits: backends, bearer: "$delegationToken"},
	delegationRPC + "Watch":       {admits: backends},
	delegationRPC + "RevokeById":  {admits: revokers, body: `{"delegationId":"$delegationId"}`},
	delegationRPC + "RevokeUser":  {admits: revokers},
	delegationRPC + "RevokeAgent": {admits: revokers, body: `{"agentId":"test-agent","allUsers":true}`},
	delegationRPC + "List":        {admits: revokers},

	authorityRPC + "Pair":         {admits: "service", body: `{"tenantId":"acme","userId":"$user","agentId":"a","scope":["add"],"pageSessionId":"ps_1","expiresAt":9999999999999}`},
	authorityRPC + "Borrow":       {admits: "service", body: `{"address":"postern.internal.inbox.surface.nobody"}`},
	authorityRPC + "Verify":       {admits: "service", body: `{"sessionIds":["$agentSession"]}`},
	authorityRPC + "ListLive":     {admits: "service", body: `{"tenantId":"acme","userId":"$user"}`},
	authorityRPC + "CountLive":    {admits: "service", body: `{"tenantId":"acme"}`},
	authorityRPC + "Rebind":       {admits: "service", body: `{"tenantId":"acme","sessionId":"$agentSession","fromPageSessionId":"$pageSession","toPageSessionId":"ps_1","scope":["add"],"expiresAt":9999999999999}`},
	authorityRPC + "RotatePaired": {admits: "service", body: `{"tokenHash":"$agentHash"}`},
	authorityRPC + "End":          {admits: "service", body: `{"tenantId":"acme","actor":"admin","userId":"$user"}`},
	authorityRPC + "Exchange":     {admits: "service", body: `{"refreshToken":"$refreshToken","terms":{"clientId":"$client"}}`},
	authorityRPC + "Surrender":    {admits: "service", body: `{"token":"$refreshToken","clientId":"$client"}`},

	"GET /admin/tenants":                     {admits: "admin"},
	"GET /admin/tenants/{id}":                {admits: "admin", path: "/admin/tenants/acme"},
	"PUT /admin/tenants/{id}":                {admits: "admin", path: "/admin/tenants/acme", body: `{"origin":"https://a.example"}`, or: inFile},
	"DELETE /admin/tenants/{id}":             {admits: "admin", path: "/admin/tenants/acme", or: inFile},
	"POST /admin/tenants/{id}/keys":          {admits: "admin", path: "/admin/tenants/acme/keys", body: `{"name":"new"}`, or: inFile},
	"DELETE /admin/tenants/{id}/keys/{name}": {admits: "admin", path: "/admin/tenants/acme/keys/web", or: inFile},
	tenantRPC + "ListTenants":                {admits: "admin"},
	tenantRPC + "GetTenant":                  {admits: "admin", body: `{"id":"acme"}`},
	tenantRPC + "PutTenant":                  {admits: "admin", body: `{"id":"acme","entry":"origin: https://a.example"}`, or: inFile},
	tenantRPC + "DeleteTenant":               {admits: "admin", body: `{"id":"acme"}`, or: inFile},
	tenantRPC + "CreateKey":                  {admits: "admin", body: `{"tenantId":"acme","name":"new"}`, or: inFile},
	tenantRPC + "DeleteKey":                  {admits: "admin", body: `{"tenantId":"acme","name":"web"}`, or: inFile},

	"/postern.tenant.v1.DirectoryService/ListChanges": {admits: "service"},

	"/pling/continuity/":                        {admits: anyone, or: "no such route"},
	"GET /pling/continuity/health":              {admits: anyone},
	"GET /pling/continuity/session":             {admits: backends},
	"GET /pling/continuity/events":              {admits: backends},
	"GET /pling/continuity/tasks":               {admits: backends},
	"POST /pling/continuity/tasks":              {admits: backends, body: `{"envelope":` + newTask + `,` + lease + `}`},
	"GET /pling/continuity/tasks/{id}":          {admits: backends},
	"PUT /pling/continuity/tasks/{id}":          {admits: backends, body: `{"next":$envelope,"expectedRevision":$revision,` + lease + `}`},
	"DELETE /pling/continuity/tasks/{id}":       {admits: backends, body: `{` + lease + `}`},
	"POST /pling/continuity/tasks/{id}/claim":   {admits: backends, body: `{"expectedRevision":$revision,"preempt":true,"ownerId":"other","ttlMs":60000}`},
	"POST /pling/continuity/tasks/{id}/renew":   {admits: backends, body: `{` + lease + `}`},
	"POST /pling/continuity/tasks/{id}/release": {admits: backends, body: `{` + lease + `}`},

	continuityRPC + "Create":  {admits: backends, body: `{"envelopeJson":$quotedNewTask,"ownerId":"tab","ttlMs":60000}`},
	continuityRPC + "Get":     {admits: backends, body: `{"sessionId":"$task"}`},
	continuityRPC + "List":    {admits: backends},
	continuityRPC + "Watch":   {admits: backends},
	continuityRPC + "Claim":   {admits: backends, body: `{"sessionId":"$task","expectedRevision":$revision,"preempt":true,"ownerId":"other","ttlMs":60000}`},
	continuityRPC + "Renew":   {admits: backends, body: `{"sessionId":"$task",` + lease + `}`},
	continuityRPC + "Save":    {admits: backends, body: `{"sessionId":"$task","envelopeJson":$quotedEnvelope,"expectedRevision":$revision,"ownerId":"tab","leaseId":"$lease"}`},
	continuityRPC + "Release": {admits: backends, body: `{"sessionId":"$task","ownerId":"tab","leaseId":"$lease"}`},
	continuityRPC + "Remove":  {admits: backends, body: `{"sessionId":"$task","ownerId":"tab","leaseId":"$lease"}`},

	auditRPC + "AppendApproval":      {admits: backends, body: `{"approvalId":"$user","sessionId":"$agentSession","requestId":"first","argsHash":"00"}`},
	auditRPC + "ListEvents":          {admits: auditors},
	auditRPC + "TailEvents":          {admits: auditors},
	auditRPC + "CountCalls":          {admits: auditors},
	auditRPC + "ExportLog":           {admits: auditors},
	auditRPC + "GetCheckpoint":       {admits: auditors},
	auditRPC + "GetInclusionProof":   {admits: auditors},
	auditRPC + "GetConsistencyProof": {admits: auditors, body: `{"oldSize":1}`},
	auditRPC + "GetLogState":         {admits: auditors},

	"DELETE /admin/audit-logs/{id}": {admits: "admin", path: "/admin/audit-logs/gone", or: noLog},
	auditRPC + "PurgeLog":           {admits: "admin", body: `{"tenantId":"gone"}`, or: noLog},
	auditRPC + "ListRemovedLogs":    {admits: "admin"},
}
