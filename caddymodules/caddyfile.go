package caddymodules

import (
	"errors"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

func init() {
	httpcaddyfile.RegisterGlobalOption("gitgrant", func(d *caddyfile.Dispenser, existing any) (any, error) {
		app := new(App)
		if existing != nil {
			d.Next()
			return nil, d.Err("gitgrant is given twice: merge the two blocks")
		}
		if err := app.UnmarshalCaddyfile(d); err != nil {
			return nil, err
		}
		return httpcaddyfile.App{Name: "gitgrant", Value: caddyconfig.JSON(app, nil)}, nil
	})
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler. docs/configuration.md gives the syntax.
func (a *App) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	// The tokens of each role, user and rule, to give a fault of policy its line.
	tokens := map[string][]caddyfile.Segment{}
	item := func(kind string, parse func(d *caddyfile.Dispenser, name string) error) option {
		return option{repeats: true, parse: func(d *caddyfile.Dispenser) error {
			segment := d.NextSegment()
			tokens[kind] = append(tokens[kind], segment)
			own := caddyfile.NewDispenser(segment)
			if own.Next(); !own.NextArg() {
				return own.Errf("%s needs a name", kind)
			}
			if err := parse(own, own.Val()); err != nil {
				return err
			}
			if own.Next() {
				return own.Errf("%q does not belong here: a %s takes no such word or block", own.Val(), kind)
			}
			return nil
		}}
	}
	err := parseDirective(d, options{
		"public_url":         value(&a.PublicURL, baseurl.ParseOrigin).required(),
		"data_dir":           text(&a.DataDir),
		"cache_size":         size(&a.CacheSize),
		"upstream":           option{repeats: true, parse: a.parseUpstream}.required(),
		"issuer":             peerOption(&a.Issuer),
		"endpoint":           peerOption(&a.Endpoint),
		"role":               item("role", a.parseRole),
		"user":               item("user", a.parseUser),
		"group":              item("group", a.parseGroup),
		"rule":               item("rule", a.parseRule),
		"workload":           item("workload", a.parseWorkload),
		"oidc":               {parse: a.parseOIDC},
		"notify":             {repeats: true, parse: a.parseNotify},
		"store":              {parse: a.parseStore},
		"retention":          duration(&a.Retention),
		"machine_lifetime":   duration(&a.MachineLifetime),
		"limits":             {parse: a.parseLimits},
		"unmatched_commands": word(&a.UnmatchedCommands),
	})
	if err != nil {
		return err
	}
	_, err = a.check()
	if fault, ok := errors.AsType[*policy.ConfigError](err); ok {
		segment := tokens[fault.Kind][fault.Index]
		// The last match, since a rule's name may repeat a word of its body.
		for _, token := range slices.Backward(segment) {
			if strings.EqualFold(token.Text, fault.Word) {
				return errorAt(token, err)
			}
		}
		return errorAt(segment[0], err)
	}
	if err != nil {
		d.Reset()
		d.Next()
		return d.WrapErr(err)
	}
	return nil
}

func (a *App) parseUpstream(d *caddyfile.Dispenser) error {
	u := new(Upstream)
	if err := value(&u.URL, baseurl.ParseOrigin).parse(d); err != nil {
		return err
	}
	credential := option{parse: func(d *caddyfile.Dispenser) error {
		if u.CredentialRaw != nil {
			return d.Err("an upstream has one credential: remove the other")
		}
		name := strings.ToLower(d.Val())
		module, err := caddyfile.UnmarshalModule(d, "gitgrant.credentials."+name)
		if err == nil {
			u.CredentialRaw = caddyconfig.JSONModuleObject(module, "type", name, nil)
		}
		return err
	}}
	opts := options{"name": text(&u.Name), "ca_file": text(&u.CAFile)}
	for _, module := range caddy.GetModules("gitgrant.credentials") {
		opts[module.ID.Name()] = credential
	}
	a.Upstreams = append(a.Upstreams, u)
	return parseBlock(d, opts)
}

func peerOption(into **Peer) option {
	return option{parse: func(d *caddyfile.Dispenser) error {
		p := new(Peer)
		if err := value(&p.URL, baseurl.Parse).parse(d); err != nil {
			return err
		}
		*into = p
		return parseBlock(d, options{"secret": text(&p.Secret), "ca_file": text(&p.CAFile)})
	}}
}

func (a *App) parseUser(d *caddyfile.Dispenser, name string) error {
	a.Users = append(a.Users, policy.User{Name: name, Roles: d.RemainingArgs()})
	return nil
}

func (a *App) parseGroup(d *caddyfile.Dispenser, name string) error {
	a.Groups = append(a.Groups, policy.User{Name: name, Roles: d.RemainingArgs()})
	return nil
}

func (a *App) parseStore(d *caddyfile.Dispenser) error {
	switch args := d.RemainingArgs(); {
	case len(args) == 2 && strings.EqualFold(args[0], "postgres"):
		a.Postgres = args[1]
	case len(args) != 1 || !strings.EqualFold(args[0], "sqlite"):
		return d.Err("write `store postgres {env.NAME}`, or `store sqlite`")
	}
	return nil
}

func (a *App) parseLimits(d *caddyfile.Dispenser) error {
	l := &a.Limits
	return parseBlock(d, options{"rate": count(&l.Rate), "holds": count(&l.Holds), "transfers": count(&l.Transfers), "spool": size(&l.Spool)})
}

func (a *App) parseRole(d *caddyfile.Dispenser, name string) error {
	role := policy.Role{Name: name}
	err := parseBlock(d, options{
		"upstream": text(&role.Upstream),
		"fetch":    coverageOption(&role.Fetch),
		"push":     coverageOption(&role.Push),
		"tools":    toolsOption(&role.Tools),
		"admin":    flag(func() { role.Admin = true }),
	})
	a.Roles = append(a.Roles, role)
	return err
}

func coverageOption(into *policy.Coverage) option {
	return option{repeats: true, parse: func(d *caddyfile.Dispenser) error {
		if d.NextArg() {
			if strings.EqualFold(d.Val(), "property") {
				var property review.Property
				err := value(&property, review.ParseProperty).parse(d)
				into.Properties = append(into.Properties, property)
				return err
			}
			d.Prev()
		}
		return list(&into.Repos).parse(d)
	}}
}

// toolsOption reads `tools TOOL... on`, and then what fetch and push take.
func toolsOption(into *[]policy.ToolCoverage) option {
	return option{repeats: true, parse: func(d *caddyfile.Dispenser) error {
		var bound policy.ToolCoverage
		for d.NextArg() {
			if strings.EqualFold(d.Val(), "on") && bound.Tools != nil {
				err := coverageOption(&bound.Coverage).parse(d)
				*into = append(*into, bound)
				return err
			}
			bound.Tools = append(bound.Tools, d.Val())
		}
		return d.Err("tools needs its repositories: write it like `tools read pr_create on acme/*`")
	}}
}

func (a *App) parseRule(d *caddyfile.Dispenser, name string) error {
	r := policy.Rule{Name: name}
	effect := func(effect api.Effect, rest option) option {
		return option{parse: func(d *caddyfile.Dispenser) error {
			if r.Effect != "" {
				return d.Err("a rule has one effect: keep one of allow, deny, approve and ticket")
			}
			r.Effect = effect
			return rest.parse(d)
		}}
	}
	secrets := option{repeats: true, parse: func(d *caddyfile.Dispenser) error {
		names := d.RemainingArgs()
		if len(names) == 0 {
			names = []string{"*"}
		}
		r.Secrets = append(r.Secrets, names...)
		return nil
	}}
	err := parseBlock(d, options{
		"on":             word(&r.On),
		"users":          list(&r.Users),
		"roles":          list(&r.Roles),
		"repos":          list(&r.Repos),
		"branches":       list(&r.Branches),
		"tags":           list(&r.Tags),
		"changes":        words(&r.Changes),
		"paths":          list(&r.Paths),
		"larger_than":    size(&r.LargerThan),
		"authors":        list(&r.Authors),
		"commit_message": list(&r.CommitMessages),
		"secrets":        secrets,
		"tools":          list(&r.Tools),
		"command":        list(&r.Commands),

		"allow":       effect(api.Allow, flag(func() {})),
		"deny":        effect(api.Deny, flag(func() {})),
		"approve":     effect(api.Hold, list(&r.Approvers)),
		"ticket":      effect(api.Ticket, list(&r.Approvers)),
		"approvals":   count(&r.Approvals),
		"timeout":     duration(&r.Timeout),
		"valid_for":   duration(&r.ValidFor),
		"message":     text(&r.Message),
		"workflows":   flag(func() { r.Workflows = true }),
		"own":         flag(func() { r.Own = true }),
		"report_only": flag(func() { r.ReportOnly = true }),
	})
	a.Rules = append(a.Rules, r)
	return err
}

var _ caddyfile.Unmarshaler = (*App)(nil)
