-- The surface replicas that may answer for tokens from memory, each until its lease ends. The address is its NATS inbox.
CREATE TABLE borrowers (
  address {text} PRIMARY KEY,
  ends_at BIGINT NOT NULL
);

-- Tells the service that a session has changed, so that it can recall its tokens before the commit.
CREATE FUNCTION report_session() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE INFO USING ERRCODE = 'PN001', MESSAGE = OLD.session_id;
  RETURN NULL;
END $$;

-- Holds the commit until the lease of each borrower that has not confirmed the recall is over. The lock keeps those from being renewed.
-- So a writer that recalls nothing, such as an older replica, is slow and still safe.
CREATE FUNCTION outlast_borrowers() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
  confirmed TEXT[] := string_to_array(COALESCE(current_setting('postern.confirmed', true), ''), ' ');
  last_end BIGINT;
BEGIN
  SELECT MAX(ends_at) INTO last_end FROM (SELECT ends_at FROM borrowers WHERE ends_at >= {now} AND address <> ALL (confirmed) FOR SHARE) AS silent;
  PERFORM pg_sleep((last_end + 1 - {now}) / 1000.0);
  RETURN NULL;
END $$;

CREATE TRIGGER report AFTER UPDATE OR DELETE ON delegations
  FOR EACH ROW WHEN (OLD.ends_at >= {now}) EXECUTE FUNCTION report_session();
CREATE CONSTRAINT TRIGGER outlast AFTER UPDATE OR DELETE ON delegations INITIALLY DEFERRED
  FOR EACH ROW WHEN (OLD.ends_at >= {now}) EXECUTE FUNCTION outlast_borrowers();
CREATE TRIGGER report AFTER UPDATE OR DELETE ON credentials
  FOR EACH ROW WHEN (OLD.ends_at >= {now} AND OLD.kind = 'access') EXECUTE FUNCTION report_session();
CREATE CONSTRAINT TRIGGER outlast AFTER UPDATE OR DELETE ON credentials INITIALLY DEFERRED
  FOR EACH ROW WHEN (OLD.ends_at >= {now} AND OLD.kind = 'access') EXECUTE FUNCTION outlast_borrowers();
