-- Times are Unix milliseconds. Tokens and codes are stored as SHA-256; input and results are not stored.
CREATE TABLE page_sessions (
  id               {text} PRIMARY KEY,
  token_hash       {text} NOT NULL UNIQUE,
  tenant_id        {text} NOT NULL,
  user_id          {text} NOT NULL,
  scope            TEXT NOT NULL,
  public_demo      BOOLEAN NOT NULL,
  expires_at       BIGINT NOT NULL,
  revoked_at       BIGINT,
  -- Who revoked it, until the delegation service has confirmed that its agents are revoked too.
  revoking         TEXT,
  -- Each connection raises the epoch, which fences the former owner.
  epoch            BIGINT NOT NULL DEFAULT 0,
  owner            {text} NOT NULL DEFAULT '',
  connected_at     BIGINT NOT NULL DEFAULT 0,
  -- The page's one agent. The delegation service knows whether it is still live.
  agent_session_id {text} NOT NULL DEFAULT '',
  -- That agent came from another page, and has yet to describe this one.
  undescribed      BOOLEAN NOT NULL DEFAULT FALSE,
  -- The page can ask the person whether an agent may stay connected, and until when it is doing so.
  confirms         BOOLEAN NOT NULL DEFAULT FALSE,
  asking_until     BIGINT NOT NULL DEFAULT 0
) {compact};
CREATE INDEX page_sessions_by_tenant ON page_sessions (tenant_id, id);
CREATE INDEX page_sessions_by_user ON page_sessions (tenant_id, user_id, id);
CREATE INDEX page_sessions_by_expiry ON page_sessions (expires_at);
CREATE INDEX page_sessions_by_owner ON page_sessions (owner);
CREATE INDEX page_sessions_of_demo ON page_sessions (tenant_id, expires_at) WHERE public_demo;
CREATE INDEX page_sessions_live ON page_sessions (tenant_id, expires_at) WHERE revoked_at IS NULL;
CREATE INDEX page_sessions_connected ON page_sessions (tenant_id) WHERE owner <> '';
CREATE INDEX page_sessions_revoking ON page_sessions (id) WHERE revoking IS NOT NULL;

CREATE TABLE pairings (
  code_hash       {text} PRIMARY KEY,
  page_session_id {text} NOT NULL,
  expires_at      BIGINT NOT NULL,
  -- The page's wording of its capabilities, in JSON.
  labels          TEXT NOT NULL DEFAULT '[]',
  -- A claim that asks to stay connected: its digest, what the person is shown, and their answer.
  question_id     {text} NOT NULL DEFAULT '',
  claimant        {text} NOT NULL DEFAULT '',
  question        TEXT NOT NULL DEFAULT '{}',
  decision        {text} NOT NULL DEFAULT ''
) {compact};
CREATE INDEX pairings_by_page ON pairings (page_session_id, expires_at);
CREATE INDEX pairings_by_expiry ON pairings (expires_at);

CREATE TABLE agent_sessions (
  id              {text} PRIMARY KEY,
  tenant_id       {text} NOT NULL,
  user_id         {text} NOT NULL,
  page_session_id {text} NOT NULL,
  expires_at      BIGINT NOT NULL,
  -- It follows its user, and page_session_id is where it was last.
  follows         BOOLEAN NOT NULL DEFAULT FALSE
) {compact};
CREATE INDEX agent_sessions_by_tenant ON agent_sessions (tenant_id, id);
CREATE INDEX agent_sessions_by_user ON agent_sessions (tenant_id, user_id, id);
CREATE INDEX agent_sessions_by_expiry ON agent_sessions (expires_at);

-- Written before an invoke is sent: its replay reservation, its status, and the audit's proof of intent.
-- call_id sorts by time. So does a request_id that the gateway made, which is why it leads its index.
CREATE TABLE invokes (
  call_id         {text} PRIMARY KEY,
  request_id      {text} NOT NULL,
  session_id      {text} NOT NULL,
  page_session_id {text} NOT NULL,
  started_at      BIGINT NOT NULL,
  -- The replica that has the call, or its result, in memory.
  holder          {text} NOT NULL,
  -- Empty while the call is open.
  outcome         {text} NOT NULL DEFAULT '',
  code            TEXT NOT NULL DEFAULT '',
  approval_until  BIGINT NOT NULL DEFAULT 0,
  -- The audit event as far as it was known, in protobuf.
  intent          BYTEA NOT NULL
) {compact};
CREATE UNIQUE INDEX invokes_once ON invokes (request_id, session_id);
CREATE INDEX invokes_open ON invokes (call_id) WHERE outcome = '';

-- OAuth clients that registered, and copies of clients' metadata documents.
CREATE TABLE oauth_clients (
  id            {text} PRIMARY KEY,
  name          TEXT NOT NULL,
  -- One a line.
  redirect_uris TEXT NOT NULL,
  -- Empty for a public client.
  secret_hash   {text} NOT NULL,
  -- It has been given a token, so it no longer counts against the bound on registrations.
  used          BOOLEAN NOT NULL DEFAULT FALSE,
  expires_at    BIGINT NOT NULL
);
CREATE INDEX oauth_clients_by_expiry ON oauth_clients (expires_at);
CREATE INDEX oauth_clients_unused ON oauth_clients (expires_at) WHERE NOT used;

CREATE TABLE replicas (
  id          {text} PRIMARY KEY,
  alive_until BIGINT NOT NULL
) {compact};

CREATE TABLE rate_windows (
  name    {text} PRIMARY KEY,
  ends_at BIGINT NOT NULL,
  used    BIGINT NOT NULL
) {compact};
CREATE INDEX rate_windows_by_end ON rate_windows (ends_at);
