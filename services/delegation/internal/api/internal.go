package api

import (
	"context"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
)

// internalRPC is the AuthorityService. The process has checked the service key.
type internalRPC struct{ *API }

func (s internalRPC) Pair(ctx context.Context, request *delegationv1.PairRequest) (*delegationv1.PairResponse, error) {
	issued, err := s.Authority.Pair(ctx, request)
	return &delegationv1.PairResponse{Authority: issued.Authority, Token: issued.Token}, s.rpcError(ctx, err)
}

func (s internalRPC) Verify(ctx context.Context, request *delegationv1.VerifyRequest) (*delegationv1.VerifyResponse, error) {
	response, err := s.Authority.Verify(ctx, request)
	return response, s.rpcError(ctx, err)
}

func (s internalRPC) Borrow(ctx context.Context, request *delegationv1.BorrowRequest) (*delegationv1.BorrowResponse, error) {
	lease, err := s.Authority.Borrow(ctx, request.GetAddress())
	return &delegationv1.BorrowResponse{LeaseMs: lease.Milliseconds()}, s.rpcError(ctx, err)
}

func (s internalRPC) RotatePaired(ctx context.Context, request *delegationv1.RotatePairedRequest) (*delegationv1.RotatePairedResponse, error) {
	issued, err := s.Authority.RotatePaired(ctx, request.GetTokenHash())
	return &delegationv1.RotatePairedResponse{Authority: issued.Authority, Token: issued.Token}, s.rpcError(ctx, err)
}

func (s internalRPC) End(ctx context.Context, request *delegationv1.EndRequest) (*delegationv1.EndResponse, error) {
	ended, err := s.Authority.End(ctx, request)
	return &delegationv1.EndResponse{Ended: ended}, s.rpcError(ctx, err)
}

func (s internalRPC) Exchange(ctx context.Context, request *delegationv1.ExchangeRequest) (*delegationv1.ExchangeResponse, error) {
	response, err := s.Authority.Exchange(ctx, request)
	return response, s.rpcError(ctx, err)
}

func (s internalRPC) Surrender(ctx context.Context, request *delegationv1.SurrenderRequest) (*delegationv1.SurrenderResponse, error) {
	response, err := s.Authority.Surrender(ctx, request)
	return response, s.rpcError(ctx, err)
}

func (s internalRPC) ListLive(ctx context.Context, request *delegationv1.ListLiveRequest) (*delegationv1.ListLiveResponse, error) {
	live, err := s.Authority.ListLive(ctx, request.GetTenantId(), request.GetUserId())
	return &delegationv1.ListLiveResponse{Delegations: live}, s.rpcError(ctx, err)
}

func (s internalRPC) CountLive(ctx context.Context, request *delegationv1.CountLiveRequest) (*delegationv1.CountLiveResponse, error) {
	count, err := s.Authority.CountLive(ctx, request.GetTenantId())
	return &delegationv1.CountLiveResponse{Delegations: count}, s.rpcError(ctx, err)
}

func (s internalRPC) Rebind(ctx context.Context, request *delegationv1.RebindRequest) (*delegationv1.RebindResponse, error) {
	rebound, err := s.Authority.Rebind(ctx, request)
	return &delegationv1.RebindResponse{Authority: rebound}, s.rpcError(ctx, err)
}
