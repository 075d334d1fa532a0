package policy

import (
	"slices"
	"strings"
)

// Owners returns the owners that any role names on an upstream, whoever holds it, in the syntax of path.Match.
// A bare wildcard, as in */* or **, names nobody: it stands for whatever the upstream lists.
func (p *Policy) Owners(upstream, user string) []string {
	var owners []string
	for _, r := range p.roleOrder {
		if r.upstream != upstream {
			continue
		}
		for _, covered := range r.covers {
			for _, repos := range covered.repos {
				owners = append(owners, ownersOf(strings.ReplaceAll(repos.glob, userMark, user))...)
			}
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

func ownersOf(glob string) (owners []string) {
	for _, alternative := range expandBraces(glob) {
		owner, _, _ := strings.Cut(alternative, "/")
		if strings.Trim(owner, "*?") != "" {
			owners = append(owners, strings.ReplaceAll(owner, "[!", "[^"))
		}
	}
	return owners
}

// expandBraces returns each alternative of a valid glob's {a,b} groups, innermost first.
func expandBraces(glob string) []string {
	end := strings.Index(glob, "}")
	start := strings.LastIndex(glob[:max(end, 0)], "{")
	if start < 0 {
		return []string{glob}
	}
	var globs []string
	for choice := range strings.SplitSeq(glob[start+1:end], ",") {
		globs = append(globs, expandBraces(glob[:start]+choice+glob[end+1:])...)
	}
	return globs
}
