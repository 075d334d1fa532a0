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

// Simulate runs a scenario through the code that decides real requests.
func (p *Policy) Simulate(scenario api.Scenario) (api.Simulation, error) {
	s := Subject{User: Fold(scenario.User), Upstream: cmp.Or(scenario.Upstream, p.upstreams[0])}
	if len(scenario.Groups) > 0 && ValidUser(s.User) {
		p = p.WithPeople(api.Person{Name: s.User, Groups: scenario.Groups})
	}
	if !p.HasUser(s.User) && (s.User != "" || scenario.Op != api.OpCommand) { // a command may be anybody's
		return api.Simulation{}, fmt.Errorf("the policy has no user %q", scenario.User)
	}
	record := api.Entry{Event: api.EventDecision, User: s.User, Op: scenario.Op}
	var d Decision
	var recorded string
	var err error
	if scenario.Op == api.OpCommand {
		command := p.DecideCommand(s.User, scenario.Command)
		d, record.Ruling, recorded = command.Decision, command.Ruling, command.Recorded
	} else {
		d, err = p.simulateAtRepo(scenario, s, &record)
	}
	if err != nil {
		return api.Simulation{}, err
	}
	if d.Effect == api.Deny {
		record.Event = api.EventRefusal
	} else if d.Held() {
		record.Event = api.EventHold
	}
	simulation := redact.Strings(api.Simulation{
		Effect: d.Effect, Role: record.Role, Rules: d.Rules, Needs: TermsOf(d).Needs.String(), Reason: d.Reason,
		Record: record,
	})
	simulation.Record.Text = recorded
	return simulation, nil
}

func (p *Policy) simulateAtRepo(scenario api.Scenario, s Subject, record *api.Entry) (d Decision, _ error) {
	name, err := reponame.Parse(string(scenario.Repo))
	switch {
	case err != nil:
		return d, err
	case scenario.Upstream == "" && len(p.upstreams) > 1, !slices.Contains(p.upstreams, s.Upstream):
		return d, fmt.Errorf("name the upstream, as one of %q", p.upstreams)
	case scenario.Op == api.OpTool && scenario.Tool.Spec().Tool == "":
		return d, fmt.Errorf("there is no tool %q", scenario.Tool)
	case scenario.Op != grant.Fetch && scenario.Op != grant.Push && scenario.Op != api.OpTool:
		return d, fmt.Errorf("the operation is fetch, push, tool or command, not %q", scenario.Op)
	}
	s.Repo = review.Repo{Name: name, Properties: scenario.Properties, Workflows: scenario.Workflows}
	record.Upstream, record.Repo, record.Role = s.Upstream, name, p.Role(s, scenario.Op)
	switch {
	case scenario.Op == api.OpTool:
		record.Tool = scenario.Tool
		record.Role, d = p.DecideTool(s, scenario.Tool)
	case record.Role == "":
		d.deny(nil, p.NoRole(s, scenario.Op))
	case scenario.Op == grant.Fetch:
		record.Event, d = api.EventGrant, p.DecideFetch(s)
	}
	record.Ruling = d.Ruling
	if d.Effect == api.Deny || scenario.Op != grant.Push && scenario.Tool != forge.PRMerge {
		return d, nil
	}
	facts, err := imagine(scenario)
	if err != nil {
		return d, err
	}
	ref := facts.Refs[0]
	push := p.ForPush(s).Decide(facts, ref)
	if !ref.Ref.IsBranchOrTag() {
		push = Decision{Ruling: api.Ruling{Effect: api.Deny, Reason: review.RefuseNamespace}}
	}
	record.Updates = []api.UpdateEntry{{Update: ref.Update, Change: ref.Change, Ruling: push.Ruling}}
	d.Join(push)
	return d, nil
}

// imagine returns the facts of a push of one commit.
func imagine(scenario api.Scenario) (*review.Facts, error) {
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
