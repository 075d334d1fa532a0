package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// A new condition is a field of Rule and a row of conditionKinds. Matching, the
// check for hidden rules, the errors on mixed subjects and the console all follow from those.

// Rule gives an effect to what meets all of its conditions. Each condition lists alternatives.
type Rule struct {
	Name string `json:"name"`
	// On is "push", "fetch", "tool" or "command". Default: what Tools or Commands imply, else "push".
	On grant.Op `json:"on,omitempty"`

	Users          []string        `json:"users,omitempty"`
	Roles          []string        `json:"roles,omitempty"`
	Repos          []string        `json:"repos,omitempty"`
	Branches       []string        `json:"branches,omitempty"`
	Tags           []string        `json:"tags,omitempty"`
	Changes        []review.Change `json:"changes,omitempty"`
	Paths          []string        `json:"paths,omitempty"`
	LargerThan     int64           `json:"larger_than,omitempty"`
	Authors        []string        `json:"authors,omitempty"`
	CommitMessages []string        `json:"commit_messages,omitempty"`
	Tools          []string        `json:"tools,omitempty"`
	Commands       []string        `json:"commands,omitempty"`
	// Secrets makes the rule decide findings alone: those of these detectors or fingerprints.
	Secrets []string `json:"secrets,omitempty"`

	Effect    api.Effect `json:"effect"`
	Approvers []string   `json:"approvers,omitempty"`
	// Approvals is how many people must approve. Default 1.
	Approvals int `json:"approvals,omitempty"`
	// Timeout is how long a request stays open. Default 5 minutes, or a day for a ticket.
	Timeout Duration `json:"timeout,omitempty"`
	// ValidFor is how long an approval can be used. Default an hour.
	ValidFor Duration `json:"valid_for,omitempty"`
	// Message is shown to the agent and the approver.
	Message string `json:"message,omitempty"`
	// Workflows lets what the rule passes use GitHub's workflows permission.
	Workflows bool `json:"workflows,omitempty"`
	// Own marks the branches that the rule allows as their users' own, which {user} in a pattern does too.
	Own bool `json:"own,omitempty"`
	// ReportOnly records the effect without applying it.
	ReportOnly bool `json:"report_only,omitempty"`
}

// attempt is what conditions are tested on. The engine fills it in stage by stage.
type attempt struct {
	user    string
	roles   []*role
	repo    string // as its key
	ref     gitwire.RefName
	change  review.Change
	commit  *review.Commit // nil for a change that belongs to no commit
	file    review.File    // zero for a change that touches no path
	finding review.Finding
	tool    forge.Tool
	command string
}

// stage says which part of an attempt a condition reads.
type stage int

const (
	ofCaller stage = iota
	ofRepo
	ofRef
	ofCommit
	ofFile
	ofFinding
	ofCall
	stages
)

type test func(*attempt) bool

// conditionKind is all that the engine knows of one condition.
type conditionKind struct {
	name  string     // in the Caddyfile
	on    []grant.Op // the subjects of rules that may have it; nil for all
	stage stage
	// values returns the condition as it was written, and nothing where the rule lacks it.
	values  func(Rule) []string
	compile func(*Policy, *rule) (test, *ConfigError)
	// covers reports whether an earlier rule's condition surely holds wherever a later rule matches.
	// By default it does where the later rule has the condition too, with no other values.
	covers func(earlier, later *rule) bool
}

var onPush = []grant.Op{grant.Push}

