package api

import (
	"encoding/json"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// What rules decide besides fetches and pushes. No grant is issued for these.
const (
	OpTool    grant.Op = "tool"
	OpCommand grant.Op = "command"
)

// Calls that a machine makes for an agent, in its session.
var (
	ListTools   = jsonhttp.Route[jsonhttp.None, []forge.Tool]{Path: prefix + "tools"}
	CallTool    = jsonhttp.Route[ToolCall, Answer]{Path: prefix + "tools/call", MaxBody: 1 << 20}
	GateCommand = jsonhttp.Route[Command, Answer]{Path: prefix + "command", MaxBody: 1 << 20}
)

// Asker says who asks, and which request they have waited for.
type Asker struct {
	Harness string `json:"harness,omitempty"`
	Waited  string `json:"waited,omitempty"`
}

// ToolCall is one call of a tool.
type ToolCall struct {
	Asker
	Tool forge.Tool `json:"tool"`
	Args forge.Args `json:"args"`
}

// Command is a shell command that an agent is about to run.
type Command struct {
	Asker
	Text string `json:"text"`
}

// Answer is a hold to wait for, or else leave to go on, with a tool's result. A refusal is an error.
type Answer struct {
	Hold   *review.Hold    `json:"hold,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}
