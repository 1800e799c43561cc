package store

import (
	"context"
	"slices"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/kept"
)

// keptFor is how soon a token is read again at the latest.
const keptFor = 30 * time.Second

// Tokens answers the check that each call makes. On SQLite, where no other process writes, it keeps live tokens in memory
// for as long as no row of their delegation changes. On PostgreSQL it lends them to the replicas that ask.
type Tokens struct {
	db   *database.DB
	uses *Uses
	kept *kept.Tokens // empty on PostgreSQL
}

// NewTokens needs the tables to be there.
func NewTokens(ctx context.Context, db *database.DB, uses *Uses) (*Tokens, error) {
	t := &Tokens{db: db, uses: uses, kept: kept.New()}
	if db.Shared() {
		return t, nil
	}
	return t, db.Follow(ctx, t.kept.Changing, "session_id", "delegations", "credentials")
}

// Standings reads many tokens and sessions. What is unknown has no standing.
// Reading a token counts as a use of it, and of its delegation. grace is that of a refresh token which the use spends.
func (t *Tokens) Standings(ctx context.Context, request *delegationv1.VerifyRequest, grace time.Duration) (*delegationv1.VerifyResponse, error) {
	if t.db.Shared() {
		return t.lend(ctx, request, grace)
	}
	moment := t.kept.Now()
	return t.standings(ctx, request, grace, func(r Record) { t.kept.Keep(r.key, r.Authority, moment, r.goodFor()) })
}

// standings gives keep each token that it had to read.
func (t *Tokens) standings(ctx context.Context, request *delegationv1.VerifyRequest, grace time.Duration, keep func(Record)) (*delegationv1.VerifyResponse, error) {
	hashes, sessionIDs := request.GetTokenHashes(), request.GetSessionIds()
	response := &delegationv1.VerifyResponse{Tokens: make([]*delegationv1.Authority, len(hashes))}
	var unknown []string
	for i, hash := range hashes {
		if response.Tokens[i] = t.kept.Get(hash); response.Tokens[i] == nil {
			unknown = append(unknown, hash)
		}
	}
	if len(unknown)+len(sessionIDs) == 0 {
		return response, nil
	}
	records, err := t.read(ctx, unknown, sessionIDs)
	if err != nil {
		return nil, err
	}
	byHash, bySession := make(map[string]*delegationv1.Authority, len(unknown)), make(map[string]*delegationv1.Authority, len(sessionIDs))
	for _, record := range records {
		if record.key == record.GetCredential().GetSessionId() {
			bySession[record.key] = record.Authority
			continue
		}
		byHash[record.key] = record.Authority
		t.uses.note(record, grace)
		keep(record)
	}
	response.Tokens, response.Sessions = fill(response.Tokens, hashes, byHash), fill(make([]*delegationv1.Authority, len(sessionIDs)), sessionIDs, bySession)
	return response, nil
}

func (t *Tokens) read(ctx context.Context, hashes, sessionIDs []string) ([]Record, error) {
	records, err := lookUp(ctx, t.db, t.db.Peek, hashes, sessionIDs)
	// Whoever hears "revoked" stops repeating the revocation, so that must outlast a failover. A live token was confirmed before it was given out.
	if t.db.Shared() && slices.ContainsFunc(records, func(r Record) bool { return r.GetStanding() == delegationv1.Standing_STANDING_REVOKED }) {
		return lookUp(ctx, t.db, t.db.Query, hashes, sessionIDs)
	}
	return records, err
}

// fill gives the gaps of a list what was found for their keys.
func fill(list []*delegationv1.Authority, keys []string, found map[string]*delegationv1.Authority) []*delegationv1.Authority {
	for i, key := range keys {
		if list[i] == nil {
			list[i] = found[key]
		}
		if list[i] == nil {
			list[i] = &delegationv1.Authority{}
		}
	}
	return list
}

// goodFor is how long an unchanged token stays live, and its use would write nothing.
func (r Record) goodFor() time.Duration {
	if r.GetStanding() != delegationv1.Standing_STANDING_LIVE || r.replaces != "" {
		return 0
	}
	// The database's clock is read in whole milliseconds.
	return min(keptFor, time.Duration(min(r.GetCredential().GetExpiresAt(), r.endsAt, r.newsAt())-r.Now-1)*time.Millisecond)
}

// Forget lets go of the tokens that were not read since it was last called.
func (t *Tokens) Forget() { t.kept.Age() }
