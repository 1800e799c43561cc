package sessions

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/store"
)

// Offer is what a code can be exchanged for.
type Offer struct {
	// Application is the tenant's display name.
	Application string
	Scope       scope.Scope
	Labels      []store.Label
	// Stay is the longest that an agent can stay connected, or 0 if it cannot.
	Stay time.Duration

	page    store.Page
	pairing store.Pairing
	tenant  *config.Tenant
}

func (s *Service) readOffer(ctx context.Context, codeHash string, page store.Page) (Offer, error) {
	tenant, err := s.Env.Tenants.Holder(ctx, page.Tenant, page.Generation)
	if err != nil {
		return Offer{}, err
	}
	if !page.Live() || tenant == nil {
		return Offer{}, errBadCode
	}
	pairing, err := s.Store.Pairing(ctx, codeHash)
	if err != nil {
		return Offer{}, err
	}
	offer := Offer{Application: tenant.DisplayName, Scope: page.Scope.Intersect(tenant.Expose), Labels: pairing.Labels, page: page, pairing: pairing, tenant: tenant}
	if page.Confirms {
		offer.Stay = tenant.MaxGrant.Duration()
	}
	return offer, nil
}

// offer refuses a claim that the code's page cannot take.
func (s *Service) offer(ctx context.Context, claim Claim, page store.Page) (Offer, error) {
	offer, err := s.readOffer(ctx, claim.hash(), page)
	switch pairing := offer.pairing; {
	case err != nil:
		return offer, err
	case claim.Stay && offer.tenant.MaxGrant == 0:
		return offer, errcode.StayNotAllowed.New("This application does not let agents stay connected: its tenant sets no maxGrantTtlMs. Claim the code without asking for that.")
	case claim.Stay && pairing.QuestionID != "":
		return offer, nil // the page may be reloaded while the person decides
	case pairing.Decision == store.Denied:
		return offer, errBadCode
	case page.Owner == "":
		return offer, s.notConnected()
	case claim.Stay && !page.Confirms:
		return offer, errcode.StayNotAllowed.New("This page cannot ask the person whether an agent may stay connected. Claim the code without asking for that.")
	case claim.OAuth != nil && claim.Scope == nil:
		return offer, nil // the person has yet to choose, and may choose to replace an agent
	}
	_, err = s.vacant(ctx, page, claim.Replaces...)
	return offer, err
}

// Bounds of the labels that a page gives with a code.
const (
	maxLabels    = 64
	maxLabelText = 200
)

// usableLabels drops what cannot be shown. A capability without a label is shown by its id.
func usableLabels(labels []store.Label) []store.Label {
	labels = slices.DeleteFunc(labels, func(label store.Label) bool {
		return wire.CheckID(label.ID, scope.MaxLength) != nil || wire.CheckID(label.Description, maxLabelText) != nil
	})
	return labels[:min(len(labels), maxLabels)]
}