var conditionKinds = []conditionKind{
	{
		name: "users", stage: ofCaller,
		values:  func(r Rule) []string { return foldAll(r.Users) },
		compile: compileUsers,
	},
	{
		name: "roles", stage: ofCaller,
		values:  func(r Rule) []string { return foldAll(r.Roles) },
		compile: compileRoles,
	},
	conditionKind{
		name: "repos", on: []grant.Op{grant.Push, grant.Fetch, api.OpTool}, stage: ofRepo,
		values: func(r Rule) []string { return r.Repos },
	}.ofPatterns(repoSyntax, matchRepo, func(r *rule) *patterns { return &r.repos }),
	conditionKind{
		name: "branches", on: onPush, stage: ofRef,
		values: func(r Rule) []string { return r.Branches },
		covers: coversRefs,
	}.ofPatterns(refSyntax(gitwire.BranchPrefix), matchRef, func(r *rule) *patterns { return &r.branches }),
	conditionKind{
		name: "tags", on: onPush, stage: ofRef,
		values: func(r Rule) []string { return r.Tags },
		covers: coversRefs,
	}.ofPatterns(refSyntax(gitwire.TagPrefix), matchRef, func(r *rule) *patterns { return &r.tags }),
	{
		name: "changes", on: onPush, stage: ofRef,
		values:  func(r Rule) []string { return asStrings(r.Changes) },
		compile: compileChanges,
		covers:  coversChanges,
	},
	conditionKind{
		name: "paths", on: onPush, stage: ofFile,
		values: func(r Rule) []string { return r.Paths },
	}.ofPatterns(pathSyntax, matchPath, func(r *rule) *patterns { return &r.paths }),
	{
		name: "larger_than", on: onPush, stage: ofFile,
		values:  sizeValue,
		compile: compileSize,
		covers:  func(earlier, later *rule) bool { return earlier.LargerThan <= later.LargerThan },
	},
	conditionKind{
		name: "authors", on: onPush, stage: ofCommit,
		values: func(r Rule) []string { return r.Authors },
	}.ofPatterns(foldedSyntax, matchAuthor, func(r *rule) *patterns { return &r.authors }),
	{
		name: "commit_message", on: onPush, stage: ofCommit,
		values:  func(r Rule) []string { return r.CommitMessages },
		compile: compileMessages,
	},
	conditionKind{
		name: "secrets", on: onPush, stage: ofFinding,
		values: func(r Rule) []string { return r.Secrets },
	}.ofPatterns(foldedSyntax, matchFinding, func(r *rule) *patterns { return &r.secrets }),
	{
		name: "tools", on: []grant.Op{api.OpTool}, stage: ofCall,
		values:  func(r Rule) []string { return r.Tools },
		compile: compileTools,
		covers:  coversTools,
	},
	{
		name: "command", on: []grant.Op{api.OpCommand}, stage: ofCall,
		values:  func(r Rule) []string { return r.Commands },
		compile: compileCommands,
		covers:  coversCommands,
	},
}

// globs holds a rule's compiled patterns. Own branches, workflows and confined secrets reason about them.
type globs struct{ repos, branches, tags, paths, authors, secrets patterns }

// ofPatterns completes a condition that lists glob patterns, which a rule keeps in the given field.
func (k conditionKind) ofPatterns(
	s syntax, match func(*rule, *attempt) bool, field func(*rule) *patterns,
) conditionKind {
	k.compile = func(_ *Policy, r *rule) (_ test, err *ConfigError) {
		*field(r), err = s.compile(k.values(r.Rule))
		return func(a *attempt) bool { return match(r, a) }, err
	}
	if k.covers == nil {
		k.covers = func(earlier, later *rule) bool {
			return len(*field(later)) > 0 && field(earlier).covers(*field(later))
		}
	}
	return k
}

func matchRepo(r *rule, a *attempt) bool { return r.repos.match(a.repo, a.user) }

// matchRef serves branches and tags. A rule that has only one of them matches no ref of the other kind.
func matchRef(r *rule, a *attempt) bool {
	if a.ref.IsTag() {
		return r.tags.match(a.ref.Short(), a.user)
	}
	return r.branches.match(a.ref.Short(), a.user)
}

func coversRefs(earlier, later *rule) bool {
	return later.namesRefs() && earlier.branches.covers(later.branches) && earlier.tags.covers(later.tags)
}

func coversChanges(earlier, later *rule) bool {
	return within(earlier.Changes, later.Changes) || within(earlier.Changes, review.Changes)
}

