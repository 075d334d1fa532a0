package peer

import (
	"context"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

var readBackRoute = jsonhttp.Route[forge.Inquiry, forge.Findings]{
	Path: "/gitgrant/v1/peer/read-back", MaxBody: 128 << 20,
}

// ReadBack implements forge.Witness.
func (c Client) ReadBack(ctx context.Context, inquiry forge.Inquiry) (forge.Findings, error) {
	return readBackRoute.Call(ctx, jsonhttp.Client(c), inquiry)
}
