package policy

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const (
	userMark  = "{user}"
	globChars = `*?[{\`
)

// pattern is a glob in which * stays within a segment, ** spans segments, and {user} is the caller.
type pattern struct {
	glob    string
	prefix  string // the literal start, which rejects most candidates cheaply
	perUser bool
}

type patterns []pattern

func (p pattern) match(s, user string) bool {
	if !strings.HasPrefix(s, p.prefix) {
		return false
	}
	glob := p.glob
	if p.perUser {
		glob = strings.ReplaceAll(glob, userMark, user) // user names hold no glob character
	}
	// A final /** also matches nothing, which the library misses after a * that matches nothing too.
	if name, isFolder := strings.CutSuffix(glob, "/**"); isFolder && doublestar.MatchUnvalidated(name, s) {
		return true
	}
	return doublestar.MatchUnvalidated(glob, s)
}

func (ps patterns) match(s, user string) bool {
	return slices.ContainsFunc(ps, func(p pattern) bool { return p.match(s, user) })
}

// matchAnyone is match for some user or other.
func (ps patterns) matchAnyone(s string) bool { return ps.match(s, "*") }

// matchEveryone is match for every user. In doubt it says no.
func (ps patterns) matchEveryone(s string) bool {
	return slices.ContainsFunc(ps, func(p pattern) bool { return !p.perUser && p.match(s, "") })
}

// mayOverlap reports whether some text could match both lists. In doubt it says yes.
func (ps patterns) mayOverlap(others patterns) bool {
	for _, p := range ps {
		for _, other := range others {
			if strings.HasPrefix(p.prefix, other.prefix) || strings.HasPrefix(other.prefix, p.prefix) {
				return true
			}
		}
	}
	return false
}

// covers reports whether ps surely match all that others match. In doubt it says no.
func (ps patterns) covers(others patterns) bool {
	// Stand-ins for the other's wildcards, which only a wildcard can match.
	const segment, user = "\x01", "\x02"
	deep := strings.Repeat(segment+"/", 8) + segment
	return !slices.ContainsFunc(others, func(other pattern) bool {
		return !slices.ContainsFunc(ps, func(p pattern) bool {
			if p.glob == other.glob {
				return true
			}
			glob := strings.ReplaceAll(other.glob, userMark, user)
			if strings.ContainsAny(p.glob, "?[") || strings.ContainsAny(glob, `[{\`) {
				return false
			}
			longest := strings.NewReplacer("**", deep, "*", segment, "?", segment).Replace(glob)
			shortest := strings.NewReplacer("**/", "", "/**", "", "*", segment, "?", segment).Replace(glob)
			return p.match(longest, user) && p.match(shortest, user)
		})
	})
}

// syntax turns a pattern as typed into a glob, or says what is wrong with it.
type syntax func(typed string) (glob, problem string)

func (s syntax) compile(typed []string) (patterns, *ConfigError) {
	var compiled patterns
	for _, word := range typed {
		glob, problem := s(word)
		switch {
		case problem != "":
		case strings.HasPrefix(word, "!"):
			problem = `starts with "!", but patterns have no negation: put a rule for the exception first`
		case strings.HasSuffix(word, ","):
			problem = "ends in a comma: put only spaces between patterns"
		case word == "" || !doublestar.ValidatePattern(glob):
			problem = "is not a valid pattern: check its brackets and braces"
		}
		if problem != "" {
			return nil, fault(word, "%q %s", word, problem)
		}
		literal := glob
		if i := strings.IndexAny(glob, globChars); i >= 0 {
			literal = strings.TrimSuffix(glob[:i], "/")
		}
		compiled = append(compiled, pattern{glob, literal, strings.Contains(glob, userMark)})
	}
	return compiled, nil
}

func repoSyntax(typed string) (string, string) {
	glob := reponame.Trim(strings.ToLower(typed))
	if glob != "**" && (!strings.Contains(glob, "/") || strings.ContainsAny(glob, ":@ ")) ||
		!strings.Contains(glob, "{") && (strings.Count(glob, "/") > 1 || strings.Contains(glob, ",")) {
		return "", "is not a repository pattern: write owner/name, owner/* or */*, with spaces between them"
	}
	return glob, ""
}

func refSyntax(namespace string) syntax {
	return func(typed string) (string, string) {
		glob := strings.TrimPrefix(typed, namespace)
		if gitwire.RefName(glob).IsBranchOrTag() {
			return "", "names the other kind of ref: use branches for refs/heads/ and tags for refs/tags/"
		}
		// agent/** must not match a branch called agent, which would block the whole folder.
		if strings.HasSuffix(glob, "/") || strings.HasSuffix(glob, "/**") {
			glob = strings.TrimSuffix(glob, "**") + "**/*"
		}
		return glob, ""
	}
}

// pathSyntax follows CODEOWNERS. A pattern with no slash before its end matches at any depth, and one that matches
// a folder covers all that is in it. The one exception is a final /*, which covers only the folder's own files.
func pathSyntax(typed string) (string, string) {
	glob, foldersOnly := strings.CutSuffix(typed, "/")
	if glob == "" || glob == "." {
		return "**", ""
	}
	if !strings.Contains(glob, "/") && glob != "**" {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	last := glob[strings.LastIndex(glob, "/")+1:]
	if last == "**" {
		glob += "/*" // what is in the folder, and not a file of the folder's name
	}
	switch {
	case foldersOnly:
		return glob + "/**/*", ""
	case last == "*" || last == "**":
		return glob, ""
	}
	return glob + "/**", "" // which matches the name itself too
}

func foldedSyntax(typed string) (string, string) { return strings.ToLower(typed), "" }
