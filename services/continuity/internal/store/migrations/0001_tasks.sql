CREATE TABLE tasks (
  tenant_id        {text} NOT NULL,
  user_id          {text} NOT NULL,
  task_id          {text} NOT NULL,
  revision         BIGINT NOT NULL,
  status           {text} NOT NULL,
  updated_at       BIGINT NOT NULL,
  -- Without a lease these three are '', '' and 0.
  owner_id         {text} NOT NULL,
  lease_id         {text} NOT NULL,
  lease_expires_at BIGINT NOT NULL,
  -- From then on the task counts as absent, purged or not.
  gone_at          BIGINT NOT NULL,
  -- JSON, as bytes: PostgreSQL's own types would rewrite it.
  goal             BYTEA,
  checkpoint       BYTEA NOT NULL,
  PRIMARY KEY (tenant_id, user_id, task_id)
);
CREATE INDEX tasks_by_update ON tasks (tenant_id, user_id, updated_at, gone_at);
CREATE INDEX tasks_by_end ON tasks (gone_at);
