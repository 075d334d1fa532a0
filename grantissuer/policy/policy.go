package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Policy is a checked Config. It is immutable.
type Policy struct {
	upstreams []string
	roles     map[string]*role
	roleOrder []*role
	users     map[string][]*role
	groups    map[string][]*role
	// config is what the policy was compiled from.
	config Config

	rules       map[grant.Op][]*rule
	secretRules []*rule
}

type role struct {
	name, upstream string
	admin          bool
	covers         map[grant.Op]coverage // by fetch, push, or a tool's name
}

type coverage struct {
	Coverage
	repos patterns
}

// Fold returns the form in which user, role and rule names are compared and shown.
func Fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func checkName(name string, taken bool) *ConfigError {
	switch {
	case !api.ValidName(Fold(name)):
		return fault(name, "a name holds only letters, digits and . _ @ + -")
	case taken:
		return fault(name, "the name is used twice: merge the two, or rename one")
	}
	return nil
}

// Compile checks a Config against the names of the upstreams, of which there is at least one. A fault that has a place is a *ConfigError.
func Compile(config Config, upstreams []string) (*Policy, error) {
	p := &Policy{
		config: config, upstreams: upstreams,
		roles: map[string]*role{}, users: map[string][]*role{}, groups: map[string][]*role{}, rules: map[grant.Op][]*rule{},
	}
	if effect := config.UnmatchedCommands; effect != "" && effect != api.Allow && effect != api.Deny {
		return nil, fmt.Errorf("unmatched_commands is allow or deny, not %q: to hold them, end with a rule on `command *`", effect)
	}
	for i, r := range config.Roles {
		if err := p.addRole(r); err != nil {
			return nil, err.in("role", i, r.Name)
		}
	}
	for i, u := range config.Users {
		if err := p.addUser(u); err != nil {
			return nil, err.in("user", i, u.Name)
		}
	}
	for i, g := range config.Groups {
		if err := p.addGroup(g); err != nil {
			return nil, err.in("group", i, g.Name)
		}
	}
	names := map[string]bool{}
	for i, r := range config.Rules {
		err := checkName(r.Name, names[Fold(r.Name)])
		if err == nil {
			err = p.addRule(r)
		}
		if err != nil {
			return nil, err.in("rule", i, r.Name)
		}
		names[Fold(r.Name)] = true
	}
	return p, nil
}

func (p *Policy) addRole(config Role) *ConfigError {
	r := &role{name: Fold(config.Name), upstream: config.Upstream, admin: config.Admin, covers: map[grant.Op]coverage{}}
	if err := checkName(config.Name, p.roles[r.name] != nil); err != nil {
		return err
	}
	if r.name == api.Owner {
		return fault(config.Name, "among approvers this word means the agent's own user: choose another name")
	}
	covers := map[grant.Op]Coverage{grant.Fetch: config.Fetch, grant.Push: config.Push}
	for _, bound := range config.Tools {
		tools, err := toolsNamed(bound.Tools)
		if err != nil {
			return err
		}
		for _, tool := range tools {
			c := covers[grant.Op(tool)]
			covers[grant.Op(tool)] = Coverage{slices.Concat(c.Repos, bound.Repos), slices.Concat(c.Properties, bound.Properties)}
		}
	}
	for op, c := range covers {
		repos, err := syntax(repoSyntax).compile(c.Repos)
		if err != nil {
			return err
		}
		if len(repos)+len(c.Properties) > 0 {
			r.covers[op] = coverage{c, repos}
		}
	}
	if r.upstream == "" && len(p.upstreams) == 1 {
		r.upstream = p.upstreams[0]
	}
	if (len(r.covers) > 0 || config.Upstream != "") && !slices.Contains(p.upstreams, r.upstream) {
		return fault(config.Upstream, "say which upstream it is for: add `upstream NAME` with one of %s", strings.Join(p.upstreams, ", "))
	}
	p.roles[r.name], p.roleOrder = r, append(p.roleOrder, r)
	return nil
}

func (p *Policy) addUser(config User) *ConfigError {
	if err := checkName(config.Name, p.HasUser(Fold(config.Name))); err != nil {
		return err
	}
	roles, err := p.rolesNamed(config.Roles)
	p.users[Fold(config.Name)] = roles
	return err
}

