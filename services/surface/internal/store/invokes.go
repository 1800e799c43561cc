package store

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/errcode"
)

// CallPrefix starts the id that the gateway gives an invoke. The page answers by it, and the audit event has it too.
const CallPrefix = "call"

// Invoke is the record of an invoke that was sent, or is about to be. The zero value is one that does not exist.
type Invoke struct {
	// Intent is its audit event, without the ending.
	Intent *auditv1.Event
	Holder string
	// Outcome is empty while the call is open.
	Outcome, Code, Executed string
	Cancelled               bool
	Age                     time.Duration
	// ApprovalUntil is 0 if nobody was asked, and -1 once nobody is.
	ApprovalUntil int64
	// Clearance is what a policy lets it do, if one has.
	Clearance string
}

const selectInvokes = `SELECT intent, holder, outcome, code, executed, cancelled, {now} - started_at, approval_until, clearance FROM invokes `

func scanInvoke(row database.Row) (i Invoke, err error) {
	var intent []byte
	var age int64
	if err := row.Scan(&intent, &i.Holder, &i.Outcome, &i.Code, &i.Executed, &i.Cancelled, &age, &i.ApprovalUntil, &i.Clearance); err != nil {
		return i, err
	}
	i.Intent, i.Age = &auditv1.Event{}, time.Duration(age)*time.Millisecond
	return i, proto.Unmarshal(intent, i.Intent)
}

// Reserved reports whether the invoke still bars its request id.
func (i Invoke) Reserved(window time.Duration) bool {
	return i.Intent != nil && (i.Outcome == "" || i.Age < window)
}

// Invoke reads a session's invoke by the agent's id for it.
func (s *Store) Invoke(ctx context.Context, sessionID, requestID string) (Invoke, error) {
	return first(s.db.Query(ctx, selectInvokes+`WHERE request_id = $1 AND session_id = $2`, requestID, sessionID), scanInvoke)
}

// InvokeOfPage reads a page's invoke by the gateway's id for it.
func (s *Store) InvokeOfPage(ctx context.Context, pageSessionID, callID string) (Invoke, error) {
	return first(s.db.Query(ctx, selectInvokes+`WHERE call_id = $1 AND page_session_id = $2`, callID, pageSessionID), scanInvoke)
}

// Release frees the request id of an invoke that was not sent, or whose replay window has passed.
func (s *Store) Release(ctx context.Context, callID string) error {
	_, err := s.db.Exec(ctx, releaseInvoke, callID)
	return err
}

const releaseInvoke = `DELETE FROM invokes WHERE call_id = $1`

// Recall is Release for an invoke that a page was sent and got no leave for. It reports false if the row may still be there:
// the invoke is cancelled, the page has brought it to another connection, or the database failed.
func (s *Store) Recall(ctx context.Context, callID string) bool {
	deleted, err := s.db.Exec(ctx, releaseInvoke+` AND outcome = '' AND NOT cancelled`, callID)
	return err == nil && deleted == 1
}

// Resumable reports whether the invoke's page may come back with it.
func (i Invoke) Resumable() bool {
	return i.Intent != nil && (i.Outcome == "" || i.Outcome == envelope.Unanswered && errcode.IsResumable(i.Code))
}

// TakeOver makes this replica the holder of an invoke that was lost with its connection, if the page still has this epoch.
// From then on no other replica can record it as withdrawn. It reports whether it did, whether a person was asked, and whether the invoke is cancelled.
func (s *Store) TakeOver(ctx context.Context, callID string, epoch int64) (taken, asked, cancelled bool, err error) {
	err = s.db.Write(ctx, func(tx *database.Tx) error {
		return tx.Query(`UPDATE invokes SET holder = $2 WHERE call_id = $1 AND outcome = $3 AND code {in $4}
			AND EXISTS (SELECT 1 FROM page_sessions WHERE id = page_session_id AND epoch = $5) RETURNING approval_until <> 0, cancelled`,
			callID, s.replica, envelope.Unanswered, errcode.Resumable, epoch).Each(func(row database.Row) error {
			taken = true
			return row.Scan(&asked, &cancelled)
		})
	})
	return taken && err == nil, asked, cancelled, err
}

// Cancel notes that an agent has cancelled its invoke, if that has a row and may still be in the page.
func (s *Store) Cancel(ctx context.Context, sessionID, requestID string) error {
	_, err := s.db.Exec(ctx, `UPDATE invokes SET cancelled = TRUE WHERE request_id = $1 AND session_id = $2 AND NOT cancelled AND outcome IN ('', $3)`,
		requestID, sessionID, envelope.Unanswered)
	return err
}

// EachPending visits the invokes that wait for a person, newest first. Those whose gateway has stopped still do.
func (s *Store) EachPending(ctx context.Context, visit func(Invoke)) error {
	return s.db.Query(ctx, selectInvokes+`WHERE approval_until > 0 AND approval_until > (SELECT {now})
		AND (outcome = '' OR outcome = $1 AND code {in $2}) ORDER BY call_id DESC`, envelope.Unanswered, errcode.Resumable).Each(func(row database.Row) error {
		invoke, err := scanInvoke(row)
		if err == nil {
			visit(invoke)
		}
		return err
	})
}

// Abandoned returns some open invokes that nobody will end: their replica is gone, or they are older than any call gets.
func (s *Store) Abandoned(ctx context.Context, longest time.Duration) ([]Invoke, error) {
	return database.All(s.db.Query(ctx, selectInvokes+`WHERE outcome = ''
		AND (started_at < {now} - $1 OR holder NOT IN (SELECT id FROM replicas)) ORDER BY call_id LIMIT 5000`,
		longest.Milliseconds()).ByKey(), scanInvoke)
}