func matchAuthor(r *rule, a *attempt) bool {
	return a.commit != nil && r.authors.match(strings.ToLower(a.commit.Email), a.user)
}

func matchFinding(r *rule, a *attempt) bool {
	return r.secrets.match(a.finding.Detector, a.user) || r.secrets.match(a.finding.Fingerprint, a.user)
}

func compileRoles(p *Policy, r *rule) (test, *ConfigError) {
	wanted, err := p.rolesNamed(r.Roles)
	return func(a *attempt) bool { return intersect(wanted, a.roles) }, err
}

func compileTools(_ *Policy, r *rule) (test, *ConfigError) {
	tools, err := toolsNamed(r.Tools)
	return func(a *attempt) bool { return slices.Contains(tools, a.tool) }, err
}

func coversTools(earlier, later *rule) bool {
	mine, _ := toolsNamed(earlier.Tools) // both have been checked
	theirs, _ := toolsNamed(later.Tools)
	return within(mine, theirs)
}

func compileUsers(p *Policy, r *rule) (test, *ConfigError) {
	for _, user := range r.Users {
		if !p.HasUser(Fold(user)) && len(p.config.Groups) == 0 {
			return nil, fault(user, "unknown user %q: define it with `user %s ROLE`", user, user)
		}
	}
	users := foldAll(r.Users)
	return func(a *attempt) bool { return slices.Contains(users, a.user) }, nil
}

func compileChanges(_ *Policy, r *rule) (test, *ConfigError) {
	for _, change := range r.Changes {
		if !slices.Contains(review.Changes, change) {
			return nil, fault(string(change), "unknown change %q: use create, update, force or delete", change)
		}
	}
	return func(a *attempt) bool { return slices.Contains(r.Changes, a.change) }, nil
}

// anyName stands for a file in a linked folder. Only a wildcard matches it.
const anyName = "\x00"

func matchPath(r *rule, a *attempt) bool {
	if a.file.Link && r.paths.match(a.file.Path+"/"+anyName, a.user) {
		return true
	}
	return a.file.Path != "" && r.paths.match(a.file.Path, a.user)
}

func sizeValue(r Rule) []string {
	if r.LargerThan == 0 {
		return nil
	}
	return []string{humanize.IBytes(uint64(r.LargerThan))}
}

func compileSize(_ *Policy, r *rule) (test, *ConfigError) {
	switch {
	case r.LargerThan < 0:
		return nil, fault("larger_than", "a size cannot be negative")
	case len(r.Secrets) > 0:
		return nil, fault("larger_than", "a finding has no size: use larger_than in a rule of its own")
	}
	return func(a *attempt) bool { return a.file.Size > r.LargerThan }, nil
}

func compileMessages(_ *Policy, r *rule) (test, *ConfigError) {
	var messages []*regexp.Regexp
	for _, expr := range r.CommitMessages {
		compiled, err := regexp.Compile(expr)
		if err != nil {
			return nil, fault(expr, "commit_message takes a regular expression: %v", err)
		}
		messages = append(messages, compiled)
	}
	return func(a *attempt) bool { return a.commit != nil && matchAny(messages, a.commit.Message) }, nil
}

func matchAny(expressions []*regexp.Regexp, text string) bool {
	return slices.ContainsFunc(expressions, func(re *regexp.Regexp) bool { return re.MatchString(text) })
}

// Condition is one condition of a rule, in the Caddyfile's words.
type Condition struct {
	Name   string
	Values []string
}

// Conditions returns those that the rule has.
func (r Rule) Conditions() (list []Condition) {
	for _, kind := range conditionKinds {
		if values := kind.values(r); len(values) > 0 {
			list = append(list, Condition{kind.name, values})
		}
	}
	return list
}

func asStrings[T ~string](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, string(item))
	}
	return texts
}

func intersect[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}

// within reports whether theirs lists something, and nothing that mine does not.
func within[T comparable](mine, theirs []T) bool {
	return len(theirs) > 0 && !slices.ContainsFunc(theirs, func(item T) bool { return !slices.Contains(mine, item) })
}
