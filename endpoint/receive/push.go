package receive

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// push is one POST with commands: spooled, inspected, reviewed, and only then forwarded.
type push struct {
	server   *Server
	x        *exchange.Exchange
	request  *gitwire.Push
	repo     *repository.Repository // set once some ref is worth asking about
	reviewer review.Reviewer
	reply    *reply

	report  gitwire.Report
	results map[gitwire.RefName]review.Result // of the refs that were sent upstream
	// recorded is set where the issuer refused every ref, and so has recorded the end already.
	recorded bool
	uploaded []lfs.Object
	waited   string // the request that the push has last waited for
}

// Push takes a POST of commands and a pack.
func (s *Server) Push(x *exchange.Exchange) error {
	// Without this, HTTP/1 drops the rest of the upload once a refusal is written. HTTP/2 needs nothing.
	_ = http.NewResponseController(x.Response).EnableFullDuplex()
	defer drain(x)
	packets := pktline.NewReader(x.Request.Body)
	request, err := gitwire.ReadPush(packets)
	if err != nil {
		return refusal.Invalid.Errorf("the gateway cannot take this push: %v", err)
	}
	if len(request.Updates) == 0 {
		return x.Answer(x.Service.MediaType("result"), nil) // git's probe, or a shallow clone with nothing to push
	}
	p := &push{
		server: s, x: x, request: request, reply: &reply{push: request, out: x.Result()},
		report: gitwire.Report{}, results: map[gitwire.RefName]review.Result{},
	}
	switch {
	case x.Claims.Refs != nil:
		p.reviewer = s.Plain
	case x.Claims.Updates != "" && s.Issuer != nil:
		p.reviewer = s.Issuer
	default:
		p.report.Refuse(request.Updates,
			"the grant names no update; push through gitgrant, which asks for one that does")
		return p.reply.finish(p.report)
	}
	if err := x.Admission.Spend(x.Context()); err != nil {
		return err
	}
	stop := review.WhileRunning(x.Admission.ReportRunning)
	defer stop()
	if err := p.run(x.Context(), packets); err != nil {
		x.Note(zap.NamedError("refusal", err))
		p.report.Refuse(request.Updates, p.reason(err))
	}
	// A replayed request must not write the outcome of the push that it copies.
	if err := x.Admission.Confirm(x.Context()); err != nil {
		p.reply.end()
		return err
	}
	p.record()
	return p.reply.finish(p.report)
}

// drain reads what is left of the upload, since a client that is cut off while writing never reads why.
func drain(x *exchange.Exchange) {
	if x.Begun() {
		_ = http.NewResponseController(x.Response).SetReadDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.Copy(io.Discard, x.Request.Body)
		_ = http.NewResponseController(x.Response).SetReadDeadline(time.Time{})
	}
}

func (p *push) reason(err error) string {
	if refusal.KindOf(err) == refusal.Denied {
		return exchange.Message(err)
	}
	switch cause := context.Cause(p.x.Context()); {
	case errors.Is(cause, context.Canceled):
		return "git left before the push was decided"
	case cause != nil:
		err = cause
	case errors.Is(err, syscall.ENOSPC), strings.Contains(err.Error(), "No space left"):
		return "the gateway's disk is full, and nothing was changed; ask its operator to make room, then push again"
	}
	return exchange.Message(err)
}

func (p *push) run(ctx context.Context, body pktline.Reader) error {
	if !p.x.Claims.Names(p.request.Updates) {
		return refusal.Denied.Errorf("these updates are not the ones that the grant names; push again")
	}
	maps.Copy(p.report, review.AlwaysRefused(p.request.Updates, p.request.HasOptions, p.request.Signed))
	if p.nothingLeft() {
		return nil
	}
	repo, err := p.server.Repositories.OpenGranted(ctx, p.x.Claims)
	if err != nil {
		return err
	}
	p.repo = repo
	upload, err := p.spool(body)
	if err != nil {
		return err
	}
	defer upload.close()
	p.reply.keepAlive()
	if p.onlySupplies(upload) {
		return p.supply(ctx, upload)
	}
	for {
		if err := p.decideAndSend(ctx, upload); !errors.Is(err, errOutdated) {
			return err
		}
	}
}

// errOutdated means that a reload has changed what an inspection leaves out of its facts.
var errOutdated = errors.New("the facts are outdated")

func (p *push) decideAndSend(ctx context.Context, upload *spool) error {
	ex, err := p.examine(ctx, upload)
	if err != nil || ex == nil {
		return err
	}
	defer ex.close()
	if err := p.refuseMissingLFS(ctx, ex.inspection, upload); err != nil || p.nothingLeft() {
		return err
	}
	verdict, err := p.review(ctx, &ex.inspection.Facts, ex.inspection)
	if err != nil {
		return err
	}
	if !p.applyVerdict(verdict) {
		return nil
	}
	// From here on the push is decided, and a client that leaves must not leave its end unknown.
	ctx = context.WithoutCancel(ctx)
	if err := p.uploadLFS(ctx, ex.inspection.LFSObjects(p.report.Open(p.request.Updates)), upload); err != nil {
		return err
	}
	return p.forward(ctx, ex, verdict.Workflows)
}

