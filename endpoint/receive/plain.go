package receive

import (
	"context"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// PlainRules decide a push whose grant names its refs. Such an issuer saw only ids, so by
// default only creates and fast-forwards of branches pass. It is a review.Reviewer.
type PlainRules struct {
	Force     bool `json:"force,omitempty"`
	Delete    bool `json:"delete,omitempty"`
	Tags      bool `json:"tags,omitempty"`
	Workflows bool `json:"workflows,omitempty"`
	// Secrets are the detectors and fingerprints whose findings pass.
	Secrets []string `json:"secrets,omitempty"`
}

// Review implements review.Reviewer.
func (rules PlainRules) Review(_ context.Context, sub review.Submission) (review.Verdict, error) {
	verdict := review.Verdict{Refused: gitwire.Report{}}
	for _, ref := range sub.Facts.Refs {
		if reason := rules.refusal(sub.Facts, ref); reason != "" {
			verdict.Refused[ref.Ref] = reason
			continue
		}
		verdict.Allowed = append(verdict.Allowed, ref.Ref)
	}
	verdict.Workflows = rules.Workflows
	return verdict, nil
}

func (rules PlainRules) refusal(facts *review.Facts, ref review.RefFacts) string {
	missing := ""
	switch {
	case ref.Ref.IsTag() && !rules.Tags:
		missing = "tags"
	case ref.Change == review.Force && !rules.Force, ref.Change == review.Delete && !rules.Delete:
		missing = string(ref.Change)
	}
	if missing != "" {
		return fmt.Sprintf(
			"this endpoint lets through only new branches and fast-forwards; ask its operator for `allow %s`",
			missing,
		)
	}
	for _, finding := range facts.AllFindings(ref) {
		if !slices.Contains(rules.Secrets, finding.Detector) && !slices.Contains(rules.Secrets, finding.Fingerprint) {
			return finding.Refusal("the endpoint's operator for `allow_secrets " + finding.Fingerprint + "`")
		}
	}
	return ""
}

// Await implements review.Reviewer. These rules hold nothing.
func (PlainRules) Await(context.Context, string) (bool, error) { return false, nil }

// Record implements review.Reviewer. The format has no call for it, so the log line is the record.
func (PlainRules) Record(context.Context, review.Outcome) error { return nil }
