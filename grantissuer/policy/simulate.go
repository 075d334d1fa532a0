package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/reponame"
	"github.com/gitgrant/gitgrant/internal/review"
)

// Simulate runs a scenario through the code that decides real requests.
func (p *Policy) Simulate(scenario api.Scenario) (api.Simulation, error) {
	name, err := reponame.Parse(string(scenario.Repo))
	if err != nil {
		return api.Simulation{}, err
	}
	s := Subject{Fold(scenario.User), cmp.Or(scenario.Upstream, p.upstreams[0]), review.Repo{Name: name, Properties: scenario.Properties}}
	switch {
	case !p.HasUser(s.User):
		return api.Simulation{}, fmt.Errorf("the policy has no user %q", scenario.User)
	case scenario.Upstream == "" && len(p.upstreams) > 1, !slices.Contains(p.upstreams, s.Upstream):
		return api.Simulation{}, fmt.Errorf("name the upstream, as one of %q", p.upstreams)
	case scenario.Op != grant.Fetch && scenario.Op != grant.Push:
		return api.Simulation{}, fmt.Errorf("the operation is fetch or push, not %q", scenario.Op)
	}
	record := api.Entry{User: s.User, Upstream: s.Upstream, Repo: name, Op: scenario.Op, Role: p.Role(s, scenario.Op)}
	var d Decision
	switch {
	case record.Role == "":
		d.deny(nil, p.NoRole(s, scenario.Op))
		record.Ruling = d.Ruling
	case scenario.Op == grant.Fetch:
		d = p.DecideFetch(s)
		record.Event, record.Ruling = api.EventGrant, d.Ruling
	default:
		facts, err := imagine(scenario)
		if err != nil {
			return api.Simulation{}, err
		}
		ref := facts.Refs[0]
		if d = p.ForPush(s).Decide(facts, ref); !ref.Ref.IsBranchOrTag() {
			d = Decision{Ruling: api.Ruling{Effect: api.Deny, Reason: review.RefuseNamespace}}
		}
		record.Event, record.Updates = api.EventDecision, []api.UpdateEntry{{Update: ref.Update, Change: ref.Change, Ruling: d.Ruling}}
	}
	if d.Effect == api.Deny {
		record.Event = api.EventRefusal
	} else if d.Held() {
		record.Event = api.EventHold
	}
	return api.Simulation{Effect: d.Effect, Role: record.Role, Rules: d.Rules, Needs: TermsOf(d).Needs.String(), Reason: d.Reason, Record: record}, nil
}

// imagine returns the facts of a push of one commit.
func imagine(scenario api.Scenario) (*review.Facts, error) {
	ref := review.RefFacts{Update: gitwire.Update{Ref: scenario.Ref}, Change: cmp.Or(scenario.Change, review.Update)}
	if !ref.Ref.Valid() {
		return nil, fmt.Errorf("%q is not a ref name", ref.Ref)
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
		commit.Files = append(commit.Files, review.File{Path: path, Size: scenario.Size})
		if scenario.Secret != "" {
			commit.Findings = append(commit.Findings, review.Finding{Detector: scenario.Secret, Object: commit.ID, Path: path, Line: 1, Fingerprint: "none"})
		}
	}
	ref.Commits = []int{0}
	return &review.Facts{Refs: []review.RefFacts{ref}, Commits: []review.Commit{commit}}, nil
}