func (p *Policy) rolesNamed(names []string) ([]*role, *ConfigError) {
	var roles []*role
	for _, name := range names {
		r := p.roles[Fold(name)]
		if r == nil {
			known := safetext.List(slices.Sorted(maps.Keys(p.roles)), 10)
			return nil, fault(name, "unknown role %q: define it with `role %s`, or use one of: %s", name, name, known)
		}
		roles = append(roles, r)
	}
	return roles, nil
}

// UserAtRepo is whom and where a decision is for.
type UserAtRepo struct {
	User     string
	Upstream string
	Repo     review.Repo
}

// Config returns the policy as the admin wrote it.
func (p *Policy) Config() Config { return p.config }

// RolesOf returns the names of the user's roles.
func (p *Policy) RolesOf(user string) (names []string) {
	for _, r := range p.users[user] {
		names = append(names, r.name)
	}
	return names
}

// HasUser reports whether the policy knows the user.
func (p *Policy) HasUser(user string) bool {
	_, ok := p.users[user]
	return ok
}

// IsAdmin reports whether one of the user's roles administers the gateway.
func (p *Policy) IsAdmin(user string) bool {
	return slices.ContainsFunc(p.users[user], func(r *role) bool { return r.admin })
}

// HasRoleOn reports whether the user's roles cover anything on the upstream.
func (p *Policy) HasRoleOn(user, upstream string) bool {
	return slices.ContainsFunc(p.users[user], func(r *role) bool { return r.upstream == upstream && len(r.covers) > 0 })
}

func (r *role) allows(s UserAtRepo, op grant.Op) bool {
	c := r.covers[op]
	return r.upstream == s.Upstream && (c.repos.match(s.Repo.Name.Key(), s.User) ||
		slices.ContainsFunc(c.Properties, func(want review.Property) bool {
			return slices.ContainsFunc(s.Repo.Properties, func(has review.Property) bool {
				return strings.EqualFold(has.Name, want.Name) && strings.EqualFold(has.Value, want.Value)
			})
		}))
}

// Role returns the first of the user's roles that covers the operation, or "".
func (p *Policy) Role(s UserAtRepo, op grant.Op) string {
	for _, r := range p.users[s.User] {
		if r.allows(s, op) {
			return r.name
		}
	}
	return ""
}

// Covers reports whether the user may do anything with the repository.
func (p *Policy) Covers(s UserAtRepo) bool {
	return slices.ContainsFunc(p.users[s.User], func(r *role) bool {
		for op := range r.covers {
			if r.allows(s, op) {
				return true
			}
		}
		return false
	})
}

// RolesCovering returns the user's roles that cover the operation; without a user, everybody's.
func (p *Policy) RolesCovering(s UserAtRepo, op grant.Op) []string {
	roles, names := p.roleOrder, []string{}
	if s.User != "" {
		roles = p.users[s.User]
	}
	for _, r := range roles {
		if r.allows(s, op) {
			names = append(names, r.name)
		}
	}
	return names
}

// NoRole words the refusal of an operation that no role covers.
func (p *Policy) NoRole(s UserAtRepo, op grant.Op) string {
	var covered []string
	ops, verb := []grant.Op{grant.Fetch, grant.Push}, string(op)
	if !slices.Contains(ops, op) {
		ops, verb = []grant.Op{op}, "call "+verb+" on"
	}
	for _, each := range ops {
		var items []string
		for _, r := range p.users[s.User] {
			if r.upstream == s.Upstream {
				items = append(items, r.covers[each].Repos...)
				for _, property := range r.covers[each].Properties {
					items = append(items, "property "+property.String())
				}
			}
		}
		if len(items) > 0 {
			covered = append(covered, string(each)+" "+safetext.List(items, 20))
		}
	}
	if covered == nil {
		covered = []string{"nothing on " + s.Upstream}
	}
	problem := fmt.Sprintf("no role of %s covers %s", s.User, s.Repo.Name)
	if p.Covers(s) {
		problem = fmt.Sprintf("%s has no role that may %s %s", s.User, verb, s.Repo.Name)
	}
	return fmt.Sprintf("%s (your roles cover: %s); ask an admin for a role that does", problem, strings.Join(covered, "; "))
}
