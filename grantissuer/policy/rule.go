package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

const (
	defaultHoldTimeout   = 5 * time.Minute
	defaultTicketTimeout = 24 * time.Hour
	defaultValidFor      = time.Hour
)

// rule is a checked Rule with its defaults filled in.
type rule struct {
	Rule
	globs
	tests [stages][]test
}

func (p *Policy) addRule(config Rule) *ConfigError {
	r := &rule{Rule: config}
	r.Name, r.On = Fold(r.Name), config.Subject()
	if err := r.checkSubject(); err != nil {
		return err
	}
	if err := p.compileConditions(r); err != nil {
		return err
	}
	if err := p.compileEffect(r); err != nil {
		return err
	}
	if r.Own && !r.couldGiveBranches() {
		return fault("own", "own belongs to a rule that allows pushes to branches whatever they hold: "+
			"remove it, or the rule's conditions on content")
	}
	list := p.rules[r.On]
	if len(r.Secrets) > 0 {
		list = p.secretRules
	}
	for _, earlier := range list {
		if earlier.hides(r) {
			return fault("", "it can never match, since the earlier rule %s matches all that it does: move it above %[1]s, or narrow %[1]s", earlier.Name)
		}
	}
	if len(r.Secrets) > 0 {
		p.secretRules = append(list, r)
	} else {
		p.rules[r.On] = append(list, r)
	}
	return nil
}

// Subject returns what the rule decides.
func (r Rule) Subject() grant.Op {
	if r.On != "" {
		return r.On
	}
	for _, kind := range slices.Backward(conditionKinds) {
		if len(kind.on) == 1 && len(kind.values(r)) > 0 {
			return kind.on[0]
		}
	}
	return grant.Push
}

func (r *rule) checkSubject() *ConfigError {
	if !slices.Contains(subjects, r.On) {
		known := english.OxfordWordSeries(asStrings(subjects), "or")
		return fault(string(r.On), "a rule is on %s, not on %q", known, r.On)
	}
	var taken []string
	misplaced := ""
	if r.Workflows && r.On != grant.Push {
		misplaced = "workflows"
	}
	for _, kind := range conditionKinds {
		if kind.on == nil || slices.Contains(kind.on, r.On) {
			taken = append(taken, kind.name)
		} else if len(kind.values(r.Rule)) > 0 {
			misplaced = kind.name
		}
	}
	if misplaced == "" {
		return nil
	}
	return fault(misplaced, "a rule has one subject, and a rule on %s takes only %s: move %s to a rule of its own",
		r.On, english.WordSeries(taken, "and"), misplaced)
}

func (p *Policy) compileConditions(r *rule) *ConfigError {
	for _, kind := range conditionKinds {
		if len(kind.values(r.Rule)) == 0 {
			continue
		}
		compiled, err := kind.compile(p, r)
		if err != nil {
			return err
		}
		r.tests[kind.stage] = append(r.tests[kind.stage], compiled)
	}
	r.Workflows = r.Workflows || slices.ContainsFunc(r.paths, func(p pattern) bool {
		return strings.HasPrefix(p.glob+"/", review.WorkflowsFolder+"/")
	})
	return nil
}

func (p *Policy) compileEffect(r *rule) *ConfigError {
	switch r.Effect {
	case api.Allow, api.Deny:
		if len(r.Approvers) > 0 || r.Approvals != 0 || r.Timeout != 0 || r.ValidFor != 0 {
			return fault("", "approvals, timeout and valid_for belong to approve or ticket: remove them")
		}
		return nil
	case api.Hold:
		r.Timeout = cmp.Or(r.Timeout, Duration(defaultHoldTimeout))
	case api.Ticket:
		r.Timeout = cmp.Or(r.Timeout, Duration(defaultTicketTimeout))
	default:
		return fault("", "it has no effect: add allow, deny, approve ROLE or ticket ROLE")
	}
	r.Approvals, r.ValidFor = cmp.Or(r.Approvals, 1), cmp.Or(r.ValidFor, Duration(defaultValidFor))
	if r.Approvals < 0 || r.Timeout < 0 || r.ValidFor < 0 {
		return fault("", "approvals, timeout and valid_for must be above zero")
	}
	roles := slices.DeleteFunc(slices.Clone(r.Approvers), func(name string) bool { return Fold(name) == api.Owner })
	if _, err := p.rolesNamed(roles); err != nil {
		return err
	}
	r.Approvers = foldAll(r.Approvers)
	return p.checkApprovable(r)
}

func foldAll(names []string) []string {
	var folded []string
	for _, name := range names {
		folded = append(folded, Fold(name))
	}
	return folded
}

func (r *rule) need() api.Need {
	return api.Need{Rule: r.Name, Approvers: r.Approvers, Count: r.Approvals}
}

// readsContent reports whether the rule cannot be matched before the pack is inspected.
func (r *rule) readsContent() bool { return r.reads(ofCommit) || r.reads(ofFile) }

func (r *rule) reads(at stage) bool { return len(r.tests[at]) > 0 }

func (r *rule) namesRefs() bool { return len(r.branches)+len(r.tags) > 0 }

// matches reports whether the rule's conditions of one stage hold.
func (r *rule) matches(at stage, a *attempt) bool {
	for _, holds := range r.tests[at] {
		if !holds(a) {
			return false
		}
	}
	return true
}

func (p *Policy) attemptBy(s UserAtRepo) *attempt {
	return &attempt{user: s.User, roles: p.users[s.User], repo: s.Repo.Name.Key()}
}

// matching returns the rules whose conditions of one stage hold.
func matching(rules []*rule, at stage, a *attempt) (found []*rule) {
	for _, r := range rules {
		if r.matches(at, a) {
			found = append(found, r)
		}
	}
	return found
}

// applying returns the rules whose conditions on user and repository hold.
func (p *Policy) applying(rules []*rule, s UserAtRepo) []*rule {
	a := p.attemptBy(s)
	return matching(matching(rules, ofRepo, a), ofCaller, a)
}

// hides reports whether r surely matches everything that a later rule does.
func (r *rule) hides(later *rule) bool {
	return !r.ReportOnly && !slices.ContainsFunc(conditionKinds, func(kind conditionKind) bool {
		mine := kind.values(r.Rule)
		switch {
		case len(mine) == 0:
			return false
		case kind.covers != nil:
			return !kind.covers(r, later)
		}
		return !within(mine, kind.values(later.Rule))
	})
}
