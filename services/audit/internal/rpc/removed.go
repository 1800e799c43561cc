package rpc

import (
	"context"
	"errors"
	"net/http"
	"strings"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/wire"
)

func (h handler) admin(secret string) (keys.Caller, error) {
	return h.env.Keys.Admin(secret, "A tenant's key may not make this call. Use the admin token.")
}

func (h handler) adminCaller(ctx context.Context) (keys.Caller, error) {
	return h.admin(platform.RequestHeader(ctx).Get(keys.KeyHeader))
}

// reader lets the admin token name a tenant that was removed, too.
func (h handler) reader(ctx context.Context) (keys.Caller, error) {
	header := platform.RequestHeader(ctx)
	caller, refusal := h.env.Keys.ForTenant(header, keys.ReadAudit)
	if !errors.Is(refusal, keys.ErrUnknownTenant) {
		return caller, refusal
	}
	caller, err := h.adminCaller(ctx)
	if err != nil {
		return keys.Caller{}, refusal
	}
	caller.Tenant = strings.TrimSpace(header.Get(keys.TenantHeader))
	kept, err := h.logs.Keeps(ctx, caller.Tenant)
	if err == nil && !kept {
		err = refusal
	}
	return caller, err
}

func (h handler) ListRemovedLogs(ctx context.Context, r *auditv1.ListRemovedLogsRequest) (*auditv1.ListRemovedLogsResponse, error) {
	return unary(ctx, h, h.adminCaller, r, h.logs.ListRemoved)
}

func (h handler) PurgeLog(ctx context.Context, r *auditv1.PurgeLogRequest) (*auditv1.PurgeLogResponse, error) {
	return unary(ctx, h, h.adminCaller, r, h.logs.Purge)
}

func (h handler) purge(w http.ResponseWriter, r *http.Request) {
	var purged *auditv1.PurgeLogResponse
	caller, err := h.admin(httpio.Bearer(r.Header.Get("Authorization")))
	if err == nil {
		purged, err = h.logs.Purge(r.Context(), caller, &auditv1.PurgeLogRequest{TenantId: r.PathValue("id")})
	}
	if err != nil {
		httpio.WriteError(w, h.public(r.Context(), err))
		return
	}
	httpio.WriteJSON(w, http.StatusOK, wire.Flat(purged))
}
