package policy

import (
	"fmt"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Action is something that an agent asks to do. A new kind is a type here, and an entry in subjects if rules
// are to name it. Holds, approvals and records then work for it, since the gate knows only this interface.
type Action interface {
	judge(*Policy, UserAtRepo) Judgement
}

// subjects are what a rule can be on.
var subjects = []grant.Op{grant.Push, grant.Fetch, api.OpTool, api.OpCommand}

// Decide applies roles and rules to an action. The gate and the simulator both get their answer here.
func (p *Policy) Decide(s UserAtRepo, action Action) Judgement {
	j := action.judge(p, s)
	j.For = s
	return j
}

// Fetch reads a repository. Without a matching rule it is allowed.
type Fetch struct{}

func (Fetch) judge(p *Policy, s UserAtRepo) Judgement {
	j := Judgement{Op: grant.Fetch}
	if j.needRole(p, s, grant.Fetch) {
		j.Decision = p.decideFetch(s)
	}
	return j
}

// OpenPush starts a push, and with updates names them before their content is known.
// It refuses what no content could make acceptable, and leaves the rest undecided.
type OpenPush struct {
	Updates                    []gitwire.Update
	Atomic, HasOptions, Signed bool
}

func (a OpenPush) judge(p *Policy, s UserAtRepo) Judgement {
	j := Judgement{Op: grant.Push, byRef: len(a.Updates) > 0, atomic: a.Atomic}
	for _, u := range a.Updates {
		j.Refs = append(j.Refs, RefDecision{Update: u})
	}
	if !j.needRole(p, s, grant.Push) {
		return j
	}
	rules, always := p.ForPush(s), review.AlwaysRefused(a.Updates, a.HasOptions, a.Signed)
	for n, u := range a.Updates {
		if always[u.Ref] == "" {
			j.Refs[n].Decision = rules.Screen(u)
		}
	}
	j.RefuseRefs(always)
	return j
}

// Push is a push that has been inspected.
type Push struct {
	Facts  *review.Facts
	Atomic bool
}

func (a Push) judge(p *Policy, s UserAtRepo) Judgement {
	supplied := a.Facts.SupplyText()
	j := Judgement{Op: grant.Push, byRef: true, atomic: a.Atomic, Text: Text{supplied, supplied, supplied}}
	j.listRefs(a.Facts)
	if j.needRole(p, s, grant.Push) {
		j.decideRefs(p.ForPush(s), a.Facts)
	}
	return j
}

// Tool is a call of a tool. Without a matching rule it is allowed.
type Tool struct {
	Tool forge.Tool
	Args forge.Args
	// Among holds the upstream's repositories, for a listing or search that names none.
	Among []review.Repo
	// Merge holds what a merge would bring to its base, once that is known. It meets the rules on pushes.
	Merge *review.Facts
}

func (a Tool) judge(p *Policy, s UserAtRepo) Judgement {
	j := Judgement{Op: api.OpTool, Tool: a.Tool, Repos: []review.Repo{s.Repo}}
	text, holdsSecret := describeArgs(a.Args)
	j.Text = text
	switch {
	case holdsSecret && a.Tool.Spec().Writes:
		j.Refuse(fmt.Sprintf("secret found in the arguments of %s; remove it and call again", a.Tool))
	case a.Args.Repo == "":
		a.cover(p, s, &j)
	default:
		j.Role, j.Decision = p.decideTool(s, a.Tool)
	}
	if a.Merge != nil && j.Effect != api.Deny {
		j.listRefs(a.Merge)
		j.decideRefs(p.ForPush(s), a.Merge)
		j.join(j.Refs[0].Decision)
	}
	return j
}

// cover finds what a listing or search may show: the repositories where it is allowed or, with none such, held.
func (a Tool) cover(p *Policy, s UserAtRepo, j *Judgement) {
	var held []review.Repo
	var holds Decision
	j.Repos = nil
	j.Refuse(fmt.Sprintf("no role of %s covers %s on any such repository; ask an admin", s.User, a.Tool))
	for _, repo := range a.Among {
		if a.Args.Owner != "" && !strings.EqualFold(a.Args.Owner, repo.Name.Owner()) {
			continue
		}
		role, d := p.decideTool(UserAtRepo{User: s.User, Upstream: s.Upstream, Repo: repo}, a.Tool)
		switch {
		case d.Effect == api.Allow:
			j.Repos = append(j.Repos, repo)
			j.Role, j.Decision = role, d
		case d.Held():
			held = append(held, repo)
			holds.join(d)
		case role != "" && j.Repos == nil:
			j.Decision = d
		}
	}
	if j.Repos == nil && held != nil {
		j.Repos, j.Decision = held, holds
	}
}

// Command is a line of shell that an agent is about to run.
type Command struct{ Line string }

func (a Command) judge(p *Policy, s UserAtRepo) Judgement {
	j := Judgement{Op: api.OpCommand}
	j.Decision, j.Text = p.decideCommand(s.User, a.Line)
	if s.User != "" && !p.HasUser(s.User) { // the simulator may ask for anybody
		j.Decision = Decision{}
		j.Refuse(fmt.Sprintf("the policy no longer has the user %s; ask an admin", s.User))
	}
	return j
}
