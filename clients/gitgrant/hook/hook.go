// Package hook is the shell gate's end in a harness. Harnesses let a command through when its hook is
// slow or fails, so every path here ends in an explicit answer, in time.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/clients/gitgrant/service"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/scan/shell"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// ExitBlock is the status that makes each harness block the command. A Go program that panics ends with it too.
const ExitBlock = 2

type event struct {
	Name  string `json:"hook_event_name"`
	Tool  string `json:"tool_name"`
	Turn  string `json:"turn_id"` // only Codex sends it
	Input struct {
		Command *string `json:"command"`
	} `json:"tool_input"`
}

func (e event) harness() string {
	switch {
	case e.Name == "BeforeTool":
		return "gemini"
	case e.Turn != "":
		return "codex"
	}
	return "claude-code"
}

// Run answers one event and returns the exit status. An allow prints no decision, so the harness still asks its own questions.
func Run(ctx context.Context, harness string, timeout time.Duration, in io.Reader, stdout, stderr io.Writer) int {
	type verdict struct {
		harness string // empty where the event cannot be read
		refusal error
	}
	verdicts := make(chan verdict, 1)
	go func() {
		var e event
		if err := json.NewDecoder(io.LimitReader(in, 16<<20)).Decode(&e); err != nil || e.Tool == "" {
			verdicts <- verdict{refusal: errors.New("the hook's input is not a harness's pre-tool event")}
			return
		}
		name := cmp.Or(harness, e.harness())
		verdicts <- verdict{name, judge(ctx, name, e, timeout)}
	}()
	v := verdict{harness: harness}
	select {
	case v = <-verdicts:
	case <-time.After(timeout):
		v.refusal = errors.New("the gateway gave no answer in time; run `gitgrant doctor`")
	case <-ctx.Done():
		v.refusal = errors.New("the hook was interrupted")
	}
	if v.refusal == nil {
		return 0
	}
	return deny(v.harness, "gitgrant: "+safetext.Line(v.refusal.Error()), stdout, stderr)
}

func judge(ctx context.Context, harness string, e event, timeout time.Duration) error {
	switch isShell := slices.Contains([]string{"Bash", "run_shell_command"}, e.Tool); {
	case !isShell:
		return nil
	case e.Input.Command == nil:
		return errors.New("the event names no command")
	case len(*e.Input.Command) > shell.MaxSize:
		return errors.New("the command is too long to judge; put it in a file")
	}
	if harness += "/unknown"; os.Getenv(local.EnvHarness) != "" {
		harness = ""
	}
	question := service.WithWait[api.Command]{Question: api.Command{Text: *e.Input.Command}, Wait: timeout * 9 / 10}
	_, err := service.GateCommand.Do(ctx, harness, question)
	return err
}

type preToolUse struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
}

type denial struct {
	Decision string     `json:"decision,omitempty"`
	Reason   string     `json:"reason,omitempty"`
	Output   preToolUse `json:"hookSpecificOutput,omitzero"`
}

func deny(harness, reason string, stdout, stderr io.Writer) int {
	answer := denial{Output: preToolUse{"PreToolUse", "deny", reason}}
	if harness == "gemini" {
		answer = denial{Decision: "deny", Reason: reason}
	}
	if json.NewEncoder(stdout).Encode(answer) == nil && (harness == "claude-code" || harness == "gemini") {
		return 0
	}
	fmt.Fprintln(stderr, reason)
	return ExitBlock
}
