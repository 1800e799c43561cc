-- A row is one stream event, or a batch of audit events. It is deleted once its receiver has it.
CREATE TABLE outbox (
  seq        {serial},
  lane       {text} NOT NULL,
  replica    {text} NOT NULL,
  created_at BIGINT NOT NULL,
  events     BIGINT NOT NULL,
  event_id   {text} NOT NULL,
  subject    {text} NOT NULL,
  body       BYTEA NOT NULL
);
CREATE INDEX outbox_by_lane ON outbox (lane, seq, events, created_at);
