package endpoint

import (
	"context"
	"encoding/json"

	"github.com/gitgrant/gitgrant/endpoint/tools"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
)

// Forge returns the endpoint as the issuer sees it.
func (e *Endpoint) Forge() forge.Forge { return forgeSide{e.Upstreams, e} }

type forgeSide struct {
	upstream.Set
	endpoint *Endpoint
}

func (f forgeSide) Call(ctx context.Context, call forge.Call) (json.RawMessage, error) {
	return tools.Call(ctx, f.Set, call)
}
