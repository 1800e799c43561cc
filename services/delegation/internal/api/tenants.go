package api

import (
	"bytes"
	"context"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"

	tenantv1 "github.com/postern/postern/gen/postern/tenant/v1"
	"github.com/postern/postern/gen/postern/tenant/v1/tenantv1connect"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/delegation/internal/registry"
)

// sourceHeader says whether the file or the API owns a tenant. The body has no room for it, being what a PUT takes.
const sourceHeader = "Postern-Tenant-Source"

// Tenants is every transport of the registry.
type Tenants struct {
	Env      platform.Env
	Registry *registry.Registry
}

// Mount adds the routes and RPCs.
func (t Tenants) Mount(routes *platform.Routes) {
	handle := func(pattern string, route func(http.ResponseWriter, *http.Request) (int, any, error)) {
		routes.Handle(platform.Keyed, pattern, func(w http.ResponseWriter, r *http.Request) {
			var status int
			var body any
			err := t.admin(httpio.Bearer(r.Header.Get("Authorization")))
			if err == nil {
				status, body, err = route(w, r)
			}
			if err != nil {
				httpio.WriteError(w, t.public(r.Context(), err))
				return
			}
			httpio.WriteJSON(w, status, body)
		})
	}
	handle("GET /admin/tenants", t.list)
	handle("GET /admin/tenants/{id}", t.get)
	handle("PUT /admin/tenants/{id}", t.put)
	handle("DELETE /admin/tenants/{id}", t.delete)
	handle("POST /admin/tenants/{id}/keys", t.createKey)
	handle("DELETE /admin/tenants/{id}/keys/{name}", t.deleteKey)
	tenantv1connect.RegisterTenantServiceHandler(routes.RPC[platform.Keyed], tenantRPC{t})
	tenantv1connect.RegisterDirectoryServiceHandler(routes.RPC[platform.Internal], tenantRPC{t})
}

func (t Tenants) admin(secret string) error {
	_, err := t.Env.Keys.Admin(secret, "Only the admin token manages tenants, and this is a tenant's key.")
	return err
}

func (t Tenants) public(ctx context.Context, err error) *fault.Error {
	return fault.Public(ctx, t.Env.Log, err, registry.ErrInternal)
}

func (t Tenants) list(_ http.ResponseWriter, r *http.Request) (int, any, error) {
	params := r.URL.Query()
	limit, err := strconv.ParseInt(params.Get("limit"), 10, 32)
	if params.Get("limit") != "" && (err != nil || limit < 1 || limit > registry.MaxPageSize) {
		return 0, nil, keys.ErrInvalid.New("limit must be a whole number from 1 to %d", registry.MaxPageSize)
	}
	page, err := t.Registry.List(r.Context(), &tenantv1.ListTenantsRequest{PageSize: int32(limit), PageToken: params.Get("cursor"), Search: params.Get("search")})
	answer := struct {
		Tenants    []wire.Raw `json:"tenants"`
		Total      uint32     `json:"total"`
		NextCursor string     `json:"nextCursor,omitzero"`
	}{Total: page.GetTotal(), NextCursor: page.GetNextPageToken()}
	for _, tenant := range page.GetTenants() {
		members, _ := wire.Members(wire.Flat(tenant))
		answer.Tenants = append(answer.Tenants, members.With("entry", nil).Raw())
	}
	return http.StatusOK, answer, err
}

func (t Tenants) get(w http.ResponseWriter, r *http.Request) (int, any, error) {
	answer, err := t.Registry.Get(r.Context(), &tenantv1.GetTenantRequest{Id: r.PathValue("id")})
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, entry(w, answer.GetTenant()), nil
}

