// Package authority decides who may issue, use, rotate and revoke a delegation.
package authority

import (
	"context"
	"errors"
	"strings"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/outbox"
	"github.com/postern/postern/internal/ratelimit"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/delegation/internal/store"
)

const (
	defaultTTL      = 10 * time.Minute
	maxScopeEntries = 64
	maxText         = 200 // characters in an agent's id or a scope entry
	maxPairedText   = 256 // the same for a paired agent
	maxVerified     = 1000
	defaultPageSize = 100
	maxPageSize     = 1000
)

// Authority is the delegation service's domain.
type Authority struct {
	DB       *database.DB
	Bus      *bus.Bus
	Outbox   *outbox.Outbox
	Settings *config.Live
	Uses     *store.Uses
	Tokens   *store.Tokens
	Limiter  ratelimit.Limiter
	Requests *ratelimit.Requests
}

// Introspect returns the view of a live token.
func (a *Authority) Introspect(ctx context.Context, secret string) (*delegationv1.Credential, error) {
	record, err := store.Token(ctx, a.DB, token.Hash(secret))
	if err == nil {
		err = a.checkLive(record)
	}
	if err == nil && len(record.GetResources()) > 0 {
		err = errBound
	}
	if err == nil {
		fair.Proven(ctx, secret, record.GetTenantId())
		err = a.Requests.Count(record.GetTenantId(), record.GetCredential().GetSessionId(), "This delegation")
	}
	if err != nil {
		return nil, err
	}
	return record.GetCredential(), nil
}

// Verify reads the standing of tokens and sessions.
func (a *Authority) Verify(ctx context.Context, request *delegationv1.VerifyRequest) (*delegationv1.VerifyResponse, error) {
	if max(len(request.GetTokenHashes()), len(request.GetSessionIds())) > maxVerified {
		return nil, ErrInvalidRequest.New("One call verifies at most %d tokens and as many sessions.", maxVerified)
	}
	return a.Tokens.Standings(ctx, request, a.Settings.Load().Limits.RefreshGrace.Duration())
}

// List returns a page of the user's delegations.
func (a *Authority) List(ctx context.Context, user keys.User, request *delegationv1.ListRequest) (*delegationv1.ListResponse, error) {
	size, before := min(int(request.GetPageSize()), maxPageSize), request.GetPageToken()
	switch {
	case size < 0:
		return nil, ErrInvalidRequest.New("pageSize must not be negative.")
	case size == 0:
		size = defaultPageSize
	}
	if before == "" {
		before = "~" // after every id
	} else if !strings.HasPrefix(before, delegationPrefix+"_") || wire.CheckID(before, maxText) != nil {
		return nil, ErrInvalidRequest.New("pageToken is not the nextPageToken of an earlier page.")
	}
	records, err := store.List(ctx, a.DB, user.Tenant, user.ID, before, request.GetIncludeEnded(), size+1)
	if err != nil {
		return nil, err
	}
	page := &delegationv1.ListResponse{}
	if len(records) > size {
		records = records[:size]
		page.NextPageToken = records[size-1].GetCredential().GetDelegationId()
	}
	for _, r := range records {
		page.Delegations = append(page.Delegations, &delegationv1.Delegation{
			Credential: r.GetCredential(), Live: r.GetStanding() == delegationv1.Standing_STANDING_LIVE, PageSessionId: r.GetPageSessionId(),
		})
	}
	return page, nil
}

// Purge forgets what ended longer ago than the retention.
func (a *Authority) Purge(ctx context.Context) error {
	a.Tokens.Forget()
	return errors.Join(store.Purge(ctx, a.DB, a.Settings.Load().Limits.SessionRetention.Duration()), ratelimit.Purge(ctx, a.DB))
}

// countRenewal comes before a token is replaced, and makes that its tenant's work.
// A spent token counts apart, so that whoever holds one cannot use up the session's renewals, nor put off being found out.
func (a *Authority) countRenewal(ctx context.Context, hash string) error {
	holder, err := store.HolderOf(ctx, a.DB, hash)
	if err != nil || holder.SessionID == "" {
		return err
	}
	fair.Assign(ctx, holder.Tenant)
	name := holder.SessionID
	if holder.Spent {
		name = hash
	}
	return ratelimit.Change(ctx, a.Limiter, a.Settings, "renew its token", name)
}

func (a *Authority) checkLive(record store.Record) error {
	switch {
	// Taking a tenant out of the configuration must shut its agents out.
	case record.Authority == nil || a.Settings.Load().Tenant(record.GetTenantId()) == nil:
		return ErrInvalidCredential.New("The token is missing or not known. Send a delegation's token as the bearer token.")
	case record.GetStanding() == delegationv1.Standing_STANDING_REVOKED:
		return ErrRevoked.New("The credential was revoked, or replaced by a refresh. Use the newer token, or ask the user for a new delegation.")
	case record.GetStanding() != delegationv1.Standing_STANDING_LIVE:
		return ErrExpired.New("The credential has expired. Ask the user for a new delegation.")
	}
	return nil
}

// lockOwn locks the delegation of a live token of this user.
func (a *Authority) lockOwn(tx *database.Tx, user keys.User, hash string) (store.Record, error) {
	record, err := store.LockToken(tx, hash)
	if err == nil {
		err = a.checkLive(record)
	}
	if err == nil && (record.GetTenantId() != user.Tenant || record.GetCredential().GetUserId() != user.ID) {
		err = ErrBindingMismatch.New("The credential belongs to another user.")
	}
	return record, err
}
