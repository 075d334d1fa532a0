package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

const (
	defaultHoldTimeout   = 5 * time.Minute
	defaultTicketTimeout = 24 * time.Hour
	defaultValidFor      = time.Hour
)

// rule is a checked Rule with its defaults filled in.
type rule struct {
	Rule
	roles                                                 []*role
	repos, branches, tags, paths, authors, secretPatterns patterns
	messages, commands                                    []*regexp.Regexp
	tools                                                 []forge.Tool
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
	switch {
	case r.On != "":
		return r.On
	case len(r.Commands) > 0:
		return api.OpCommand
	case len(r.Tools) > 0:
		return api.OpTool
	}
	return grant.Push
}

func (r *rule) checkSubject() *ConfigError {
	onPush := len(r.Branches)+len(r.Tags)+len(r.Changes)+len(r.Secrets) > 0 || r.readsContent() || r.Workflows
	switch {
	case !slices.Contains([]grant.Op{grant.Push, grant.Fetch, api.OpTool, api.OpCommand}, r.On):
		return fault(string(r.On), "a rule is on push, fetch, tool or command, not on %q", r.On)
	case r.On == grant.Fetch && onPush:
		return fault("fetch", "a fetch reads the whole repository: a rule on fetch takes only users, roles and repos")
	case r.On != grant.Push && onPush, r.On != api.OpTool && len(r.Tools) > 0, r.On != api.OpCommand && len(r.Commands) > 0:
		return fault("", "a rule has one subject, and this one mixes conditions on pushes, tools or commands: split it")
	case r.On == api.OpCommand && len(r.Repos) > 0:
		return fault("repos", "a shell command names no repository: a rule on command takes only users, roles and command")
	}
	return nil
}

func (p *Policy) compileConditions(r *rule) (err *ConfigError) {
	switch {
	case r.LargerThan < 0:
		return fault("larger_than", "a size cannot be negative")
	case r.LargerThan > 0 && len(r.Secrets) > 0:
		return fault("larger_than", "a finding has no size: use larger_than in a rule of its own")
	}
	for _, user := range r.Users {
		if !p.HasUser(Fold(user)) && len(p.config.Groups) == 0 {
			return fault(user, "unknown user %q: define it with `user %s ROLE`", user, user)
		}
	}
	r.Users = foldAll(r.Users)
	if r.roles, err = p.rolesNamed(r.Roles); err != nil {
		return err
	}
	if r.tools, err = toolsNamed(r.Tools); err != nil {
		return err
	}
	if r.commands, err = compileCommands(r.Commands); err != nil {
		return err
	}
	for _, change := range r.Changes {
		if !slices.Contains(review.Changes, change) {
			return fault(string(change), "unknown change %q: use create, update, force or delete", change)
		}
	}
	for _, field := range []struct {
		syntax syntax
		typed  []string
		into   *patterns
	}{
		{repoSyntax, r.Repos, &r.repos},
		{refSyntax(gitwire.BranchPrefix), r.Branches, &r.branches},
		{refSyntax(gitwire.TagPrefix), r.Tags, &r.tags},
		{pathSyntax, r.Paths, &r.paths},
		{foldedSyntax, r.Authors, &r.authors},
		{foldedSyntax, r.Secrets, &r.secretPatterns},
	} {
		if *field.into, err = field.syntax.compile(field.typed); err != nil {
			return err
		}
	}
	for _, expr := range r.CommitMessages {
		compiled, err := regexp.Compile(expr)
		if err != nil {
			return fault(expr, "commit_message takes a regular expression: %v", err)
		}
		r.messages = append(r.messages, compiled)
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
func (r *rule) readsContent() bool {
	return len(r.Paths)+len(r.Authors)+len(r.CommitMessages) > 0 || r.LargerThan > 0
}

func (p *Policy) matchesUser(r *rule, user string) bool {
	return (len(r.Users) == 0 || slices.Contains(r.Users, user)) &&
		(len(r.roles) == 0 || slices.ContainsFunc(r.roles, func(want *role) bool { return slices.Contains(p.users[user], want) }))
}

// applying returns the rules whose conditions on user and repository hold.
func (p *Policy) applying(rules []*rule, s Subject) []*rule {
	var applying []*rule
	repo := s.Repo.Name.Key()
	for _, r := range rules {
		if r.repos.admits(repo, s.User) && p.matchesUser(r, s.User) {
			applying = append(applying, r)
		}
	}
	return applying
}

func (r *rule) matchesRef(ref gitwire.RefName, change review.Change, user string) bool {
	switch {
	case len(r.Changes) > 0 && !slices.Contains(r.Changes, change):
		return false
	case len(r.branches)+len(r.tags) == 0:
		return true
	case ref.IsTag():
		return r.tags.match(ref.Short(), user)
	}
	return r.branches.match(ref.Short(), user)
}

// matchesCommit takes nil for a change that belongs to no commit.
func (r *rule) matchesCommit(c *review.Commit, user string) bool {
	if c == nil {
		return len(r.authors)+len(r.messages) == 0
	}
	return r.authors.admits(strings.ToLower(c.Email), user) &&
		(len(r.messages) == 0 || slices.ContainsFunc(r.messages, func(re *regexp.Regexp) bool { return re.MatchString(c.Message) }))
}

// anyName stands for a file in a linked folder. Only a wildcard matches it.
const anyName = "\x00"

// matchesFile takes the zero File for a change that touches no path.
func (r *rule) matchesFile(f review.File, user string) bool {
	switch {
	case r.LargerThan > 0 && f.Size <= r.LargerThan:
		return false
	case len(r.paths) == 0:
		return true
	case f.Link && r.paths.match(f.Path+"/"+anyName, user):
		return true
	}
	return f.Path != "" && r.paths.match(f.Path, user)
}

// hides reports whether r surely matches everything that a later rule does.
func (r *rule) hides(later *rule) bool {
	narrower := func(mine, theirs patterns) bool { return len(mine) == 0 || len(theirs) > 0 && mine.covers(theirs) }
	changes := later.Changes
	if len(changes) == 0 {
		changes = review.Changes
	}
	return !r.ReportOnly && within(r.Users, later.Users) && within(r.roles, later.roles) && within(r.Changes, changes) &&
		within(r.tools, later.tools) && r.hidesCommands(later) &&
		within(r.CommitMessages, later.CommitMessages) && r.LargerThan <= later.LargerThan &&
		narrower(r.repos, later.repos) && narrower(r.paths, later.paths) &&
		narrower(r.authors, later.authors) && narrower(r.secretPatterns, later.secretPatterns) &&
		(len(r.branches)+len(r.tags) == 0 ||
			len(later.branches)+len(later.tags) > 0 && r.branches.covers(later.branches) && r.tags.covers(later.tags))
}

// within reports whether the condition theirs implies the condition mine.
func within[T comparable](mine, theirs []T) bool {
	return len(mine) == 0 || len(theirs) > 0 && !slices.ContainsFunc(theirs, func(item T) bool { return !slices.Contains(mine, item) })
}
