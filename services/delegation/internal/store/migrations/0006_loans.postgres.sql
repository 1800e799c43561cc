-- The surface replicas that may answer for tokens from memory, each until its lease ends. The address is its NATS inbox.
CREATE TABLE borrowers (
  address {text} PRIMARY KEY,
  ends_at BIGINT NOT NULL
);

-- Those of some tokens that have not ended, and that no transaction is changing. Any that changes one later will recall it.
-- The error lets go of the locks at once, so a caller that stops holds up no revocation. Nor does its commit wait for a disk.
CREATE FUNCTION lendable(hashes TEXT[]) RETURNS TEXT[] LANGUAGE plpgsql AS $$
DECLARE
  began BIGINT := {now};
  free TEXT[];
BEGIN
  PERFORM set_config('synchronous_commit', 'off', true);
  BEGIN
    SELECT array_agg(hash) INTO free FROM unnest((SELECT hashes)) AS asked (hash), LATERAL (SELECT FROM credentials c JOIN delegations d USING (session_id)
      WHERE c.token_hash = hash AND LEAST(c.ends_at, d.ends_at) > began LIMIT 1 FOR SHARE SKIP LOCKED) AS unlocked;
    RAISE SQLSTATE 'PN002';
  EXCEPTION WHEN SQLSTATE 'PN002' THEN
    RETURN free;
  END;
END $$;

-- As "report", it tells the service that a session has changed, so that its tokens can be recalled before the commit.
-- As "outlast", it holds the commit until the lease of each borrower that has not confirmed is over, and its lock keeps those from being renewed.
-- So a writer that recalls nothing, such as an older replica, is slow and still safe.
CREATE FUNCTION guard_loans() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
  -- Read before the leases are, since one may be renewed during a wait for another's lock.
  began BIGINT := {now};
  last_end BIGINT;
BEGIN
  IF NEW.ends_at >= OLD.ends_at AND to_jsonb(NEW) - 'ends_at' = to_jsonb(OLD) - 'ends_at' THEN
    NULL; -- a use has only put the end off
  ELSIF TG_NAME = 'report' THEN
    RAISE INFO USING ERRCODE = 'PN001', MESSAGE = OLD.session_id;
  ELSE
    SELECT MAX(ends_at) INTO last_end FROM (SELECT ends_at FROM borrowers WHERE ends_at >= began
      AND address <> ALL (string_to_array(COALESCE(current_setting('postern.confirmed', true), ''), ' ')) FOR SHARE) AS silent;
    PERFORM pg_sleep((last_end + 1 - {now}) / 1000.0);
  END IF;
  RETURN NULL;
END $$;

CREATE TRIGGER report AFTER UPDATE OR DELETE ON delegations
  FOR EACH ROW WHEN (OLD.ends_at >= {now}) EXECUTE FUNCTION guard_loans();
CREATE CONSTRAINT TRIGGER outlast AFTER UPDATE OR DELETE ON delegations INITIALLY DEFERRED
  FOR EACH ROW WHEN (OLD.ends_at >= {now}) EXECUTE FUNCTION guard_loans();
CREATE TRIGGER report AFTER UPDATE OR DELETE ON credentials
  FOR EACH ROW WHEN (OLD.ends_at >= {now} AND OLD.kind = 'access') EXECUTE FUNCTION guard_loans();
CREATE CONSTRAINT TRIGGER outlast AFTER UPDATE OR DELETE ON credentials INITIALLY DEFERRED
  FOR EACH ROW WHEN (OLD.ends_at >= {now} AND OLD.kind = 'access') EXECUTE FUNCTION guard_loans();
