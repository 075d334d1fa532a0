package receive

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// examined is an inspected push and all that it holds on to.
type examined struct {
	upstream   *gitwire.Advertisement
	mirror     *mirror.Mirror
	quarantine *inspect.Quarantine
	inspection *inspect.Inspection
	outgoing   *outgoing
}

func (ex *examined) close() {
	if ex.outgoing != nil {
		ex.outgoing.close()
	}
	if ex.quarantine != nil {
		ex.quarantine.Repo.Remove()
	}
	ex.mirror.Release()
}

// absorb gives the mirror what has landed: the client's pack where that holds nothing else, and otherwise
// the one that went upstream. The mirror's work then owns the quarantine and the outgoing pack.
func (ex *examined) absorb(sent io.Reader) {
	quarantine, out := ex.quarantine, ex.outgoing
	ex.quarantine, ex.outgoing = nil, nil
	landed := func(ctx context.Context, into gitcmd.Repo) error {
		if err := ex.inspection.HandOver(ctx, out.tips, into); !errors.Is(err, inspect.ErrMore) {
			return err
		}
		return mirror.FromPack(sent)(ctx, into)
	}
	ex.mirror.Absorb(landed, 20*time.Millisecond, out.tips, func() {
		out.close()
		quarantine.Repo.Remove()
	})
}

// examine returns nil where no ref is left to review. When an inspection fails or refuses, the cause may lie with the
// gateway: refs that have moved since it read them, or a damaged mirror. Then it tries once more.
func (p *push) examine(ctx context.Context, upload *spool) (*examined, error) {
	adv, remembered := p.repo.RecentAdvertisement()
	if remembered && len(p.stale(adv)) > 0 {
		remembered = false
	}
	for retried := false; ; retried = true {
		var err error
		if !remembered || retried {
			adv, err = p.repo.ReadAdvertisement(ctx)
			if err != nil {
				return nil, err
			}
		}
		maps.Copy(p.report, p.stale(adv))
		if p.nothingLeft() {
			return nil, nil
		}
		ex := &examined{upstream: adv}
		ex.mirror, err = p.repo.Mirror(adv.Caps.Format())
		if err != nil {
			return nil, err
		}
		err = p.inspect(ctx, ex, upload)
		// Another replica may have shown git a newer commit, which git then does not send.
		mayBeStale := err == nil && remembered && !retried && len(ex.inspection.Refused) > 0
		if err == nil && !mayBeStale {
			maps.Copy(p.report, ex.inspection.Refused)
			if !p.nothingLeft() {
				return ex, nil
			}
		}
		_, gitFailed := errors.AsType[*gitcmd.Error](err)
		retry := mayBeStale
		if gitFailed && !retried {
			damaged := ex.mirror.Damaged(ctx)
			retry = damaged || remembered
		}
		ex.close()
		if !retry {
			return nil, err
		}
	}
}

// stale refuses the updates that do not start from the upstream's value, whose kind of change is therefore unknown.
func (p *push) stale(adv *gitwire.Advertisement) gitwire.Report {
	current, refused := repository.ValuesOf(adv.Refs), gitwire.Report{}
	for _, u := range p.report.Open(p.request.Updates) {
		switch {
		case u.Old.Format() != adv.Caps.Format():
			refused[u.Ref] = "the repository uses another object format; clone it again"
		case !current.Holds(u.Ref, u.Old):
			refused[u.Ref] = "the ref has moved upstream; fetch, then push again"
		}
	}
	return refused
}

// maxUnsent bounds the histories that are fetched for one push.
const maxUnsent = 8

// inspect also fetches history that the upstream has outside its branches and tags, if the push stands
// on that. A shallow clone of a pull request does: git takes the upstream to have it, and cannot send it.
func (p *push) inspect(ctx context.Context, ex *examined, upload *spool) error {
	var fetched []gitwire.OID
	for {
		err := p.inspectOnce(ctx, ex, upload)
		unsent, ok := errors.AsType[inspect.Unsent](err)
		if !ok || len(fetched) == maxUnsent || slices.Contains(fetched, unsent.ID) {
			return err
		}
		fetched = append(fetched, unsent.ID)
		fetchErr := ex.mirror.Ensure(ctx, bestEffort{p.reply}, []gitwire.OID{unsent.ID}, gitwire.Tips(ex.upstream.Refs))
		if fetchErr != nil {
			return errors.Join(err, fetchErr)
		}
		ex.quarantine.Repo.Remove()
	}
}

func (p *push) inspectOnce(ctx context.Context, ex *examined, upload *spool) error {
	defaultBranch, err := p.repo.DefaultBranchAmong(ctx, ex.upstream.Refs)
	if err != nil {
		return err
	}
	history := repository.History{Refs: ex.upstream.Refs, DefaultBranch: defaultBranch}
	ex.quarantine, err = p.repo.Quarantine(ctx, ex.mirror, history, bestEffort{p.reply})
	if err != nil {
		return err
	}
	ex.quarantine.LFS = upload.objects
	limited, cancel := p.repo.LimitTime(ctx)
	defer cancel()
	if p.request.HasPack() {
		ex.quarantine.Upload = upload.pack
	}
	updates := p.report.Open(p.request.Updates)
	// Most pushes pass whole, so their pack is built during the inspection.
	_, err = ex.quarantine.Inspect(limited, updates, func(in *inspect.Inspection) (err error) {
		ex.inspection = in
		ex.outgoing, err = p.buildPack(ctx, ex, in.Refused.Open(updates))
		return err
	})
	return err
}

// outgoing is the pack for the upstream, built from some tips and nothing else.
type outgoing struct {
	tips   []gitwire.OID
	file   *os.File
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (p *push) buildPack(ctx context.Context, ex *examined, updates []gitwire.Update) (*outgoing, error) {
	file, err := p.server.TempFile()
	if err != nil {
		return nil, err
	}
	ctx, cancel := p.repo.LimitTime(context.WithoutCancel(ctx))
	out := &outgoing{tips: gitwire.NewTips(updates), file: file, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(out.done)
		if len(out.tips) > 0 {
			out.err = ex.inspection.Pack(ctx, out.tips, ex.upstream.Caps, file)
		}
	}()
	return out, nil
}

// packFor returns the finished pack of exactly these updates.
func (p *push) packFor(ctx context.Context, ex *examined, updates []gitwire.Update) (_ *outgoing, err error) {
	if !slices.Equal(ex.outgoing.tips, gitwire.NewTips(updates)) {
		ex.outgoing.close()
		ex.outgoing, err = p.buildPack(ctx, ex, updates)
		if err != nil {
			return nil, err
		}
	}
	<-ex.outgoing.done
	if ex.outgoing.err != nil {
		ex.mirror.Damaged(ctx)
	}
	return ex.outgoing, ex.outgoing.err
}

func (o *outgoing) close() {
	o.cancel()
	<-o.done
	o.file.Close()
}
