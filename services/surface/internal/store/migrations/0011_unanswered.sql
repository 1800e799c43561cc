-- The writes at /mcp/v2 whose answer has not reached the host: those under way, and for some minutes those whose answer was lost.
-- A row goes once its answer is delivered, so the table stays small and needs no other index.
CREATE TABLE unanswered (
  digest     {text} PRIMARY KEY,
  session_id {text} NOT NULL,
  request_id {text} NOT NULL,
  -- The replica that is to deliver the answer.
  holder     {text} NOT NULL,
  lost       BOOLEAN NOT NULL,
  noted_at   BIGINT NOT NULL
) {compact};
DROP TABLE deliveries;
