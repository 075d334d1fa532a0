package receive

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// forward sends the allowed updates. Only the upstream's word makes one a success.
func (p *push) forward(ctx context.Context, ex *examined, workflows bool) error {
	updates := p.report.Open(p.request.Updates)
	out, err := p.packFor(ctx, ex, updates)
	if err != nil {
		return err
	}
	info, err := out.file.Stat()
	if err != nil {
		return err
	}
	access, pack := upstream.Write, io.NewSectionReader(out.file, 0, info.Size())
	if workflows {
		access = upstream.WriteWorkflows
	}
	caps := slices.Concat(gitwire.Caps{gitwire.CapReport, gitwire.CapSideband}, ex.upstream.Caps.Only("quiet"),
		p.request.Caps.Only(gitwire.CapAtomic), ex.upstream.Caps.Format().Caps())
	defer p.repo.ForgetAdvertisement()
	for resent := false; ; resent = true {
		err := p.send(ctx, access, updates, caps, pack)
		if err == nil {
			break
		}
		if !errors.Is(err, upstream.ErrLost) && !resent {
			return err
		}
		p.x.Note(zap.NamedError("lost", err))
		untouched := p.readBack(ctx, updates)
		if !untouched || resent {
			p.conclude(
				p.report.Open(updates),
				review.Unknown,
				"the upstream's answer was lost, so the outcome is unknown; "+
					"run git fetch to see whether the ref moved",
			)
			break
		}
	}
	if len(out.tips) > 0 &&
		!slices.ContainsFunc(updates, func(u gitwire.Update) bool { return p.results[u.Ref] != review.Landed }) {
		ex.absorb(pack)
	}
	return nil
}

func (p *push) conclude(updates []gitwire.Update, result review.Result, reason string) {
	for _, u := range updates {
		p.results[u.Ref], p.report[u.Ref] = result, reason
	}
}

func (p *push) send(
	ctx context.Context, access upstream.Access, updates []gitwire.Update, caps gitwire.Caps, pack *io.SectionReader,
) error {
	body, err := p.repo.Remote.Push(ctx, access, updates, caps, pack)
	if err != nil {
		return err
	}
	defer body.Close()
	packets := pktline.NewReader(body)
	report, err := gitwire.ReadReport(packets, bestEffort{p.reply})
	if err == nil && len(report.Open(updates)) > 0 {
		err = errors.New("the report leaves out a ref")
	}
	if err != nil {
		return errors.Join(upstream.ErrLost, err)
	}
	_, _ = io.Copy(io.Discard, packets) // reaching the end frees the connection for reuse
	for i, u := range updates {
		result, reason := review.Landed, report[u.Ref]
		if reason != "" {
			result = review.Rejected
		}
		if strings.Contains(reason, "`workflows`") {
			reason += "; ask an admin for a rule that names workflows, or rebase onto the default branch"
		}
		p.conclude(updates[i:i+1], result, reason)
	}
	return nil
}

// readBack asks the upstream where the refs stand after its answer was lost. It
// reports whether none has moved, in which case the push is safe to send again.
func (p *push) readBack(ctx context.Context, updates []gitwire.Update) (untouched bool) {
	adv, err := p.repo.ReadAdvertisement(ctx)
	if err != nil {
		return false
	}
	current := repository.ValuesOf(adv.Refs)
	untouched = true
	for i, u := range updates {
		if current.Holds(u.Ref, u.New) {
			p.conclude(updates[i:i+1], review.Landed, "")
		}
		untouched = untouched && current.Holds(u.Ref, u.Old) && u.Old != u.New
	}
	return untouched
}
