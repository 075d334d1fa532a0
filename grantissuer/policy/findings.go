package policy

import (
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// decideFindings runs first match over the rules on secrets. A finding that none matches refuses the ref.
func (j *judge) decideFindings(rules []*rule, commit *review.Commit, findings []review.Finding) {
	for _, finding := range findings {
		j.commit, j.finding, j.file = commit, finding, review.File{Path: finding.Path}
		if finding.Known && !j.confined(finding) {
			continue
		}
		switch by := j.ruleOnFinding(rules); {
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

func (j *judge) ruleOnFinding(rules []*rule) *rule {
	for _, at := range []stage{ofFinding, ofRef, ofCommit, ofFile} {
		rules = matching(rules, at, &j.attempt)
	}
	for _, r := range rules {
		if !r.ReportOnly {
			return r
		}
		j.report(r, r.Effect)
	}
	return nil
}

// confining returns the rules that keep some secrets of the repository to some paths, or out of them.
// A rule for some users counts too, or others could take out what those have put there.
func (p *Policy) confining(repo string) []*rule {
	return slices.DeleteFunc(slices.Clone(p.secretRules), func(r *rule) bool {
		return len(r.paths) == 0 || r.ReportOnly || len(r.repos) > 0 && !r.repos.matchAnyone(repo)
	})
}

// confined reports whether a value that the repository holds is judged like a new one. It is where it
// leaves the paths for which a rule let it in, or enters those that a rule keeps it out of.
func (j *judge) confined(f review.Finding) bool {
	return slices.ContainsFunc(j.policy.confining(j.repo), func(r *rule) bool {
		if !r.matches(ofFinding, &j.attempt) {
			return false
		}
		is, was := r.paths.match(f.Path, j.user), f.KnownAt != "" && r.paths.matchAnyone(f.KnownAt)
		namesValue := slices.ContainsFunc(r.secrets, func(p pattern) bool { return p.glob == f.Fingerprint })
		leaves, enters := !is && (was || namesValue), is && !was
		return leaves && r.Effect != api.Deny || enters && r.Effect != api.Allow
	})
}
