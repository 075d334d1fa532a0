package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestRefusalNamesTheRuleThatExemptsTheValue(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	clone.commit("fixture.txt", newSecret())
	push := clone.background("push", "origin", "HEAD:refs/heads/agent/x")
	push.fails("rewrite that commit without it")
	var lines []string
	for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(push.output(), -1) {
		lines = append(lines, quoted[1])
	}
	w.publish("rule fixture {\n" + strings.Join(lines, "\n") + "\n}\n")
	clone.git("push", "origin", "HEAD:refs/heads/agent/x")
	clone.commit("other.txt", newSecret())
	clone.fails("secret found", "push", "origin", "HEAD:agent/x")
}

func TestTextForTheAPIGetsNoExemption(t *testing.T) {
	w := newWorld(t, nil)
	clone, secret := w.clone(payAPI), newSecret()
	clone.commit("fixture.txt", secret)
	w.at(w.Direct, clone.dir).git("push", "origin", "main")
	tools := w.mcp(w.Agent, "gitgrant", "mcp")
	tools.refused("issue_create", inPayAPI+`,"title":"A key","body":"`+secret+`"`, "secret found")
}
