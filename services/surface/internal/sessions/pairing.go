package sessions

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/store"
)

const maxCode = 128

var errNotConnected = errcode.PageNotConnected.New("The page is not connected to the gateway. Open it, and wait until it is.")

// Pairing is a code for an agent to claim.
type Pairing struct {
	Code       string      `json:"code"`
	TenantID   string      `json:"tenantId"`
	TenantName string      `json:"tenantName"`
	MCPURL     string      `json:"mcpUrl"`
	ExpiresAt  int64       `json:"expiresAt"`
	Scope      scope.Scope `json:"scope"`
	// Now lets a page whose clock is off count down to ExpiresAt.
	Now int64 `json:"now"`
}

// notConnected is the error for a page whose replica has no lease.
func (s *Service) notConnected() error { return cmp.Or[error](s.Router.Doubt(), errNotConnected) }

// Pair makes a code for a connected page.
func (s *Service) Pair(ctx context.Context, page Page, ttlMs int64, labels []store.Label, lang string) (Pairing, error) {
	if page.Owner == "" {
		return Pairing{}, s.notConnected()
	}
	if err := s.countChange(ctx, page, "make a code"); err != nil {
		return Pairing{}, err
	}
	var raw [6]byte
	_, _ = rand.Read(raw[:]) // never fails
	pairing := Pairing{
		Code: fmt.Sprintf("%X", raw), TenantID: page.Tenant, TenantName: page.tenant.DisplayName, MCPURL: s.MCPURL(), Scope: page.Scope.Intersect(page.tenant.Expose),
		Now: page.Now,
	}
	var err error
	pairing.ExpiresAt, err = s.Store.CreatePairing(ctx, page.Page, token.Hash(pairing.Code), lifetime(ttlMs, s.Env.Settings.Load().Limits.PairingTTL), usableLabels(labels), lang)
	return pairing, err
}

// Withdraw ends one of a page's codes, or with "" all of them, and closes any question about them. It returns how many were live.
func (s *Service) Withdraw(ctx context.Context, page Page, code string) (int64, error) {
	if code != "" {
		code = hashCode(code)
	}
	ended, err := s.Store.Withdraw(ctx, page.Page, code, "page")
	if ended > 0 {
		s.Router.Refresh(ctx, page.ID)
	}
	return ended, err
}

// hashCode takes a code as a person may type it: in any letter case, with spaces or dashes.
func hashCode(typed string) string {
	return token.Hash(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Pd, r) {
			return -1
		}
		return unicode.ToUpper(r)
	}, typed))
}
