-- One row for each tenant. Its lock puts the appends of all replicas in one order.
CREATE TABLE logs (
  id           {serial},
  tenant       {text} NOT NULL UNIQUE,
  size         BIGINT NOT NULL DEFAULT 0,
  pruned       BIGINT NOT NULL DEFAULT 0,
  -- The tree's right edge, and the edge that it had at the size "pruned": all that is left of those entries.
  frontier     BYTEA,
  pruned_edge  BYTEA,
  checkpoint   TEXT NOT NULL DEFAULT '',
  verifier_key TEXT NOT NULL DEFAULT '',
  signed_size  BIGINT NOT NULL DEFAULT 0,
  signed_at    BIGINT NOT NULL DEFAULT 0
);

-- pos is log * 2^40 + index: one integer, so that SQLite appends to a rowid tree.
CREATE TABLE entries (
  pos   {serial},
  log   BIGINT NOT NULL,
  id    {text} NOT NULL,
  since BIGINT NOT NULL, -- when retention starts to count
  hash  BYTEA NOT NULL,
  leaf  TEXT NOT NULL
);
CREATE UNIQUE INDEX entries_by_id ON entries (log, id);

-- The tree's upper levels. The lower ones are computed from the leaf hashes.
CREATE TABLE nodes (
  log   BIGINT NOT NULL,
  level BIGINT NOT NULL,
  n     BIGINT NOT NULL,
  hash  BYTEA NOT NULL,
  PRIMARY KEY (log, level, n)
) {compact};

-- The search index: for each full block of entries, one row for each field.
CREATE TABLE blocks (
  log   BIGINT NOT NULL,
  field {text} NOT NULL,
  block BIGINT NOT NULL,
  data  BYTEA NOT NULL,
  PRIMARY KEY (log, field, block)
);

-- Calls by outcome, for each minute and again for each hour.
CREATE TABLE counts (
  log     BIGINT NOT NULL,
  width   BIGINT NOT NULL,
  start   BIGINT NOT NULL,
  outcome {text} NOT NULL,
  calls   BIGINT NOT NULL,
  PRIMARY KEY (log, width, start, outcome)
) {compact};

-- Empty unless the service ever ran without a key file.
CREATE TABLE signing_key (
  id   BIGINT PRIMARY KEY CHECK (id = 1),
  seed BYTEA NOT NULL
);
