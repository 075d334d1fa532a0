package policy

import (
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Exemption says which of the pushed refs are the user's own branches, and which of the upstream's are guarded.
func (p PushPolicy) Exemption(refs []review.RefFacts, branches []gitwire.RefName) (e review.Exemption) {
	e.SecretsMayMove = len(p.policy.confining(p.who.Repo.Name.Key())) == 0
	for _, ref := range refs {
		if p.owns(ref.Ref, ref.Change) {
			e.Own = append(e.Own, ref.Ref)
		}
	}
	if e.Own == nil {
		return e
	}
	rules := p.anyonesRules()
	for _, branch := range branches {
		if branch.IsBranch() && p.guarded(branch, rules) {
			e.Guarded = append(e.Guarded, branch)
		}
	}
	return e
}

// Gives reports whether the policy gives all the exemption that went into the facts. After a reload it may not.
func (p PushPolicy) Gives(facts *review.Facts) bool {
	used := facts.Exemption
	if len(used.Own) == 0 && !used.SecretsMayMove {
		return true
	}
	own := map[gitwire.RefName]bool{}
	for _, ref := range used.Own {
		own[ref] = true
	}
	refs := slices.DeleteFunc(slices.Clone(facts.Refs), func(ref review.RefFacts) bool { return !own[ref.Ref] })
	given := p.Exemption(refs, used.Guarded)
	return len(given.Own) == len(refs) && len(given.Guarded) == len(used.Guarded) &&
		(given.SecretsMayMove || !used.SecretsMayMove)
}

// couldGiveBranches reports whether the rule allows pushes to some branch whatever they hold.
func (r *rule) couldGiveBranches() bool {
	onBranches := len(r.Branches) > 0 || len(r.Tags) == 0
	return r.On == grant.Push && r.Effect == api.Allow && onBranches && !r.readsContent() && len(r.Secrets) == 0
}

func (p PushPolicy) owns(ref gitwire.RefName, change review.Change) bool {
	// A branch stays its user's own where only rewriting it takes an approval.
	if change == review.Force && p.owns(ref, review.Update) {
		return true
	}
	r := p.judge(ref, change).refRule
	if !ref.IsBranch() || r == nil || !r.couldGiveBranches() {
		return false
	}
	return r.Own || slices.ContainsFunc(r.branches, func(branches pattern) bool {
		return branches.perUser && branches.match(ref.Short(), p.who.User)
	})
}

// anyonesRules returns the rules in force that apply to any user's pushes to the repository.
func (p PushPolicy) anyonesRules() []*rule {
	return slices.DeleteFunc(slices.Clone(p.policy.rules[grant.Push]), func(r *rule) bool {
		return r.ReportOnly || len(r.repos) > 0 && !r.repos.matchAnyone(p.who.Repo.Name.Key())
	})
}

// guarded reports whether no rule lets any agent change the branch freely. In doubt it says no.
func (p PushPolicy) guarded(branch gitwire.RefName, rules []*rule) bool {
	gaining := []review.Change{review.Create, review.Update, review.Force}
	return !slices.ContainsFunc(gaining, func(change review.Change) bool {
		return p.freely(branch.Short(), change, rules)
	})
}

// freely reports whether some agent may make the change to the branch with nobody's approval. A rule that allows
// only some paths counts where it could pass what would be stopped on the user's own branch.
func (p PushPolicy) freely(branch string, change review.Change, rules []*rule) bool {
	var met []*rule // the rules on content that every such push has met so far
	for _, r := range rules {
		if len(r.Changes) > 0 && !slices.Contains(r.Changes, change) {
			continue
		}
		anyRef := !r.namesRefs()
		if r.Effect == api.Allow {
			matches := anyRef || r.branches.matchAnyone(branch)
			if matches && (len(r.paths) == 0 || p.stopsAnyOf(r.paths, met)) {
				return true
			}
			continue
		}
		if matches := anyRef || r.branches.matchEveryone(branch); !matches || !p.bindsEveryone(r) {
			continue
		}
		if !r.readsContent() {
			return false
		}
		met = append(met, r)
	}
	return false
}

func (p PushPolicy) bindsEveryone(r *rule) bool {
	return !r.reads(ofCaller) && (len(r.repos) == 0 || r.repos.matchEveryone(p.who.Repo.Name.Key()))
}

// stopsAnyOf reports whether one of the user's rules on content, other than those met, could stop one of the paths.
func (p PushPolicy) stopsAnyOf(paths patterns, met []*rule) bool {
	return slices.ContainsFunc(p.rules, func(r *rule) bool {
		if r.Effect == api.Allow || r.ReportOnly || !r.readsContent() || slices.Contains(met, r) {
			return false
		}
		return len(r.paths) == 0 || r.paths.mayOverlap(paths)
	})
}
