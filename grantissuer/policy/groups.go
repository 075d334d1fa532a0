package policy

import (
	"maps"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func (p *Policy) addGroup(config User) *ConfigError {
	roles, err := p.rolesNamed(config.Roles)
	switch {
	case len(config.Roles) == 0:
		return fault("", "it gives no role: write `group NAME ROLE...`, with a name that has spaces in quotes")
	case p.groups[Fold(config.Name)] != nil:
		return fault(config.Name, "the name is used twice: merge the two")
	}
	p.groups[Fold(config.Name)] = roles
	return err
}

// ValidUser reports whether a name from elsewhere can be a user's. It then holds no glob character.
func ValidUser(name string) bool { return api.ValidName(name) && name == Fold(name) }

// WithPeople returns the policy with what the identity provider says. A person has the roles of their
// groups besides those of their `user` line. One who has lapsed has none at all.
func (p *Policy) WithPeople(people ...api.Person) *Policy {
	joined := *p
	joined.users = maps.Clone(p.users)
	for _, person := range people {
		roles := slices.Clone(p.users[person.Name])
		for _, group := range person.Groups {
			for _, r := range p.groups[Fold(group)] {
				if !slices.Contains(roles, r) {
					roles = append(roles, r)
				}
			}
		}
		if !person.Lapsed.IsZero() {
			delete(joined.users, person.Name)
		} else if len(roles) > 0 {
			joined.users[person.Name] = roles
		}
	}
	return &joined
}

// givenToGroup reports whether one of the roles goes to a group, whose size the policy cannot know.
func (p *Policy) givenToGroup(names []string) bool {
	for _, roles := range p.groups {
		if slices.ContainsFunc(roles, func(r *role) bool { return slices.Contains(names, r.name) }) {
			return true
		}
	}
	return false
}
