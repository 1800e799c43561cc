package store

import (
	"context"
	"slices"
	"sync"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
)

const (
	// A token is read again after this long, and at most twice keptBytes of them are kept.
	keptFor   = 30 * time.Second
	keptBytes = 8 << 20
	// recordBytes is about what a record takes beside its lists.
	recordBytes = 768
)

// Tokens answers the check that each call makes. On SQLite, where no other process writes, it keeps live tokens in memory
// for as long as no row of their delegation changes.
type Tokens struct {
	db      *database.DB
	uses    *Uses
	changes *database.Changes // nil on PostgreSQL

	mu           sync.Mutex
	newer, older map[string]kept
	bytes        int // of newer
}

type kept struct {
	Record
	moment uint64
}

// NewTokens needs the tables to be there.
func NewTokens(ctx context.Context, db *database.DB, uses *Uses) (*Tokens, error) {
	changes, err := db.Follow(ctx, "session_id", "delegations", "credentials")
	return &Tokens{db: db, uses: uses, changes: changes, newer: map[string]kept{}}, err
}

// Standings reads many tokens and sessions in one query at most. What is unknown has no standing.
// Reading a token counts as a use of it, and of its delegation. grace is that of a refresh token which the use spends.
func (t *Tokens) Standings(ctx context.Context, hashes, sessionIDs []string, grace time.Duration) (tokens, sessions []*delegationv1.Authority, err error) {
	tokens, unknown, moment := t.recall(hashes)
	if len(unknown)+len(sessionIDs) == 0 {
		return tokens, nil, nil
	}
	records, err := lookUp(ctx, t.db, t.db.Peek, unknown, sessionIDs)
	// Whoever hears "revoked" stops repeating the revocation, so that must outlast a failover. A live token was confirmed before it was given out.
	if t.db.Shared() && slices.ContainsFunc(records, func(r Record) bool { return r.GetStanding() == delegationv1.Standing_STANDING_REVOKED }) {
		records, err = lookUp(ctx, t.db, t.db.Query, unknown, sessionIDs)
	}
	byHash, bySession := make(map[string]*delegationv1.Authority, len(unknown)), make(map[string]*delegationv1.Authority, len(sessionIDs))
	for _, record := range records {
		if record.key == record.GetCredential().GetSessionId() {
			bySession[record.key] = record.Authority
			continue
		}
		byHash[record.key] = record.Authority
		t.uses.note(record, grace)
		t.keep(kept{record, moment})
	}
	return fill(tokens, hashes, byHash), fill(make([]*delegationv1.Authority, len(sessionIDs)), sessionIDs, bySession), err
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

// recall leaves a gap for each token that must be read, and returns the moment before that read.
func (t *Tokens) recall(hashes []string) (tokens []*delegationv1.Authority, unknown []string, moment uint64) {
	tokens = make([]*delegationv1.Authority, len(hashes))
	if t.changes == nil {
		return tokens, hashes, 0
	}
	now := time.Now().UnixMilli() // which is SQLite's clock too
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, hash := range hashes {
		k, ok := t.newer[hash]
		if !ok {
			k, ok = t.older[hash]
		}
		if ok && k.standsAt(now) && !t.changes.Since(k.moment, k.GetCredential().GetSessionId()) {
			tokens[i] = k.Authority
		} else {
			unknown = append(unknown, hash)
		}
	}
	return tokens, unknown, t.changes.Now()
}

// standsAt reports whether an unchanged token is live at a later time, and its use then would write nothing.
func (r Record) standsAt(now int64) bool {
	age := now - r.Now
	r.Now = now
	return age >= 0 && age < keptFor.Milliseconds() && now < min(r.GetCredential().GetExpiresAt(), r.endsAt) && r.replaces == "" && !r.useIsNews()
}

func (t *Tokens) keep(k kept) {
	if t.changes == nil || k.GetStanding() != delegationv1.Standing_STANDING_LIVE {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytes > keptBytes {
		t.age()
	}
	t.newer[k.key], t.bytes = k, t.bytes+recordBytes+k.listBytes
}

// Forget lets go of the tokens that were not read since it was last called.
func (t *Tokens) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.age()
}

func (t *Tokens) age() { t.newer, t.older, t.bytes = map[string]kept{}, t.newer, 0 }