// applyVerdict lets only what the verdict names go on, and reports whether there is any.
func (p *push) applyVerdict(verdict review.Verdict) bool {
	maps.Copy(p.report, verdict.Refused)
	allowed := map[gitwire.RefName]bool{}
	for _, ref := range verdict.Allowed {
		allowed[ref] = true
	}
	for _, u := range p.report.Open(p.request.Updates) {
		if !allowed[u.Ref] {
			p.report[u.Ref] = "the issuer gave no verdict; push again"
		}
	}
	if p.nothingLeft() {
		p.recorded = len(verdict.Refused) == len(p.request.Updates)
		return false
	}
	return true
}

// nothingLeft spreads a refusal over an atomic push, and reports whether every ref has its answer.
func (p *push) nothingLeft() bool {
	if p.request.Caps.Has(gitwire.CapAtomic) && len(p.report) > 0 {
		p.report.Refuse(p.request.Updates, review.RefuseAtomic)
	}
	return len(p.report.Open(p.request.Updates)) == 0
}

// inspected is where the facts of a push came from.
type inspected interface {
	Details(context.Context, []gitwire.RefName) ([]review.Detail, error)
	Outdated(context.Context) (bool, error)
}

// review asks for a verdict, and asks again after describing held refs or waiting for people.
func (p *push) review(ctx context.Context, facts *review.Facts, in inspected) (review.Verdict, error) {
	sub := review.Submission{Grant: p.x.Claims, Facts: facts, Atomic: p.request.Caps.Has(gitwire.CapAtomic)}
	for described := 0; ; {
		verdict, err := p.submit(ctx, sub)
		switch {
		case err != nil:
		case verdict.NeedDetails != nil:
			described++
			if described > 10 {
				return verdict, errors.New("the issuer keeps asking for details")
			}
			limited, cancel := p.repo.LimitTime(ctx)
			sub.Details, err = in.Details(limited, verdict.NeedDetails)
			cancel()
		case verdict.Hold != nil:
			described = 0
			err = p.wait(ctx, verdict.Hold, in)
		default:
			return verdict, nil
		}
		if err != nil {
			return review.Verdict{}, err
		}
	}
}

// submit adds what may have changed since the last time: the repository's listing, and the request waited for.
func (p *push) submit(ctx context.Context, sub review.Submission) (review.Verdict, error) {
	listed, err := p.repo.Listed(ctx)
	if err != nil {
		return review.Verdict{}, err
	}
	sub.Repo, sub.Waited = listed, p.waited
	return p.x.Admission.Review(ctx, p.reviewer, sub)
}

// wait returns when the request has ended or the policy has changed.
func (p *push) wait(ctx context.Context, hold *review.Hold, in inspected) error {
	p.waited = hold.Request
	p.x.Note(zap.String("request", p.waited))
	if err := hold.Wait(ctx, p.reply, p.await); err != nil {
		return err
	}
	outdated, err := in.Outdated(ctx)
	if err == nil && outdated {
		return errOutdated
	}
	return err
}

func (p *push) await(ctx context.Context, watch string) (bool, error) {
	if p.server.Stopping() {
		return false, refusal.Unavailable.Errorf("%s", review.Restarting(p.waited))
	}
	return p.reviewer.Await(ctx, watch)
}

const recordTimeout = 30 * time.Second

// record puts the end of the push in the log and the audit chain, before git hears of it.
func (p *push) record() {
	outcome := review.Outcome{Grant: p.x.Claims, LFSObjects: len(p.uploaded), LFSSize: lfs.TotalSize(p.uploaded)}
	counts := map[review.Result]int{}
	for _, u := range p.request.Updates {
		result, sent := p.results[u.Ref]
		if !sent {
			result = review.Refused
		}
		counts[result]++
		outcome.Refs = append(outcome.Refs, review.RefOutcome{Update: u, Result: result, Reason: p.report[u.Ref]})
	}
	for result, count := range counts {
		p.x.Note(zap.Int(string(result), count))
	}
	if p.recorded {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.x.Context()), recordTimeout)
	defer cancel()
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = time.Second / 4
	options := []backoff.RetryOption{backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(recordTimeout)}
	// Only what has gone upstream is worth waiting out a restart of the store.
	if len(p.results) == 0 {
		options = append(options, backoff.WithMaxTries(1))
	}
	store := func() (struct{}, error) { return struct{}{}, p.reviewer.Record(ctx, outcome) }
	_, err := backoff.Retry(ctx, store, options...)
	if err != nil {
		p.server.Log.Error("cannot record the outcome of a push", zap.String("grant_id", p.x.Claims.ID),
			zap.Reflect("refs", outcome.Refs), zap.Error(err))
	}
}
