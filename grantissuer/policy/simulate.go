package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Simulate turns a scenario into an action and decides that. It applies no rule of its own.
func (p *Policy) Simulate(scenario api.Scenario) (api.Simulation, error) {
	user := Fold(scenario.User)
	if len(scenario.Groups) > 0 && ValidUser(user) {
		p = p.WithPeople(api.Person{Name: user, Groups: scenario.Groups})
	}
	who, err := p.userAtRepoOf(scenario)
	if err != nil {
		return api.Simulation{}, err
	}
	action, err := actionOf(scenario, who)
	if err != nil {
		return api.Simulation{}, err
	}
	j := p.decideInSteps(who, action)
	whole := j.Decision
	if j.byRef {
		whole = j.Refs[0].Decision
	}
	record := j.Record()
	if record.Event == api.EventDecision && j.Op == grant.Fetch {
		record.Event = api.EventGrant
	}
	simulation := redact.Strings(api.Simulation{
		Effect: whole.Effect, Role: j.Role, Rules: whole.Rules, Needs: termsOf(whole).Needs.String(),
		Reason: whole.Reason, Record: record,
	})
	simulation.Record.Text = record.Text // which is masked already, in the way that suits it
	return simulation, nil
}

// decideInSteps names a push before it shows the content, as git does, since the first step may refuse it.
func (p *Policy) decideInSteps(s UserAtRepo, action Action) Judgement {
	push, isPush := action.(Push)
	if !isPush {
		return p.Decide(s, action)
	}
	ref := push.Facts.Refs[0]
	named := p.Decide(s, OpenPush{Updates: []gitwire.Update{someUpdate(ref)}})
	if !named.Refused() {
		return p.Decide(s, push)
	}
	named.Refs[0].Update = ref.Update
	return named
}

// someUpdate makes up object ids that fit the ref's change.
func someUpdate(ref review.RefFacts) gitwire.Update {
	update := gitwire.Update{Ref: ref.Ref, Old: "1", New: "2"}
	switch ref.Change {
	case review.Create:
		update.Old = gitwire.SHA1.Zero()
	case review.Delete:
		update.New = gitwire.SHA1.Zero()
	}
	return update
}

func (p *Policy) userAtRepoOf(scenario api.Scenario) (UserAtRepo, error) {
	s := UserAtRepo{User: Fold(scenario.User)}
	isCommand := scenario.Op == api.OpCommand
	if anybody := isCommand && s.User == ""; !anybody && !p.HasUser(s.User) {
		return s, fmt.Errorf("the policy has no user %q", scenario.User)
	}
	if isCommand {
		return s, nil
	}
	name, err := reponame.Parse(string(scenario.Repo))
	if err != nil {
		return s, err
	}
	s.Repo = review.Repo{Name: name, Properties: scenario.Properties, Workflows: scenario.Workflows}
	s.Upstream = cmp.Or(scenario.Upstream, p.upstreams[0])
	if scenario.Upstream == "" && len(p.upstreams) > 1 || !slices.Contains(p.upstreams, s.Upstream) {
		return s, fmt.Errorf("name the upstream, as one of %q", p.upstreams)
	}
	return s, nil
}

func actionOf(scenario api.Scenario, s UserAtRepo) (Action, error) {
	switch scenario.Op {
	case grant.Fetch:
		return Fetch{}, nil
	case api.OpCommand:
		return Command{scenario.Command}, nil
	case grant.Push:
		facts, err := factsOf(scenario)
		return Push{Facts: facts}, err
	case api.OpTool:
		return toolOf(scenario, s)
	}
	return nil, fmt.Errorf("the operation is fetch, push, tool or command, not %q", scenario.Op)
}

func toolOf(scenario api.Scenario, s UserAtRepo) (_ Action, err error) {
	call := Tool{Tool: scenario.Tool, Args: forge.Args{Repo: s.Repo.Name}}
	switch call.Tool.Spec().Tool {
	case "":
		err = fmt.Errorf("there is no tool %q", scenario.Tool)
	case forge.PRMerge:
		call.Merge, err = factsOf(scenario)
	}
	return call, err
}

// factsOf returns the facts of a push or a merge of one commit.
func factsOf(scenario api.Scenario) (*review.Facts, error) {
	ref := review.RefFacts{Update: gitwire.Update{Ref: scenario.Ref}, Change: cmp.Or(scenario.Change, review.Update)}
	ref.ByMerge = scenario.Tool == forge.PRMerge
	if !ref.Ref.Valid() {
		return nil, fmt.Errorf("%q is not a ref name: name the branch that is pushed or merged into", ref.Ref)
	}
	if !slices.Contains(review.Changes, ref.Change) {
		return nil, fmt.Errorf("unknown change %q: use create, update, force or delete", ref.Change)
	}
	if ref.Ref.IsTag() && ref.Change == review.Update {
		ref.Change = review.Force
	}
	if ref.Change == review.Delete {
		return &review.Facts{Refs: []review.RefFacts{ref}}, nil
	}
	commit := review.Commit{ID: gitwire.SHA1.Zero(), Email: scenario.Author, Message: scenario.Message, New: true}
	paths := scenario.Paths
	if len(paths) == 0 && (scenario.Size > 0 || scenario.Secret != "") {
		paths = []string{"file"}
	}
	for _, path := range paths {
		path = strings.TrimPrefix(strings.TrimPrefix(path, "./"), "/")
		commit.Files = append(commit.Files, review.File{Path: path, Size: scenario.Size})
		if scenario.Secret != "" {
			commit.Findings = append(commit.Findings, review.Finding{Detector: scenario.Secret, Object: commit.ID, Path: path, Line: 1, Fingerprint: "none"})
		}
	}
	ref.Commits = []int{0}
	return &review.Facts{Refs: []review.RefFacts{ref}, Commits: []review.Commit{commit}}, nil
}
