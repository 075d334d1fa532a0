package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

type bearer string

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(req)
}

func (b *Broker) connect(ctx context.Context) (*mcp.ClientSession, error) {
	if !b.Running() { // so that the token goes to nothing else on that port
		return nil, fmt.Errorf("the broker %s is not running; start it with `gitgrant broker start`", b.Name)
	}
	transport := &mcp.StreamableClientTransport{Endpoint: b.URL(), HTTPClient: &http.Client{Transport: bearer(b.Token)}, MaxRetries: -1}
	return mcp.NewClient(&mcp.Implementation{Name: "gitgrant", Version: version.Build}, nil).Connect(ctx, transport, nil)
}

// Tools asks the broker for its tools.
func (b *Broker) Tools(ctx context.Context) (*mcp.ListToolsResult, error) {
	session, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.ListTools(ctx, nil)
}

// Call calls a tool as an agent would. The tool's own no is a refusal, unlike a failure to reach the broker.
func (b *Broker) Call(ctx context.Context, tool string, args json.RawMessage) (string, error) {
	session, err := b.connect(ctx)
	if err != nil {
		return "", err
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text.WriteString(part.Text)
		}
	}
	if result.IsError {
		return "", refusal.Denied.Errorf("%s", text.String())
	}
	return text.String(), nil
}

// Probe is one call of a verification.
type Probe struct {
	Tool, Args string
	MustFail   bool
}

// Probes show that the broker works, and that its guards stand.
var Probes = []Probe{
	{"git_status", `{}`, false},
	{"git_push", `{"branch":"--force"}`, true},
	{"git_add", `{"paths":["../x"]}`, true},
	{"git_fetch", `{"remote":"gitgrant-unknown-remote"}`, true},
}
