package grantissuer

import (
	"context"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// outdatedFacts refuses what was inspected just as a reload took an exemption away.
const outdatedFacts = "the policy changed during the inspection; try again"

// Exempt implements review.Issuer. Rules name repositories by their names alone, so it looks none up.
func (n newest) Exempt(_ context.Context, q review.ExemptionQuery) (review.Exemption, error) {
	subject := policy.Subject{User: q.User, Upstream: q.Upstream, Repo: review.Repo{Name: q.Name}}
	return n.state.Current().InForce().ForPush(subject).Exemption(q.Refs, q.Branches), nil
}
