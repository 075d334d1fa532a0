package policy

import (
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// PushPolicy is the part of a Policy that applies to one user at one repository.
type PushPolicy struct {
	policy         *Policy
	who            UserAtRepo
	rules, secrets []*rule
}

// ForPush narrows the policy, once for all the refs of a push.
func (p *Policy) ForPush(s UserAtRepo) PushPolicy {
	return PushPolicy{p, s, p.applying(p.rules[grant.Push], s), p.applying(p.secretRules, s)}
}

// Screen judges an update before its pack is known. It denies only what no content could
// make acceptable; otherwise the effect is empty and Rules names those that may decide.
func (p PushPolicy) Screen(u gitwire.Update) Decision {
	var refusals []Decision
	var possible []string
	for _, change := range review.PossibleChanges(u) {
		j := p.judge(u.Ref, change)
		for _, r := range j.rules {
			if effect, _ := j.effect(r); effect != api.Deny && !r.ReportOnly && !slices.Contains(possible, r.Name) {
				possible = append(possible, r.Name)
			}
		}
		j.decideFile(j.byCommit(nil), review.File{}, false)
		refusals = append(refusals, j.Decision)
	}
	if len(possible) > 0 {
		return Decision{Ruling: api.Ruling{Rules: possible}}
	}
	return refusals[0]
}

// Decide judges an inspected update. First match runs for each file of each commit.
func (p PushPolicy) Decide(facts *review.Facts, ref review.RefFacts) Decision {
	j := p.judge(ref.Ref, ref.Change)
	// Commits that match the same rules are alike here, so few pairs remain where
	// a file belongs to no commit, or a commit has no file.
	var all, fileless [][]*rule
	addOnce := func(sets [][]*rule, set []*rule) [][]*rule {
		if slices.ContainsFunc(sets, func(other []*rule) bool { return slices.Equal(other, set) }) {
			return sets
		}
		return append(sets, set)
	}
	var files []review.File
	listed := map[review.File]bool{}
	for _, i := range ref.Commits {
		commit := &facts.Commits[i]
		rules := j.byCommit(commit)
		if all = addOnce(all, rules); len(commit.Files) == 0 {
			fileless = addOnce(fileless, rules)
		}
		for _, file := range commit.Files {
			j.decideFile(rules, file, commit.New)
			if !listed[file] {
				listed[file] = true
				files = append(files, file)
			}
		}
		j.decideFindings(p.secrets, commit, commit.Findings)
	}
	j.decideFindings(p.secrets, nil, ref.Findings)
	if len(all) == 0 {
		all = [][]*rule{j.byCommit(nil)}
		fileless = all
	}
	for _, file := range ref.Files {
		if !listed[file] {
			files = append(files, file)
			for _, rules := range all {
				j.decideFile(rules, file, false)
			}
		}
	}
	if len(files) == 0 {
		files = []review.File{{}}
	}
	for _, rules := range fileless {
		for _, file := range files {
			j.decideFile(rules, file, false)
		}
	}
	j.checkWorkflows(p.who.Repo.Workflows, ref.ByMerge)
	return j.Decision
}

// judge gathers the decision on one update.
type judge struct {
	Decision
	policy *Policy
	attempt
	rules []*rule // those that match the ref, up to refRule
	// refRule is the first rule that matches the ref whatever its content, or nil.
	refRule *rule
	passed  workflowChanges
	// mayRead reports whether the user may learn the names of the repository's files.
	mayRead func() bool
}

func (p PushPolicy) judge(ref gitwire.RefName, change review.Change) *judge {
	j := &judge{policy: p.policy, attempt: *p.policy.attemptBy(p.who)}
	j.ref, j.change = ref, change
	j.mayRead = func() bool { return p.policy.MayRead(p.who) }
	for _, r := range p.rules {
		if !r.matches(ofRef, &j.attempt) {
			continue
		}
		j.rules = append(j.rules, r)
		if !r.ReportOnly && !r.readsContent() {
			j.refRule = r
			break
		}
	}
	return j
}

func (j *judge) byCommit(c *review.Commit) []*rule {
	j.commit = c
	return matching(j.rules, ofCommit, &j.attempt)
}

// effect is what a matching rule does to the update. A hold on content that says nothing of force or tags
// leaves those to the ref's own rule, so that what the ref's rule allows can be approved.
func (j *judge) effect(r *rule) (effect api.Effect, next string) {
	effect, next = j.namedEffect(r)
	holds := r.Effect == api.Hold || r.Effect == api.Ticket
	if effect != api.Deny || !holds || j.refRule == nil {
		return effect, next
	}
	if ofRef, _ := j.namedEffect(j.refRule); ofRef != api.Deny {
		return r.Effect, ""
	}
	return effect, next
}

// namedEffect applies the limits of a rule taken alone: force, delete and tags pass only where it names them.
func (j *judge) namedEffect(r *rule) (effect api.Effect, next string) {
	switch {
	case r.Effect == api.Deny:
		return api.Deny, "change the push, or ask an admin"
	case j.ref.IsTag() && len(r.tags) == 0:
		return api.Deny, "ask an admin for a rule that names tags"
	case len(r.Changes) == 0 && j.change == review.Force && !j.ref.IsTag():
		return api.Deny, "fetch, then push commits on top of the current tip"
	case len(r.Changes) == 0 && (j.change == review.Force || j.change == review.Delete):
		return api.Deny, "ask an admin for a rule that names " + string(j.change)
	}
	return r.Effect, ""
}

// decideFile runs first match for one changed path. isNew says that a commit new to the repository changes it.
func (j *judge) decideFile(rules []*rule, file review.File, isNew bool) {
	j.file = file
	for _, r := range rules {
		if !r.matches(ofFile, &j.attempt) {
			continue
		}
		effect, next := j.effect(r)
		switch {
		case r.ReportOnly:
			j.report(r, effect)
			continue
		case effect != api.Deny:
			j.passFile(r, file, isNew)
		case j.Effect != api.Deny:
			j.deny(r, r.refusal("does not allow "+j.describe(j.shown(file, isNew), r), next))
		}
		return
	}
	if j.Effect != api.Deny {
		action := j.describe(j.shown(file, isNew), j.rules...)
		j.deny(nil, fmt.Sprintf("no rule allows %s; push to a ref that a rule covers, or ask an admin", action))
	}
}

func (j *judge) passFile(r *rule, file review.File, isNew bool) {
	j.policy.pass(&j.Decision, r, j.user)
	if alone, _ := j.namedEffect(r); alone == api.Deny {
		j.policy.pass(&j.Decision, j.refRule, j.user) // which may be a hold too
	}
	j.workflows = j.workflows || r.Workflows
	j.passed.note(r, file, isNew)
}

// shown returns the file as a refusal may name it. A user who may not read the repository hears only of what they sent.
func (j *judge) shown(file review.File, isNew bool) review.File {
	if sent := isNew && file.Size > 0; sent || j.mayRead() {
		return file
	}
	return review.File{}
}

// describe names the update, and the file where the rules looked at it.
func (j *judge) describe(file review.File, rules ...*rule) string {
	action := map[review.Change]string{
		review.Create: "creating", review.Update: "pushing to", review.Force: "a force push to", review.Delete: "deleting",
	}[j.change]
	kind := "branch"
	if j.ref.IsTag() {
		kind = "tag"
	}
	text := action + " " + kind + " " + j.ref.Short()
	switch path := safetext.Cut(file.Path, 300); {
	case path != "" && slices.ContainsFunc(rules, func(r *rule) bool { return r.LargerThan > 0 && file.Size > r.LargerThan }):
		return fmt.Sprintf("%s with %s of %d bytes", text, path, file.Size)
	case path != "" && slices.ContainsFunc(rules, func(r *rule) bool { return len(r.paths) > 0 }):
		return text + " with a change to " + path
	case slices.ContainsFunc(rules, func(r *rule) bool { return r.reads(ofCommit) }):
		return text + " with this commit author or message"
	}
	return text
}
