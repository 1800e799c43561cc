// Package keys tells who holds the admin token or a tenant's key, and what they may do.
package keys

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"connectrpc.com/connect/v2"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/directory"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/internal/wire"
)

// The headers with which a back end or an operator names itself, its tenant and its user.
const (
	KeyHeader    = "Postern-Key"
	TenantHeader = "Postern-Tenant"
	UserHeader   = "Postern-User"
)

// MaxUserID is the longest user id, in characters.
const MaxUserID = 256

// The gateway's codes for a caller with a key. Pling's delegation and continuity routes map them to their own.
var (
	ErrNoKey         = fault.Code{Name: "UNAUTHORIZED", HTTP: 401, RPC: connect.CodeUnauthenticated}
	ErrWrongKey      = fault.Code{Name: "ADMIN_UNAUTHORIZED", HTTP: 401, RPC: connect.CodeUnauthenticated}
	ErrForbidden     = fault.Code{Name: "FORBIDDEN", HTTP: 403, RPC: connect.CodePermissionDenied}
	ErrUnknownTenant = fault.Code{Name: "UNKNOWN_TENANT", HTTP: 404, RPC: connect.CodeNotFound}
	ErrInvalid       = fault.Code{Name: "INVALID_REQUEST", HTTP: 400, RPC: connect.CodeInvalidArgument}
	ErrUnavailable   = fault.Code{Name: "UNAVAILABLE", HTTP: 503, RPC: connect.CodeUnavailable}
)

// Right is something that a key may do: the roles that allow it.
type Right []string

// The rights. The admin token has them all.
var (
	ActForUsers   = Right{config.RoleBackend}
	ListAndRevoke = Right{config.RoleBackend, config.RoleOperator}
	ReadAudit     = Right{config.RoleOperator, config.RoleAuditor}
	Review        = Right{config.RoleReviewer}
	AnyRole       = Right{config.RoleBackend, config.RoleOperator, config.RoleAuditor, config.RoleReviewer}
)

// Ring knows the admin tokens and, through the live settings, the tenants' keys.
type Ring struct {
	tenants  *directory.Directory
	settings *config.Live
	admins   atomic.Pointer[[]string]
}

// NewRing returns a Ring with no admin token yet.
func NewRing(tenants *directory.Directory) *Ring {
	ring := &Ring{tenants: tenants, settings: &tenants.Settings}
	ring.SetAdmins(nil)
	return ring
}

// SetAdmins replaces the admin tokens. Several allow a rotation without downtime.
func (r *Ring) SetAdmins(tokens []string) {
	var hashes []string
	for _, admin := range tokens {
		hashes = append(hashes, token.Hash(admin))
	}
	r.admins.Store(&hashes)
}

// Caller is the holder of a valid key.
type Caller struct {
	// Actor names the key in the audit log: "admin" or "key:<name>".
	Actor string
	// Tenant is the one tenant that the caller sees, or "" for the admin token.
	Tenant string
	Roles  []string
}

// Authenticate returns the holder of secret, who must have the right.
// Where tenants are stored, it asks their owner for news first, so a key works as soon as it is made and no longer than it exists.
func (r *Ring) Authenticate(secret string, right Right) (Caller, error) {
	caller, err := r.Recognize(secret, right)
	if errors.Is(err, ErrNoKey) || !r.tenants.InUse() {
		return caller, err
	}
	// The read is shared with other requests and has a timeout of its own.
	ctx := fair.For(context.Background(), caller.Tenant)
	tenant := r.settings.Load().Tenant(caller.Tenant)
	switch {
	case err == nil && caller.Tenant == "":
		r.tenants.TryRefresh(ctx) // the admin token must be able to revoke during an outage
		return caller, nil
	case tenant != nil && !tenant.Stored:
		return caller, err
	case r.tenants.Refresh(ctx) != nil:
		refusal := ErrUnavailable.New("The key cannot be checked, since the delegation service or its database does not answer. Nothing was done. Try again shortly.")
		refusal.Executed = "no"
		return Caller{}, refusal
	}
	return r.Recognize(secret, right)
}

