package endpoint

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// push is one POST with commands: spooled, inspected, reviewed, and only then forwarded.
type push struct {
	*call
	*gitwire.Push
	reviewer review.Reviewer
	reply    *reply

	report  gitwire.Report
	results map[gitwire.RefName]review.Result // of the refs that were sent upstream
	// settled is set where the issuer refused every ref, and so has recorded the end already.
	settled  bool
	uploaded []lfs.Object
	waited   string // the request that the push has last waited for
}

func (c *call) receivePack() error {
	// Without this, HTTP/1 drops the rest of the upload once a refusal is written. HTTP/2 needs nothing.
	_ = http.NewResponseController(c.w).EnableFullDuplex()
	defer c.drain()
	packets := pktline.NewReader(c.r.Body)
	request, err := gitwire.ReadPush(packets)
	if err != nil {
		return refusal.Invalid.Errorf("the gateway cannot take this push: %v", err)
	}
	if len(request.Updates) == 0 {
		return c.answer("result", nil) // git's probe, or a shallow clone with nothing to push
	}
	p := &push{
		call: c, Push: request, reply: &reply{push: request, out: &resultWriter{c}},
		report: gitwire.Report{}, results: map[gitwire.RefName]review.Result{},
	}
	switch {
	case c.claims.Refs != nil:
		p.reviewer = c.Plain
	case c.claims.Updates != "" && c.Issuer != nil:
		p.reviewer = c.Issuer
	default:
		p.report.Refuse(p.Updates, "the grant names no update; push through gitgrant, which asks for one that does")
		return p.reply.finish(p.report)
	}
	if err := c.spend(); err != nil {
		return err
	}
	stop := review.WhileRunning(c.reportRunning)
	defer stop()
	if err := p.run(c.r.Context(), packets); err != nil {
		c.note(zap.NamedError("refusal", err))
		p.report.Refuse(p.Updates, p.reason(err))
	}
	p.record()
	return p.reply.finish(p.report)
}

// drain reads what is left of the upload, since a client that is cut off while writing never reads why.
func (c *call) drain() {
	if c.begun {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.Copy(io.Discard, c.r.Body)
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Time{})
	}
}

func (p *push) reason(err error) string {
	if worded, ok := errors.AsType[inspect.Refusal](err); ok {
		return string(worded)
	}
	switch cause := context.Cause(p.r.Context()); {
	case errors.Is(cause, context.Canceled):
		return "git left before the push was decided"
	case cause != nil:
		err = cause
	case errors.Is(err, syscall.ENOSPC), strings.Contains(err.Error(), "No space left"):
		return "the gateway's disk is full, and nothing was changed; ask its operator to make room, then push again"
	}
	_, message := wording(err)
	return message
}

func (p *push) run(ctx context.Context, body pktline.Reader) error {
	if !p.claims.Names(p.Updates) {
		return inspect.Refusal("these updates are not the ones that the grant names; push again")
	}
	maps.Copy(p.report, review.AlwaysRefused(p.Updates, p.HasOptions, p.Signed))
	if p.nothingLeft() {
		return nil
	}
	if err := p.openRemote(); err != nil {
		return err
	}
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
	if err := p.uploadLFS(ctx, ex.inspection.LFSObjects(p.report.Open(p.Updates)), upload); err != nil {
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
	for _, u := range p.report.Open(p.Updates) {
		if !allowed[u.Ref] {
			p.report[u.Ref] = "the issuer gave no verdict; push again"
		}
	}
	if p.nothingLeft() {
		p.settled = len(verdict.Refused) == len(p.Updates)
		return false
	}
	return true
}

// nothingLeft spreads a refusal over an atomic push, and reports whether every ref has its answer.
func (p *push) nothingLeft() bool {
	if p.Caps.Has(gitwire.CapAtomic) && len(p.report) > 0 {
		p.report.Refuse(p.Updates, review.RefuseAtomic)
	}
	return len(p.report.Open(p.Updates)) == 0
}

// inspected is where the facts of a push came from.
type inspected interface {
	Details(context.Context, []gitwire.RefName) ([]review.Detail, error)
	Outdated(context.Context) (bool, error)
}

// review asks for a verdict, and asks again after describing held refs or waiting for people.
func (p *push) review(ctx context.Context, facts *review.Facts, in inspected) (review.Verdict, error) {
	sub := review.Submission{Grant: p.claims, Facts: facts, Atomic: p.Caps.Has(gitwire.CapAtomic)}
	for described := 0; ; {
		sub.Waited = p.waited
		verdict, err := p.reviewer.Review(ctx, sub)
		switch {
		case err != nil:
		case verdict.NeedDetails != nil:
			if described++; described > 10 {
				return verdict, errors.New("the issuer keeps asking for details")
			}
			limited, cancel := p.limitTime(ctx)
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

// wait returns when the request has ended or the policy has changed.
func (p *push) wait(ctx context.Context, hold *review.Hold, in inspected) error {
	p.waited = hold.Request
	p.note(zap.String("request", p.waited))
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
	if p.Stopping() {
		return false, inspect.Refusal(review.Restarting(p.waited))
	}
	return p.reviewer.Await(ctx, watch)
}

// record puts the end of the push in the log and the audit chain, before git hears of it.
func (p *push) record() {
	outcome, counts := review.Outcome{Grant: p.claims, LFSObjects: len(p.uploaded), LFSSize: lfs.TotalSize(p.uploaded)}, map[review.Result]int{}
	for _, u := range p.Updates {
		result, sent := p.results[u.Ref]
		if !sent {
			result = review.Refused
		}
		counts[result]++
		outcome.Refs = append(outcome.Refs, review.RefOutcome{Update: u, Result: result, Reason: p.report[u.Ref]})
	}
	for result, count := range counts {
		p.note(zap.Int(string(result), count))
	}
	if p.settled {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.r.Context()), 30*time.Second)
	defer cancel()
	err := p.reviewer.Record(ctx, outcome)
	// What has gone upstream is worth waiting out a restart of the store.
	for pause := time.Second / 4; err != nil && len(p.results) > 0 && upstream.Sleep(ctx, pause) == nil; pause *= 2 {
		err = p.reviewer.Record(ctx, outcome)
	}
	if err != nil {
		p.Log.Error("cannot record the outcome of a push", zap.String("grant_id", p.claims.ID), zap.Reflect("refs", outcome.Refs), zap.Error(err))
	}
}