func (t Tenants) put(w http.ResponseWriter, r *http.Request) (int, any, error) {
	body, err := readEntry(w, r)
	if err != nil {
		return 0, nil, err
	}
	request := &tenantv1.PutTenantRequest{Id: r.PathValue("id"), Entry: string(body)}
	if request.IfMatch, err = ifMatch(r); err != nil {
		return 0, nil, err
	}
	if tags := r.Header.Values("If-None-Match"); len(tags) > 0 {
		if request.CreateOnly = len(tags) == 1 && tags[0] == "*"; !request.GetCreateOnly() {
			return 0, nil, keys.ErrInvalid.New("If-None-Match must be *, which creates a tenant and never replaces one")
		}
	}
	answer, err := t.Registry.Put(r.Context(), request)
	switch {
	case err != nil:
		return 0, nil, err
	case answer.GetCreated():
		return http.StatusCreated, entry(w, answer.GetTenant()), nil
	}
	return http.StatusOK, entry(w, answer.GetTenant()), nil
}

func (t Tenants) delete(_ http.ResponseWriter, r *http.Request) (int, any, error) {
	tags, err := ifMatch(r)
	if err == nil {
		_, err = t.Registry.Delete(r.Context(), &tenantv1.DeleteTenantRequest{Id: r.PathValue("id"), IfMatch: tags})
	}
	return http.StatusOK, map[string]any{"id": r.PathValue("id"), "deleted": true}, err
}

func (t Tenants) createKey(w http.ResponseWriter, r *http.Request) (int, any, error) {
	body, err := httpio.ReadBody(w, r, maxBody)
	var members map[string]wire.Raw
	if err == nil {
		err = wire.Decode(bytes.TrimPrefix(body, []byte("\ufeff")), &members)
	}
	if err != nil {
		return 0, nil, badBody(err, maxBody)
	}
	request := &tenantv1.CreateKeyRequest{TenantId: r.PathValue("id")}
	for name, value := range members {
		switch name {
		case "name":
			request.Name, _ = wire.String(value)
		case "roles":
			if request.Roles, _ = wire.Strings(value); len(request.GetRoles()) == 0 {
				return 0, nil, keys.ErrInvalid.New(`roles must list at least one role, such as ["backend"], or be left out`)
			}
		default: // a misspelt "roles" must not give the default
			return 0, nil, keys.ErrInvalid.New("%.100q is not a known key; the keys are name, roles", name)
		}
	}
	made, err := t.Registry.CreateKey(r.Context(), request)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusCreated, wire.Flat(made), nil
}

func (t Tenants) deleteKey(_ http.ResponseWriter, r *http.Request) (int, any, error) {
	_, err := t.Registry.DeleteKey(r.Context(), &tenantv1.DeleteKeyRequest{TenantId: r.PathValue("id"), Name: r.PathValue("name")})
	return http.StatusOK, map[string]any{"name": r.PathValue("name"), "deleted": true}, err
}

func entry(w http.ResponseWriter, tenant *tenantv1.Tenant) wire.Raw {
	w.Header().Set("ETag", tenant.GetEtag())
	w.Header().Set(sourceHeader, tenant.GetSource())
	return wire.Raw(tenant.GetEntry())
}

// ifMatch refuses a blank header, which a script sends when it has failed to read the tag.
func ifMatch(r *http.Request) (string, error) {
	values := r.Header.Values("If-Match")
	if len(values) > 0 && values[0] == "" {
		return "", keys.ErrInvalid.New("If-Match must be the tenant's ETag, and is blank")
	}
	return strings.Join(values, ","), nil
}

// readEntry takes YAML too.
func readEntry(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/yaml" {
		r = r.Clone(r.Context())
		r.Header.Set("Content-Type", "application/json")
	}
	body, err := httpio.ReadBody(w, r, config.MaxEntryBytes)
	if err != nil {
		return nil, badBody(err, config.MaxEntryBytes)
	}
	return body, nil
}

func badBody(err error, limit int) error {
	switch {
	case errors.Is(err, httpio.ErrTooLarge):
		return registry.ErrTooLarge.New("The body is larger than %d KiB.", limit>>10)
	case errors.Is(err, httpio.ErrMediaType):
		return registry.ErrMediaType.New("The body %v.", err)
	}
	return keys.ErrInvalid.New("The body %v.", err)
}
