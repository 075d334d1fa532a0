package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

type policyView struct {
	policy.Config
	Form    url.Values
	Changes []review.Change
	Result  *api.Simulation
	Problem string
}

// policy shows everything to an admin, and their own roles to others.
func (v *visit) policy() error {
	page := policyView{Config: v.People.InForce().Config(), Form: v.r.URL.Query()}
	page.Changes = []review.Change{review.Update, review.Create, review.Force, review.Delete}
	if !v.caller.Admin {
		own := v.People.InForce().RolesOf(v.caller.User)
		page.Config = policy.Config{Roles: slices.DeleteFunc(slices.Clone(page.Roles), func(r policy.Role) bool { return !slices.Contains(own, policy.Fold(r.Name)) })}
	}
	if page.Form.Has("op") {
		result, err := v.Simulator.Simulate(v.r.Context(), v.caller, scenarioOf(page.Form))
		if worded, ok := refusal.As(err); ok {
			page.Problem = worded.Message
		} else if page.Result = &result; err != nil {
			return err
		}
	}
	return render(v, "policy", "Policy", page)
}

func scenarioOf(form url.Values) api.Scenario {
	get := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	s := api.Scenario{
		User: get("user"), Upstream: get("upstream"), Repo: reponame.Name(get("repo")), Op: grant.Op(get("op")), Ref: gitwire.FullRef(get("ref")),
		Change: review.Change(get("change")), Paths: strings.Fields(get("paths")), Command: get("what"),
	}
	if s.Op == api.OpTool {
		s.Tool = forge.Tool(strings.ToLower(get("what")))
	}
	return s
}

// Holders names the users and groups that have a role.
func (p policyView) Holders(role string) (names []string) {
	has := func(u policy.User) bool {
		return slices.ContainsFunc(u.Roles, func(r string) bool { return policy.Fold(r) == policy.Fold(role) })
	}
	for _, user := range p.Users {
		if has(user) {
			names = append(names, user.Name)
		}
	}
	for _, group := range p.Groups {
		if has(group) {
			names = append(names, "group "+group.Name)
		}
	}
	return names
}
