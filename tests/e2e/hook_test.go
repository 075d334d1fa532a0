package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

const commandRules = `rule own-pushes {
	command "git push origin agent/*"
	allow
}
rule no-publishing {
	command "npm publish*"
	deny
	message "Releases go through CI."
}
rule deploys {
	command "terraform apply*"
	approve release-approvers
}
`

// hook starts the hook on a harness's event.
func (w *world) hook(command string, args ...string) *running {
	event, err := json.Marshal(command)
	must(w.t, err)
	env := w.Agent.With(fmt.Sprintf(`EVENT={"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":%s}}`, event))
	return w.start(env, "sh", append([]string{"-c", `printf %s "$EVENT" | gitgrant hook "$@"`, "sh"}, args...)...)
}

// denial returns the reason that Claude Code would read, or "" where the hook decides nothing.
func denial(hook *running) string {
	hook.t.Helper()
	if hook.succeeds(); hook.output() == "" {
		return ""
	}
	answer := decode[struct {
		HookSpecificOutput struct{ PermissionDecision, PermissionDecisionReason string }
	}](hook.t, hook.output()).HookSpecificOutput
	equal(hook.t, "decision", answer.PermissionDecision, "deny")
	return answer.PermissionDecisionReason
}

func TestShellGate(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy += commandRules })
	secret := newSecret()
	equal(t, "an allowed command", denial(w.hook("echo "+secret+" && git -C x push origin agent/x")), "")
	record := w.records(api.EventDecision)[0]
	equal(t, "the record", fmt.Sprint(record.User, " ", record.Harness, " ", record.Text, record.Rules, record.Effect),
		"ada claude-code/unknown echo; git push origin agent/x[own-pushes]allow")
	contains(t, denial(w.hook("ls; env A=1 sh -c 'git -C x push'")), "no rule allows `git push`")
	contains(t, denial(w.hook("npm publish")), "Releases go through CI.")
	w.hook("npm publish", "codex").fails("Releases go through CI.")
	gemini := w.hook("npm publish", "gemini")
	gemini.succeeds()
	equal(t, "Gemini's decision", decode[struct{ Decision string }](t, gemini.output()).Decision, "deny")
	contains(t, w.run(w.Admin, "gitgrantctl", "simulate", "--command", "true && npm publish"), "effect: deny\nrole:   none\nrule:   no-publishing")

	// A hold that outlasts the hook is a denial, and the retry joins it.
	contains(t, denial(w.hook("terraform apply", "claude-code", "--timeout", "3s")), "gitgrant: ")
	held := w.hook("terraform apply", "--timeout", "2m")
	equal(t, "what the approver sees", w.request().Text, "terraform apply")
	w.approve()
	equal(t, "an approved command", denial(held), "")

	w.Gateway.Policy += "unmatched_commands deny"
	must(t, w.Gateway.Run("reload"))
	eventually(t, "the new default", func() bool { return strings.Contains(denial(w.hook("ls")), "no rule allows `ls`") })

	// It fails closed.
	w.run(w.Agent, "gitgrant", "install", "--hook", "claude-code")
	settings := decode[struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}](t, read(t, w.Path("home", ".claude", "settings.json")))
	installed := settings.Hooks["PreToolUse"][0].Hooks[0].Command
	w.fails(w.Base, "is not a harness's pre-tool event", "sh", "-c", installed)
	equal(t, "status without the program", w.run(w.Base, "sh", "-c", `sh -c "$0"; echo $?`, strings.Replace(installed, binDir, w.Dir, 1)), "2")
	must(t, syscall.Kill(w.Gateway.PID(), syscall.SIGSTOP))
	contains(t, denial(w.hook("git push origin agent/x", "claude-code", "--timeout", "1s")), "no answer in time")
	w.Gateway.Kill()
	contains(t, denial(w.hook("git push origin agent/x")), "cannot be reached")
}

// The gateway judges the effect, however the command is spelled.
func TestEverySpellingOfAPushMeetsTheSameRefusal(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	clone.git("switch", "-c", "release")
	clone.git("config", "push.default", "current")
	clone.git("config", "alias.ship", "push")
	clone.commit("ship.sh", "git push")
	for _, line := range []string{"cd / && git -C '" + clone.dir + "' push", "sh -c 'git push'", "git ship", "sh ship.sh"} {
		clone.start("sh", "-c", line).fails("no rule allows creating branch release")
	}
	equal(t, "refusals", len(w.records(api.EventRefusal)), 4)
}
