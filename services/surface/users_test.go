package surface_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	surfacev1 "github.com/postern/postern/gen/postern/surface/v1"
	"github.com/postern/postern/gen/postern/surface/v1/surfacev1connect"
	userdatav1 "github.com/postern/postern/gen/postern/userdata/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/issuertest"
	"github.com/postern/postern/internal/node/backendtest"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/platform/platformtest"
	"github.com/postern/postern/internal/userdata"
	"github.com/postern/postern/services/surface/internal/store"
)

// mark is the part of leaver that no encoding changes.
const (
	mark   = "Quillfeather"
	leaver = `zoë.` + mark + `+"x"@example.com`
)

func now() int64 { return time.Now().Unix() }

func TestAUserIsExportedWholeAndErasedWithoutATrace(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	for name, install := range map[string]func(*testing.T, database.Config, *issuertest.Issuer) installation{"together": oneProcess, "apart": fourProcesses} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			databasetest.Each(t, func(t *testing.T, db database.Config) {
				t.Parallel()
				in := install(t, db, issuer)
				exportAndErase(t, in)
				spareOthers(t, in)
			})
		})
	}
}

func exportAndErase(t *testing.T, in installation) {
	resend := in.copyDeliveries()
	l, began := in.live(in.Gateway, leaver), time.Now()
	export := records(in.Gateway, leaver)
	for _, kind := range userdata.Kinds() {
		if len(export[kind.Name]) == 0 {
			t.Errorf("the export has no %s", kind.Name)
		}
	}
	for _, secret := range append(l.secrets, `"sealed"`) {
		if strings.Contains(fmt.Sprint(export), secret) {
			t.Errorf("the export has the secret %s", secret)
		}
	}
	in.AuditedAtLeast(1, object{"type": "user.exported"})[0].Has(t, "actor", "admin", "userId", leaver)
	if places := in.traces(mark); len(places) < 10 {
		t.Fatalf("the search finds the user only in %s", places)
	}

	// Two operators ask at once, while the user's agents go on calling.
	calling, stop := context.WithCancel(t.Context())
	var work sync.WaitGroup
	for _, agent := range []gatewaytest.Agent{l.agent, l.direct} {
		work.Go(func() {
			for calling.Err() == nil && agent.Describe().Text("error.code") != "SESSION_INVALID" {
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	var second gatewaytest.Reply
	work.Go(func() { second = userRoute(in.second(), "erase", leaver) })
	first := userRoute(in.as("acme", nodetest.AcmeOperator), "erase", leaver).Is(200, "erased", "true")
	stop()
	work.Wait()
	second.Is(200)
	in.hasNoTrace(mark)
	if first.Text("removed.continuity") != "1" && second.Text("removed.continuity") != "1" {
		t.Errorf("neither counts the task: %s %s", first.JSON, second.JSON)
	}
	l.page.Closed(4002)
	l.running()
	l.agent.Status("done").Is(401)
	signIn(in.Gateway, l.token, nil).Is(401, "error.code", "ACCESS_TOKEN_INVALID")

	t.Log("Nothing that was on its way brings the user back, and nor does a look at what is left.")
	resend()
	in.writeLate(l)
	in.nodes["delegation"].Do("POST", "/postern.delegation.v1.AuthorityService/Pair", object{
		"tenantId": "acme", "userId": leaver, "agentId": "a", "scope": []string{"add"}, "pageSessionId": l.page.ID, "expiresAt": 9999999999999, "seenAt": began.UnixMilli(),
	}, "Postern-Service-Key", nodetest.ServiceKey).Is(400, "message", "The user has been erased.")
	in.Audited(0, object{"userId": leaver})
	userRoute(in.Gateway, "export", leaver).Is(200, "count", "0", "complete", "true")
	in.AuditedAtLeast(1, object{"type": "user.erased"})[0].Lacks(t, "userId")
	in.hasNoTrace(mark)
	userRoute(in.Gateway, "erase", leaver).Is(200, "removed", `{"surface":0,"delegation":0,"continuity":0,"audit":0}`)

	t.Log("A user who comes back is recorded as any other.")
	_, agent := in.Paired(leaver)
	agent.Invoke("again", "add", nil).Is(200)
	signIn(in.Gateway, in.issuer.Token(object{"sub": leaver, "iat": now() + 22}), nil).Is(201)
	in.AuditedAtLeast(1, object{"userId": leaver, "requestId": "again"})
}

// spareOthers erases a user whose id is the start of another's, and is in use in another tenant.
func spareOthers(t *testing.T, in installation) {
	globex := in.as("globex", nodetest.GlobexKey)
	in.Session("twin")
	neighbour, namesake := in.live(in.Gateway, "twin.2"), in.live(globex, "twin")
	before := []map[string][]string{records(in.Gateway, "twin.2"), records(globex, "twin")}
	userRoute(globex, "erase", "twin.2").Is(200, "removed.surface", "0")
	userRoute(in.Gateway, "erase", "twin").Is(200, "removed.surface", "1", "removed.audit", "2")
	for i, after := range []map[string][]string{records(in.Gateway, "twin.2"), records(globex, "twin")} {
		for kind, list := range before[i] {
			if len(after[kind]) < len(list) {
				t.Errorf("%s was %s, and is %s", kind, list, after[kind])
			}
		}
	}
	for _, l := range []life{neighbour, namesake} {
		l.agent.Status("done").Is(200, "response.ok", "true")
		l.page.Answer(l.page.Frame("request.id", "running"), `{"result":1}`)
		l.running()
		l.agent.Wait("running").Is(200, "response.ok", "true")
	}
}

// copyDeliveries keeps what the outboxes send. The function that it returns sends it again, as a relay would that was frozen.
func (in installation) copyDeliveries() (resend func()) {
	if in.natsURL == "" {
		return func() {} // a single process has no second relay
	}
	// A service may answer only the inboxes of services.
	conn, copies := backendtest.Must(nats.Connect(in.natsURL, nats.CustomInboxPrefix(bus.Internal+"inbox.test")))(in.T), make(chan *nats.Msg, 10_000)
	in.T.Cleanup(conn.Close)
	for _, subject := range []string{bus.AuditSubject, events.Surface.Prefix() + ">", events.Delegation.Prefix() + ">"} {
		backendtest.Must(conn.ChanSubscribe(subject, copies))(in.T)
	}
	backendtest.Must(0, conn.Flush())(in.T)
	began := time.Now()
	return func() {
		for range len(copies) {
			// A stream knows a repeat for two minutes.
			if sent := <-copies; sent.Subject == bus.AuditSubject || time.Since(began) < time.Minute {
				backendtest.Must(conn.RequestMsg(&nats.Msg{Subject: sent.Subject, Header: sent.Header, Data: sent.Data}, gatewaytest.Patience))(in.T)
			}
		}
	}
}

// writeLate commits what the journal of a replica would that was frozen all through the erasure.
func (in installation) writeLate(l life) {
	t := in.T
	env := platformtest.Env(t, bustest.Start(t, "").Addr)
	env.DB = backendtest.Must(database.Open(t.Context(), in.nodes["surface"].db, "surface"))(t)
	defer env.DB.Close()
	call := &auditv1.Event{Id: "call_late", Type: "surface.call", TenantId: "acme", UserId: leaver, SessionId: l.agent.SessionID, PageSessionId: l.page.ID, Outcome: "completed"}
	frozen := backendtest.Must(store.Open(t.Context(), env))(t)
	err := frozen.Apply(t.Context(), store.Changes{
		Endings: []store.Ending{{Event: call}},
		Events: []*auditv1.Event{
			{Type: "page.disconnected", TenantId: "acme", UserId: leaver, PageSessionId: l.page.ID},
			{Type: "surface.call", TenantId: "acme", UserId: leaver, SessionId: l.direct.SessionID},
		},
		Published: []events.Message{events.Surface.New("acme", leaver, "approval_pending", fmt.Appendf(nil, `{"sessionId":%q}`, l.agent.SessionID))},
	})
	if err == nil {
		_, _, err = frozen.Reserve(t.Context(), nil, []store.Reservation{{Intent: call, Epoch: 1}})
	}
	backendtest.Equal(t, err, nil)
	consent := &store.Consent{ID: "late", PageSessionID: l.page.ID, ConsentDetails: store.ConsentDetails{Tenant: "acme", UserID: leaver}}
	backendtest.Equal(t, frozen.SaveConsent(t.Context(), consent), store.ErrConsentChanged)
}

func TestAnErasureOutlastsAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	in := fourProcesses(t, databasetest.SQLite(t), issuertest.Start(t))
	l := in.live(in.Gateway, leaver)

	t.Log("A service fails in the middle of an export.")
	in.nodes["continuity"].node.Stop()
	userRoute(in.Gateway, "export", leaver).Is(503)
	conn := backendtest.Must(nats.Connect(in.natsURL))(t)
	backendtest.Must(conn.Subscribe(bus.Internal+"users.continuity", func(message *nats.Msg) {
		var request userdatav1.StepRequest
		reply := &userdatav1.StepReply{}
		if proto.Unmarshal(message.Data, &request) == nil && request.GetStep() == userdatav1.Step_STEP_EXPORT {
			reply.Failure = "It is stopping."
		}
		_ = message.Respond(backendtest.Must(proto.Marshal(reply))(t))
	}))(t)
	backendtest.Must(0, conn.Flush())(t)
	if cut := userRoute(in.nodes["surface"].Gateway, "export", leaver); len(cut.JSON) == 0 || json.Valid(cut.JSON) {
		t.Errorf("an export that was cut off reads %s", cut.JSON)
	}
	if _, last, err := exportByRPC(t, in.nodes["surface"].URL); last.GetComplete() || connect.CodeOf(err) != connect.CodeUnavailable {
		t.Errorf("the RPC ends with %v and %v", last, err)
	}
	conn.Close()
	in.nodes["continuity"].start()
	count, last, _ := exportByRPC(t, in.nodes["surface"].URL)
	if !last.GetComplete() || count == 0 || count != int(last.GetCount()) {
		t.Errorf("%d records end with %v", count, last)
	}

	t.Log("Without the audit service the user is revoked, and stays out until the erasure is done.")
	in.nodes["audit"].node.Stop()
	refusal := userRoute(in.Gateway, "erase", leaver).Is(503)
	if !strings.Contains(refusal.Text("error.message"), "audit service cannot be reached") || refusal.Header.Get("Retry-After") == "" {
		t.Errorf("the refusal is %s", refusal.JSON)
	}
	l.page.Closed(4002)
	l.agent.Describe().Is(401)
	in.Keyed("POST", "/v1/page-sessions", object{"tenantId": "acme", "userId": leaver, "scope": []string{"add"}}).Is(503)
	userRoute(in.Gateway, "export", leaver).Is(503)
	userRoute(in.Gateway, "revoke", leaver).Is(200)

	in.nodes["surface"].node.Stop()
	in.nodes["audit"].start()
	in.nodes["surface"].start()
	db := backendtest.Database(t, in.nodes["surface"].db, "surface")
	in.Eventually("it has finished unasked", func() bool { return backendtest.Rows(t, db, "erasures WHERE finished_at > 0") == 1 })
	in.hasNoTrace(mark)
	in.Audited(1, object{"type": "user.erased"})
}

func exportByRPC(t *testing.T, url string) (count int, last *surfacev1.ExportUserResponse, err error) {
	ctx, call := connect.NewClientContext(t.Context())
	call.RequestHeader().Set("Postern-Key", nodetest.AcmeOperator)
	client := surfacev1connect.NewUserServiceClient(connect.NewClient(connecthttp.NewTransport(http.DefaultClient, url)))
	stream := backendtest.Must(client.ExportUser(ctx, &surfacev1.ExportUserRequest{UserId: leaver}))(t)
	defer stream.Close()
	for {
		message, err := stream.Receive()
		if err != nil {
			return count, last, err
		}
		count, last = count+len(message.GetRecords()), message
	}
}

func TestAnExportHasEveryPageAndBadRequestsChangeNothing(t *testing.T) {
	g := onSQLite(t)
	page, _ := g.Paired("ann")
	for field, body := range map[string]object{
		"userId":   {"tenantId": "acme", "userId": " "},
		"tenantId": {"userId": "ann"},
		"kinds":    {"tenantId": "acme", "userId": "ann", "kinds": []string{"tasks"}},
	} {
		for _, route := range []string{"export", "erase"} {
			if told := g.Keyed("POST", "/v1/users/"+route, body).Is(400).Text("error.message"); !strings.HasPrefix(told, field) {
				t.Errorf("%s is told %q", body, told)
			}
		}
	}
	userRoute(g.as("acne", nodetest.AdminToken), "erase", "ann").Is(404, "error.code", "UNKNOWN_TENANT")
	g.Keyed("POST", "/v1/users/export", object{"tenantId": "acme", "userId": "ann", "kinds": []string{"page_session"}}).
		Is(200, "kinds", `["page_session"]`, "count", "1", "records.0.data.pageSessionId", page.ID)

	const many = 2100 // more than any one step takes
	intent := backendtest.Must(proto.Marshal(&auditv1.Event{TenantId: "acme", UserId: "ann"}))(t)
	numbers := fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) `, many)
	g.sql(numbers + `INSERT INTO agent_sessions (id, tenant_id, user_id, page_session_id, expires_at) SELECT i, 'acme', 'ann', '', {now} FROM n`)
	g.sql(numbers + fmt.Sprintf(`INSERT INTO invokes (call_id, request_id, session_id, page_session_id, started_at, holder, outcome, intent)
		SELECT i, i, '', '', {now}, '', 'completed', x'%x' FROM n`, intent))
	export := records(g.Gateway, "ann")
	backendtest.Equal(t, len(slices.Compact(export["agent_session"])), many+1)
	backendtest.Equal(t, len(slices.Compact(export["invoke"])), many)

	t.Log("The admin token reaches the users of a tenant that was removed.")
	g.config.Settings = nodetest.Settings(t)
	g.config.Settings.Tenants = g.config.Settings.Tenants[1:]
	g.restart()
	userRoute(g.Gateway, "erase", "ann").Is(200, "removed.surface", strconv.Itoa(2*many+2))
	userRoute(g.Gateway, "export", "ann").Is(200, "count", "0")
}
