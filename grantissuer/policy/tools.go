package policy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

func toolsNamed(words []string) (tools []forge.Tool, _ *ConfigError) {
	for _, word := range words {
		named := forge.Named(word)
		if named == nil {
			return nil, fault(word, "unknown tool %q: use read, write, or one of %s", word, append(forge.Named("read"), forge.Named("write")...))
		}
		tools = append(tools, named...)
	}
	return tools, nil
}

// ToolsOf returns the tools that the user's roles bind to any repository.
func (p *Policy) ToolsOf(user string) []forge.Tool {
	tools := []forge.Tool{}
	for _, spec := range forge.Specs {
		if slices.ContainsFunc(p.users[user], func(r *role) bool { _, bound := r.covers[grant.Op(spec.Tool)]; return bound }) {
			tools = append(tools, spec.Tool)
		}
	}
	return tools
}

// alsoNeeds names the role that a tool needs besides its own.
var alsoNeeds = map[forge.Tool]grant.Op{forge.GitFetch: grant.Fetch, forge.GitPush: grant.Push, forge.PRMerge: grant.Push}

// decideTool returns the role that covers a call, and what the rules say. Without a matching rule it is
// allowed. A tool that shows code meets the rules on fetches too, which it would otherwise go around.
func (p *Policy) decideTool(s UserAtRepo, tool forge.Tool) (role string, d Decision) {
	d.Effect = api.Allow
	if role = p.Role(s, grant.Op(tool)); role == "" {
		d.deny(nil, p.NoRole(s, grant.Op(tool)))
		return "", d
	}
	if op := alsoNeeds[tool]; op != "" && p.Role(s, op) == "" {
		d.deny(nil, p.NoRole(s, op))
	} else if tool.Spec().ShowsCode {
		d = p.decideFetch(s)
	}
	rules := matching(p.applying(p.rules[api.OpTool], s), ofCall, &attempt{user: s.User, tool: tool})
	p.firstMatch(&d, rules, s.User, fmt.Sprintf("%s on %s", tool, s.Repo.Name))
	return role, d
}

// describeArgs also reports whether the arguments hold a secret. Where they cannot be scanned, they are taken to.
func describeArgs(args forge.Args) (text Text, holdsSecret bool) {
	masked := args
	err := secrets.Mask(context.Background(), &masked.Title, &masked.Body, &masked.Query, &masked.Path, &masked.Head)
	shown := readableJSON(redact.Strings(masked))
	return Text{readableJSON(args), shown, shown}, err != nil || masked != args
}

// readableJSON is for people, so it leaves < and > as they are.
func readableJSON(args forge.Args) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	args.Repo = ""
	_ = encoder.Encode(args) // strings and numbers cannot fail
	return strings.TrimSuffix(strings.TrimSpace(text.String()), "{}")
}
