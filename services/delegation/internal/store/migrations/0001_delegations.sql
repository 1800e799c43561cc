-- What a user has allowed an agent. Every change to it or to its credentials first locks this row.
CREATE TABLE delegations (
  session_id      {text} PRIMARY KEY,
  delegation_id   {text} NOT NULL UNIQUE,
  tenant_id       {text} NOT NULL,
  user_id         {text} NOT NULL,
  agent_id        {text} NOT NULL,
  page_session_id {text} NOT NULL,
  -- The newest credential, copied here so that reading a session needs no join.
  credential_id   {text} NOT NULL,
  issued_at       BIGINT NOT NULL,
  expires_at      BIGINT NOT NULL,
  revoked_at      BIGINT,
  -- revoked_at if there is one, else expires_at, or earlier the time at which it lapses unless it is used.
  ends_at         BIGINT NOT NULL,
  -- How far each use puts ends_at off. 0 if it never lapses.
  idle_ms         BIGINT NOT NULL DEFAULT 0,
  -- Where an OAuth client's tokens are good, one address a line.
  resources       {text} NOT NULL DEFAULT '',
  -- One entry a line.
  scope           {text} NOT NULL
) {compact};
CREATE INDEX delegations_by_user ON delegations (tenant_id, user_id, delegation_id);
CREATE INDEX delegations_by_agent ON delegations (tenant_id, agent_id, ends_at);
CREATE INDEX delegations_by_page ON delegations (page_session_id) WHERE page_session_id <> '';
CREATE INDEX delegations_by_end ON delegations (ends_at);

-- A token, known by its hash. It has an expiry of its own, and a delegation may have several that are live.
-- Only the kind 'access' opens anything.
CREATE TABLE credentials (
  token_hash    {text} PRIMARY KEY,
  credential_id {text} NOT NULL,
  session_id    {text} NOT NULL REFERENCES delegations ON DELETE CASCADE,
  kind          {text} NOT NULL,
  issued_at     BIGINT NOT NULL,
  expires_at    BIGINT NOT NULL,
  spent_at      BIGINT,
  -- spent_at if there is one, else expires_at.
  ends_at       BIGINT NOT NULL
) {compact};
CREATE INDEX credentials_by_session ON credentials (session_id);
CREATE INDEX credentials_by_end ON credentials (ends_at);

-- The OAuth side of a delegation.
CREATE TABLE oauth_grants (
  session_id     {text} PRIMARY KEY REFERENCES delegations ON DELETE CASCADE,
  client_id      {text} NOT NULL,
  redirect_uri   {text} NOT NULL,
  code_challenge {text} NOT NULL,
  code_hash      {text} NOT NULL UNIQUE,
  -- The secret that all its refresh tokens start with, so that an old one is known without a row. Null until the code is used.
  family_hash    {text} UNIQUE
) {compact};
