package api

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/gen/postern/delegation/v1/delegationv1connect"
	"github.com/postern/postern/internal/feed"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/delegation/internal/authority"
)

// publicRPC is the DelegationService.
type publicRPC struct{ *API }

// asUser runs call for the user that the RPC's headers name.
func asUser[T any](ctx context.Context, a *API, right keys.Right, call func(keys.User) (T, error)) (result T, err error) {
	user, err := a.user(platform.RequestHeader(ctx), right)
	if err == nil {
		result, err = call(user)
	}
	return result, a.rpcError(ctx, err)
}

func tokenOf(ctx context.Context, request interface{ GetToken() string }) string {
	return cmp.Or(strings.TrimSpace(request.GetToken()), bearer(platform.RequestHeader(ctx)))
}

func (s publicRPC) Issue(ctx context.Context, request *delegationv1.IssueRequest) (*delegationv1.IssueResponse, error) {
	return asUser(ctx, s.API, keys.ActForUsers, func(user keys.User) (*delegationv1.IssueResponse, error) {
		issued, err := s.Authority.Issue(ctx, user, request)
		return &delegationv1.IssueResponse{Credential: issued.GetCredential(), Token: issued.Token}, err
	})
}

func (s publicRPC) Introspect(ctx context.Context, request *delegationv1.IntrospectRequest) (*delegationv1.IntrospectResponse, error) {
	credential, err := s.Authority.Introspect(ctx, tokenOf(ctx, request))
	return &delegationv1.IntrospectResponse{Credential: credential}, s.rpcError(ctx, err)
}

func (s publicRPC) Rotate(ctx context.Context, request *delegationv1.RotateRequest) (*delegationv1.RotateResponse, error) {
	return asUser(ctx, s.API, keys.ActForUsers, func(user keys.User) (*delegationv1.RotateResponse, error) {
		issued, err := s.Authority.Rotate(ctx, user, tokenOf(ctx, request))
		return &delegationv1.RotateResponse{Credential: issued.GetCredential(), Token: issued.Token}, err
	})
}

func (s publicRPC) Revoke(ctx context.Context, request *delegationv1.RevokeRequest) (*delegationv1.RevokeResponse, error) {
	return asUser(ctx, s.API, keys.ActForUsers, func(user keys.User) (*delegationv1.RevokeResponse, error) {
		credential, err := s.Authority.Revoke(ctx, user, tokenOf(ctx, request))
		return &delegationv1.RevokeResponse{Credential: credential}, err
	})
}

//nolint:revive // the generated interface spells it so
func (s publicRPC) RevokeById(ctx context.Context, request *delegationv1.RevokeByIdRequest) (*delegationv1.RevokeByIdResponse, error) {
	return asUser(ctx, s.API, keys.ListAndRevoke, func(user keys.User) (*delegationv1.RevokeByIdResponse, error) {
		credential, err := s.Authority.RevokeByID(ctx, user, request.GetDelegationId())
		return &delegationv1.RevokeByIdResponse{Credential: credential}, err
	})
}

func (s publicRPC) RevokeUser(ctx context.Context, _ *delegationv1.RevokeUserRequest) (*delegationv1.RevokeUserResponse, error) {
	return asUser(ctx, s.API, keys.ListAndRevoke, func(user keys.User) (*delegationv1.RevokeUserResponse, error) {
		ended, err := s.Authority.RevokeUser(ctx, user)
		return &delegationv1.RevokeUserResponse{Revoked: int32(len(ended))}, err
	})
}

func (s publicRPC) RevokeAgent(ctx context.Context, request *delegationv1.RevokeAgentRequest) (*delegationv1.RevokeAgentResponse, error) {
	if !request.GetAllUsers() {
		return asUser(ctx, s.API, keys.ListAndRevoke, func(user keys.User) (*delegationv1.RevokeAgentResponse, error) {
			ended, err := s.Authority.RevokeAgent(ctx, user, request.GetAgentId())
			return &delegationv1.RevokeAgentResponse{Revoked: int32(len(ended))}, err
		})
	}
	caller, err := s.Env.Keys.ForTenant(platform.RequestHeader(ctx), keys.ListAndRevoke)
	if err != nil {
		return nil, s.rpcError(ctx, recode(err))
	}
	ended, err := s.Authority.RevokeAgentInTenant(ctx, caller, request.GetAgentId())
	return &delegationv1.RevokeAgentResponse{Revoked: int32(len(ended))}, s.rpcError(ctx, err)
}

func (s publicRPC) List(ctx context.Context, request *delegationv1.ListRequest) (*delegationv1.ListResponse, error) {
	return asUser(ctx, s.API, keys.ListAndRevoke, func(user keys.User) (*delegationv1.ListResponse, error) {
		return s.Authority.List(ctx, user, request)
	})
}

func (s publicRPC) Watch(ctx context.Context, _ *delegationv1.WatchRequest, stream delegationv1connect.DelegationServiceWatchServerStream) error {
	signedIn := func() (keys.User, error) { return s.user(platform.RequestHeader(ctx), keys.ActForUsers) }
	return s.rpcError(ctx, s.Feeds.Follow(ctx, signedIn, func(event feed.Event) error {
		response, data := watched(event.Kind)
		if data == nil {
			return nil
		}
		if err := event.Into(data); err != nil {
			return err
		}
		return stream.Send(response)
	}))
}

// watched returns an empty response for a kind of event, and the part of it that takes the data.
func watched(kind string) (*delegationv1.WatchResponse, proto.Message) {
	response := &delegationv1.WatchResponse{}
	switch kind {
	case feed.Ready:
		response.Event = &delegationv1.WatchResponse_Ready{Ready: &delegationv1.Ready{}}
		return response, response.GetReady()
	case feed.Ping:
		response.Event = &delegationv1.WatchResponse_Ping{Ping: &delegationv1.Ping{}}
		return response, response.GetPing()
	case authority.KindIssued:
		response.Event = &delegationv1.WatchResponse_Issued{Issued: &delegationv1.Credential{}}
		return response, response.GetIssued()
	case authority.KindRotated, authority.KindRevoked:
		response.Event = &delegationv1.WatchResponse_Revoked{Revoked: &delegationv1.CredentialRevoked{}}
		return response, response.GetRevoked()
	}
	return nil, nil
}
