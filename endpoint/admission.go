package endpoint

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

const (
	// watchEvery is how soon a long request notices that its machine has lost access.
	watchEvery = 2 * time.Second
	// The issuer's answer is awaited even if git leaves, so that it is known whether the grant was spent.
	admitTimeout  = 30 * time.Second
	reviewTimeout = 5 * time.Minute
)

var errSpent error = challenge{invalidToken, errors.New("the grant is spent")}

// admission is the exchange.Admission of one request.
//
// Most requests are admitted before any work. A push to an endpoint whose issuer runs elsewhere saves those round
// trips: its proof and grant wait, and travel with its review. They are sent by themselves if anything is to be told
// or recorded before then, and after watchEvery at the latest. So a replay costs a little work and learns nothing.
type admission struct {
	claims     *grant.Claims
	admitter   review.Admitter
	withReview bool

	mu      sync.Mutex
	waiting []review.Admission
	refused error // once set, it is the answer to everything
}

// ownLedger keeps single use behind another issuer, which has no call for that. It covers this endpoint alone.
type ownLedger struct{ used review.Ledger }

func (l ownLedger) Admit(_ context.Context, a review.Admission) (review.Reuse, error) {
	return a.Against(l.used)
}

func (a *admission) grantKey() string { return "grant " + a.claims.ID }
func (a *admission) machine() string  { return a.claims.Key.Thumbprint }

// require adds a condition, and checks it now unless it can travel with the review.
func (a *admission) require(ctx context.Context, next review.Admission) error {
	a.mu.Lock()
	a.waiting = append(a.waiting, next)
	a.mu.Unlock()
	if a.withReview {
		return nil
	}
	return a.Confirm(ctx)
}

func (a *admission) Spend(ctx context.Context) error {
	return a.require(ctx, review.Admission{Machine: a.machine(), Use: a.grantKey(), Until: a.claims.LastUse()})
}

func (a *admission) Confirm(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refused != nil || len(a.waiting) == 0 {
		return a.refused
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), admitTimeout)
	defer cancel()
	found, err := review.AdmitAll(ctx, a.admitter, a.waiting)
	a.conclude(found, err)
	return a.refused
}

// confirmBefore returns err, unless the request turns out not to be admitted and so may not learn of it.
func (a *admission) confirmBefore(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if refused := a.Confirm(ctx); refused != nil {
		return refused
	}
	return err
}

func (a *admission) Review(ctx context.Context, by review.Reviewer, sub review.Submission) (review.Verdict, error) {
	if both, ok := by.(review.AdmittingReviewer); ok && ctx.Err() == nil {
		verdict, asked, err := a.admitAndReview(ctx, both, sub)
		if asked {
			return verdict, err
		}
	}
	if err := a.Confirm(ctx); err != nil {
		return review.Verdict{}, err
	}
	return by.Review(ctx, sub)
}

// admitAndReview asks only where some condition is waiting.
func (a *admission) admitAndReview(
	ctx context.Context, by review.AdmittingReviewer, sub review.Submission,
) (_ review.Verdict, asked bool, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refused != nil || len(a.waiting) == 0 {
		return review.Verdict{}, false, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	answer, err := by.AdmitAndReview(ctx, review.FirstSubmission{Admissions: a.waiting, Submission: sub})
	a.conclude(answer.Reuse, err)
	switch {
	case a.refused != nil:
		return review.Verdict{}, true, a.refused
	case answer.Refusal != "":
		return review.Verdict{}, true, refusal.Denied.Errorf("%s", answer.Refusal)
	}
	return answer.Verdict, true, nil
}

// conclude takes the issuer's answer to the waiting conditions. One that it has left out is not met.
func (a *admission) conclude(found []review.Reuse, err error) {
	asked := a.waiting
	a.waiting, a.refused = nil, err
	for n := 0; n < len(asked) && a.refused == nil; n++ {
		switch {
		case n >= len(found):
			a.refused = errors.New("the issuer did not answer an admission")
		case found[n].Repeated && asked[n].Use != a.grantKey():
			a.refused = challenge{invalidProof, grant.ErrProofUsed}
		case found[n].Any():
			a.refused = errSpent
		}
	}
}

func (a *admission) ReportRunning(ctx context.Context) error {
	if err := a.Confirm(ctx); err != nil {
		return err
	}
	_, err := a.admitter.Admit(ctx, review.Admission{Machine: a.machine(), Running: a.claims.ID})
	return err
}

// watch returns a context that ends soon after the machine has lost access.
// Once the request is admitted, an issuer that does not answer ends nothing.
func (a *admission) watch(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(watchEvery, func() {
		if err := a.Confirm(ctx); err != nil {
			cancel(err)
		}
		for ctx.Err() == nil {
			_, err := a.admitter.Admit(ctx, review.Admission{Machine: a.machine()})
			if refusal.KindOf(err) == refusal.Denied {
				cancel(err)
			}
			_ = upstream.Sleep(ctx, watchEvery) // the loop looks at ctx
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
