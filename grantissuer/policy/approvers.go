package policy

import (
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// qualifies reports whether a person counts toward a need of the owner's request.
func (p *Policy) qualifies(person string, need api.Need, owner string) bool {
	if person == owner {
		return p.HasUser(person) && slices.Contains(need.Approvers, api.Owner)
	}
	return slices.ContainsFunc(p.users[person], func(r *role) bool { return slices.Contains(need.Approvers, r.name) })
}

// MayDecide reports whether a person may approve or deny the owner's request.
func (p *Policy) MayDecide(person string, needs api.Needs, owner string) bool {
	return slices.ContainsFunc(needs, func(need api.Need) bool { return p.qualifies(person, need, owner) })
}

// Satisfied reports whether the votes meet every need, by the roles that the voters hold now.
func (p *Policy) Satisfied(needs api.Needs, owner string, votes []api.Vote) bool {
	for _, need := range needs {
		count := 0
		for _, vote := range votes {
			if vote.Approve && p.qualifies(vote.User, need, owner) {
				count++
			}
		}
		if count < need.Count {
			return false
		}
	}
	return true
}

// approvable reports whether enough people exist to meet a need of the owner's request.
func (p *Policy) approvable(need api.Need, owner string) bool {
	if p.givenToGroup(need.Approvers) {
		return true
	}
	count := 0
	for person := range p.users {
		if p.qualifies(person, need, owner) {
			if count++; count == need.Count {
				return true
			}
		}
	}
	return false
}

// checkApprovable refuses a hold that could never be released, whoever asked.
func (p *Policy) checkApprovable(r *rule) *ConfigError {
	if len(p.groups) > 0 && r.Approvals == 1 && slices.Contains(r.Approvers, api.Owner) {
		return nil
	}
	var askers, everyone []string
	for user, roles := range p.users {
		everyone = append(everyone, user)
		mayAsk := slices.ContainsFunc(roles, func(held *role) bool { _, ok := held.covers[r.On]; return ok })
		if mayAsk && r.matches(ofCaller, p.attemptBy(UserAtRepo{User: user})) {
			askers = append(askers, user)
		}
	}
	if askers == nil {
		askers = append(everyone, "")
	}
	if slices.ContainsFunc(askers, func(owner string) bool { return p.approvable(r.need(), owner) }) {
		return nil
	}
	word := ""
	if len(r.Approvers) > 0 {
		word = r.Approvers[0]
	}
	return fault(word, "nobody could ever approve it, since it needs %s besides the agent's own user: give that role to more users, or name `owner` too", api.Needs{r.need()})
}
