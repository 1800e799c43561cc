package wire

import (
	"context"
	"io"

	"connectrpc.com/connect/v2/connectproto"
)

// Codec is Connect's JSON codec, except that a handler may also receive into a *Raw and send a Raw.
// That lets an envelope meet the same checks over Connect JSON as over any other binding.
type Codec struct{ *connectproto.JSONCodec }

// NewCodec returns a Codec.
func NewCodec() Codec { return Codec{connectproto.NewJSONCodec()} }

// MarshalWrite implements connect.Codec.
func (c Codec) MarshalWrite(ctx context.Context, to io.Writer, message any) error {
	if raw, ok := message.(Raw); ok {
		_, err := to.Write(raw)
		return err
	}
	return c.JSONCodec.MarshalWrite(ctx, to, message)
}

// UnmarshalRead implements connect.Codec.
func (c Codec) UnmarshalRead(ctx context.Context, from io.Reader, message any) (err error) {
	if raw, ok := message.(*Raw); ok {
		*raw, err = io.ReadAll(from)
		return err
	}
	return c.JSONCodec.UnmarshalRead(ctx, from, message)
}