// Admin is Authenticate for a call that only the admin token may make. A tenant's key is told refusal.
func (r *Ring) Admin(secret, refusal string) (Caller, error) {
	caller, err := r.Authenticate(secret, AnyRole)
	if err == nil && caller.Tenant != "" {
		return Caller{}, ErrForbidden.New("%s", refusal)
	}
	return caller, err
}

// Recognize is Authenticate from memory alone. It may take a key that was just deleted, so it must allow nothing.
func (r *Ring) Recognize(secret string, right Right) (Caller, error) {
	if secret = strings.TrimSpace(secret); secret == "" {
		return Caller{}, ErrNoKey.New("No key was sent. Send the admin token or a key of the tenant.")
	}
	// Comparing hashes gives away nothing of a secret through timing.
	hash := token.Hash(secret)
	if slices.Contains(*r.admins.Load(), hash) {
		return Caller{Actor: "admin", Roles: AnyRole}, nil
	}
	key := r.settings.Load().Key(hash)
	if key == nil {
		return Caller{}, ErrWrongKey.New("The key is not known. Send the admin token or a key of the tenant.")
	}
	if !slices.ContainsFunc(key.Roles, func(role string) bool { return slices.Contains(right, role) }) {
		return Caller{}, ErrForbidden.New("The key %q lacks the role for this call. Use a key with the role %s.", key.Name, strings.Join(right, " or "))
	}
	return Caller{Actor: "key:" + key.Name, Tenant: key.Tenant, Roles: key.Roles}, nil
}

// Sees reports whether the caller may know of the tenant.
func (c Caller) Sees(tenant string) bool { return c.Tenant == "" || c.Tenant == tenant }

// Header is the part of http.Header and connect.Header that is read here.
type Header interface {
	Get(name string) string
}

// ForTenant reads Postern-Key and Postern-Tenant. The Caller that it returns always has a Tenant.
func (r *Ring) ForTenant(header Header, right Right) (Caller, error) {
	caller, err := r.Authenticate(header.Get(KeyHeader), right)
	if err != nil {
		return Caller{}, err
	}
	named := strings.TrimSpace(header.Get(TenantHeader))
	switch {
	case named == "" && caller.Tenant == "":
		return Caller{}, ErrInvalid.New("The admin token belongs to no tenant. Name one in the %s header.", TenantHeader)
	case named == "":
	case !caller.Sees(named):
		return Caller{}, ErrForbidden.New("The key belongs to another tenant than the one in the %s header.", TenantHeader)
	case r.settings.Load().Tenant(named) == nil:
		return Caller{}, ErrUnknownTenant.New("The %s header names no tenant of this gateway.", TenantHeader)
	default:
		caller.Tenant = named
	}
	return caller, nil
}

// User is a tenant's user, for whom a back end vouches. One id in two tenants is two users.
type User struct {
	Tenant string
	ID     string
	// Actor is the key that vouched.
	Actor string
}

// ForUser reads all three headers.
func (r *Ring) ForUser(header Header, right Right) (User, error) {
	caller, err := r.ForTenant(header, right)
	if err != nil {
		return User{}, err
	}
	encoded := header.Get(UserHeader)
	if encoded == "" {
		return User{}, ErrNoKey.New("Nobody is signed in. Name the user in the %s header.", UserHeader)
	}
	id, err := url.PathUnescape(encoded)
	if err != nil {
		return User{}, ErrInvalid.New("The %s header must be percent-encoded.", UserHeader)
	}
	if err := wire.CheckID(id, MaxUserID); err != nil {
		return User{}, ErrInvalid.New("The user in the %s header %v.", UserHeader, err)
	}
	// Page sessions trim their user's id too, and both must mean the same person.
	return User{Tenant: caller.Tenant, ID: strings.TrimSpace(id), Actor: caller.Actor}, nil
}
