package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

// Decision is what the rules say of one thing: a fetch, a call, or one update of a push.
type Decision struct {
	api.Ruling
	// workflows is set where a rule lets the update use GitHub's workflows permission.
	workflows bool
	// unnamedWorkflow is a workflow file that only a rule without that permission let through. The upstream may
	// take it without the permission, as from a commit that it already has, but no wider token may carry it.
	unnamedWorkflow string

	holds []*rule
}

// Held reports whether people must approve first.
func (d Decision) Held() bool { return d.Effect == api.Hold || d.Effect == api.Ticket }

var strictness = map[api.Effect]int{api.Allow: 1, api.Hold: 2, api.Ticket: 3, api.Deny: 4}

// deny makes the decision a refusal, unless it is one already.
func (d *Decision) deny(by *rule, reason string) {
	if d.Effect == api.Deny {
		return
	}
	d.Effect, d.Reason, d.Rules, d.holds = api.Deny, reason, nil, nil
	if by != nil {
		d.Rules = []string{by.Name}
	}
}

// refuse is deny for a reason that is no rule's. The rules that had passed it stay on record.
func (d *Decision) refuse(reason string) {
	if d.Effect != api.Deny {
		d.Effect, d.Reason, d.holds = api.Deny, reason, nil
	}
}

// join adds another decision on the same thing. The strictest effect stands.
func (d *Decision) join(other Decision) {
	reports := union(d.Reports, other.Reports)
	switch {
	case d.Effect == api.Deny:
	case other.Effect == api.Deny:
		*d = other
	default:
		d.Rules, d.holds = union(d.Rules, other.Rules), union(d.holds, other.holds)
		if strictness[other.Effect] > strictness[d.Effect] {
			d.Effect = other.Effect
		}
	}
	d.Reports = reports
}

func union[T comparable](a, b []T) []T {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(item T) bool { return slices.Contains(a, item) }))
}

func (d *Decision) report(r *rule, effect api.Effect) {
	if report := (api.Report{Rule: r.Name, Effect: effect}); !slices.Contains(d.Reports, report) {
		d.Reports = append(d.Reports, report)
	}
}

// pass adds a rule that allows or holds. The strictest effect stands.
func (p *Policy) pass(d *Decision, r *rule, user string) {
	if d.Effect == api.Deny || slices.Contains(d.Rules, r.Name) {
		return
	}
	if r.Effect != api.Allow {
		if !p.approvable(r.need(), user) {
			d.deny(r, fmt.Sprintf("rule %s needs %s, and too few people other than %s hold that role; ask an admin to add an approver", r.Name, api.Needs{r.need()}, user))
			return
		}
		d.holds = append(d.holds, r)
	}
	d.Rules = append(d.Rules, r.Name)
	if strictness[r.Effect] > strictness[d.Effect] {
		d.Effect = r.Effect
	}
}

// refusal words a rule's no. The rule's own message, where it has one, says what to do next.
func (r *rule) refusal(problem, next string) string {
	if r.Message != "" && r.Effect == api.Deny {
		return fmt.Sprintf("rule %s %s: %s", r.Name, problem, r.Message)
	}
	return fmt.Sprintf("rule %s %s; %s", r.Name, problem, next)
}

// Terms are the conditions of the one request that a set of held decisions makes.
type Terms struct {
	Needs    api.Needs
	Ticket   bool
	Timeout  time.Duration
	ValidFor time.Duration
	Message  string
}

// termsOf merges held decisions: every need, and the shortest times. A ticket's
// request outlives git, so beside a ticket the timeouts of holds do not count.
func termsOf(decisions ...Decision) Terms {
	var rules []*rule
	var terms Terms
	for _, d := range decisions {
		terms.Ticket = terms.Ticket || d.Effect == api.Ticket
		for _, r := range d.holds {
			if !slices.Contains(rules, r) {
				rules = append(rules, r)
			}
		}
	}
	shorten := func(d *time.Duration, to Duration) {
		if *d == 0 || time.Duration(to) < *d {
			*d = time.Duration(to)
		}
	}
	for _, r := range rules {
		terms.Needs = append(terms.Needs, r.need())
		terms.Message = strings.TrimSpace(terms.Message + " " + r.Message)
		shorten(&terms.ValidFor, r.ValidFor)
		if terms.Ticket == (r.Effect == api.Ticket) {
			shorten(&terms.Timeout, r.Timeout)
		}
	}
	return terms
}

// decideFetch decides a fetch that a role covers. Without a matching rule it is allowed.
func (p *Policy) decideFetch(s UserAtRepo) Decision {
	d := Decision{Ruling: api.Ruling{Effect: api.Allow}}
	p.firstMatch(&d, p.applying(p.rules[grant.Fetch], s), s.User, "fetching "+string(s.Repo.Name))
	return d
}

// MayRead reports whether the user may fetch the repository with nobody's approval.
func (p *Policy) MayRead(s UserAtRepo) bool {
	return p.Decide(s, Fetch{}).Effect == api.Allow
}

// firstMatch adds the first of some matching rules to a decision, and reports whether there was one.
func (p *Policy) firstMatch(d *Decision, rules []*rule, user, action string) bool {
	for _, r := range rules {
		switch {
		case r.ReportOnly:
			d.report(r, r.Effect)
			continue
		case r.Effect == api.Deny:
			d.deny(r, r.refusal("denies "+action, "ask an admin if you need it"))
		default:
			p.pass(d, r, user)
		}
		return true
	}
	return false
}
