package policy

import (
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// decideFindings runs first match over the rules on secrets. A finding that none matches refuses the ref.
func (j *judge) decideFindings(rules []*rule, commit *review.Commit, findings []review.Finding) {
	for _, finding := range findings {
		if finding.Known && !j.confined(finding) {
			continue
		}
		switch by := j.ruleOnFinding(rules, commit, finding); {
		case by == nil:
			j.deny(nil, finding.Refusal("an admin for "+j.exemptingRule(finding)))
		case by.Effect == api.Deny:
			next := fmt.Sprintf("%s, or if it is harmless ask an admin for %s ahead of %s",
				finding.Remedy(), j.exemptingRule(finding), by.Name)
			j.deny(by, by.refusal("does not allow the secret "+finding.String(), next))
		default:
			j.policy.pass(&j.Decision, by, j.user)
		}
	}
}

func (j *judge) exemptingRule(finding review.Finding) string {
	return fmt.Sprintf("a rule with the lines `repos %s`, `secrets %s` and `allow`", j.repo, finding.Fingerprint)
}

func (j *judge) ruleOnFinding(rules []*rule, commit *review.Commit, finding review.Finding) *rule {
	for _, r := range rules {
		matches := r.matchesFinding(finding, j.user) && r.matchesRef(j.ref, j.change, j.user) &&
			r.matchesCommit(commit, j.user) && r.matchesFile(review.File{Path: finding.Path}, j.user)
		switch {
		case matches && r.ReportOnly:
			j.report(r, r.Effect)
		case matches:
			return r
		}
	}
	return nil
}

func (r *rule) matchesFinding(f review.Finding, user string) bool {
	return r.secretPatterns.match(f.Detector, user) || r.secretPatterns.match(f.Fingerprint, user)
}

// confining returns the rules that keep some secrets of the repository to some paths, or out of them.
// A rule for some users counts too, or others could take out what those have put there.
func (p *Policy) confining(repo reponame.Name) []*rule {
	return slices.DeleteFunc(slices.Clone(p.secretRules), func(r *rule) bool {
		return len(r.paths) == 0 || r.ReportOnly || len(r.repos) > 0 && !r.repos.matchAnyone(repo.Key())
	})
}

// confined reports whether a value that the repository holds is judged like a new one. It is where it
// leaves the paths for which a rule let it in, or enters those that a rule keeps it out of.
func (j *judge) confined(f review.Finding) bool {
	return slices.ContainsFunc(j.policy.confining(j.repo), func(r *rule) bool {
		if !r.matchesFinding(f, j.user) {
			return false
		}
		is, was := r.paths.match(f.Path, j.user), f.KnownAt != "" && r.paths.matchAnyone(f.KnownAt)
		namesValue := slices.ContainsFunc(r.secretPatterns, func(p pattern) bool { return p.glob == f.Fingerprint })
		leaves, enters := !is && (was || namesValue), is && !was
		return leaves && r.Effect != api.Deny || enters && r.Effect != api.Allow
	})
}
