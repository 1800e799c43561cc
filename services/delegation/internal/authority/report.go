package authority

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/delegation/internal/store"
)

// The kinds of event.
const (
	KindIssued  = "issued"
	KindRotated = "rotated"
	KindRevoked = "revoked"
)

// EndingType is the type of the data of "rotated" and "revoked", and their name in an event stream.
const EndingType = "credential_revoked"

type change struct {
	kind, actor, reason string
	at                  int64
	of                  *delegationv1.Authority
	data                proto.Message
}

// report adds a change's event and its audit entry to the change's own transaction.
func (a *Authority) report(ctx context.Context, tx *database.Tx, c change) error {
	credential := c.of.GetCredential()
	if err := a.Outbox.Publish(tx, events.Delegation.New(c.of.GetTenantId(), credential.GetUserId(), c.kind, wire.Flat(c.data))); err != nil {
		return err
	}
	return a.Outbox.Audit(ctx, tx, &auditv1.Event{
		Type: "delegation." + c.kind, At: timestamppb.New(time.UnixMilli(c.at)), Actor: c.actor, Reason: c.reason,
		TenantId: c.of.GetTenantId(), PageSessionId: c.of.GetPageSessionId(), UserId: credential.GetUserId(), AgentId: credential.GetAgentId(),
		SessionId: credential.GetSessionId(), DelegationId: credential.GetDelegationId(), CredentialId: credential.GetCredentialId(),
		Scope: credential.GetScope(), ExpiresAt: timestamppb.New(time.UnixMilli(credential.GetExpiresAt())),
	})
}

func ending(record store.Record, kind string) *delegationv1.CredentialRevoked {
	c := record.GetCredential()
	return &delegationv1.CredentialRevoked{
		Type: EndingType, Reason: kind, At: record.Now, CredentialId: c.GetCredentialId(), DelegationId: c.GetDelegationId(),
		SessionId: c.GetSessionId(), UserId: c.GetUserId(), AgentId: c.GetAgentId(),
	}
}
