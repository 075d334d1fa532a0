package receive

import (
	"context"
	"maps"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// git lfs push supplies content for pointers that the upstream already has. The machine first asks which objects
// are wanted, and by which ref. It then pushes the content with an update that leaves each such ref where it is,
// so that the grant, the rules, the hold and the records are those of any push.

// SurveyLFS answers which objects the upstream lacks and, under a grant to push, which ref points to each.
func (s *Server) SurveyLFS(x *exchange.Exchange) error {
	ctx := x.Context()
	repo, err := s.Repositories.OpenGranted(ctx, x.Claims)
	if err != nil {
		return err
	}
	objects, err := lfs.ReadList(pktline.NewReader(x.Request.Body))
	if err != nil {
		return refusal.Invalid.Errorf("the gateway cannot read this list of LFS objects: %v", err)
	}
	missing, err := repo.Remote.MissingLFS(ctx, objects)
	if err != nil {
		return err
	}
	var found map[lfs.Object]*inspect.Pointed
	if x.Service == gitwire.ReceivePack && len(missing) > 0 {
		found, err = findPointers(ctx, repo, missing)
		if err != nil {
			return err
		}
	}
	var lacks []lfs.Lack
	for _, object := range missing {
		lack := lfs.Lack{Object: object}
		if pointed := found[object]; pointed != nil {
			lack.Ref, lack.Tip = pointed.Ref.Name, pointed.Ref.ID
		}
		lacks = append(lacks, lack)
	}
	return x.Answer("application/x-git-lfs-list", lfs.EncodeLacks(lacks))
}

// withHistory does work on the upstream's branches and tags as they now stand.
func withHistory(ctx context.Context, repo *repository.Repository, work repository.Work) error {
	adv, err := repo.ReadAdvertisement(ctx)
	if err != nil {
		return err
	}
	defaultBranch, err := repo.DefaultBranch(ctx)
	if err != nil {
		return err
	}
	history := repository.History{Refs: adv.Refs, DefaultBranch: defaultBranch}
	return repo.InQuarantine(ctx, adv.Caps.Format(), history, work)
}

// findPointers looks in the default branch, then in the user's own branches, other branches and tags.
func findPointers(
	ctx context.Context, repo *repository.Repository, objects []lfs.Object,
) (map[lfs.Object]*inspect.Pointed, error) {
	var found map[lfs.Object]*inspect.Pointed
	err := withHistory(ctx, repo, func(ctx context.Context, q *inspect.Quarantine) error {
		isOwn, err := ownBranches(ctx, repo, q.Refs)
		if err != nil {
			return err
		}
		var mainline, own, branches, tags []gitwire.Ref
		for _, ref := range q.Refs {
			switch {
			case ref.Name == q.DefaultBranch:
				mainline = append(mainline, ref)
			case isOwn[ref.Name]:
				own = append(own, ref)
			case ref.Name.IsBranch():
				branches = append(branches, ref)
			case ref.Name.IsTag():
				tags = append(tags, ref)
			}
		}
		found, err = q.FindPointers(ctx, objects, mainline, own, branches, tags)
		return err
	})
	return found, err
}

func ownBranches(
	ctx context.Context, repo *repository.Repository, refs []gitwire.Ref,
) (map[gitwire.RefName]bool, error) {
	isOwn := map[gitwire.RefName]bool{}
	var branches []review.RefFacts
	for _, ref := range refs {
		if ref.Name.IsBranch() {
			facts := review.RefFacts{Update: gitwire.Update{Ref: ref.Name}, Change: review.Update}
			branches = append(branches, facts)
		}
	}
	exemption, err := repo.Exemption(ctx, branches, nil)
	for _, name := range exemption.Own {
		isOwn[name] = true
	}
	return isOwn, err
}

func (p *push) onlySupplies(upload *spool) bool {
	moves := func(u gitwire.Update) bool { return u.Old != u.New || u.New.IsZero() }
	return len(upload.objects) > 0 && !slices.ContainsFunc(p.request.Updates, moves)
}

// supply stores all of the content or none.
func (p *push) supply(ctx context.Context, upload *spool) error {
	objects := slices.Collect(maps.Keys(upload.objects))
	if len(objects) > lfs.MaxSupplied {
		return refusal.Denied.Errorf("over %d LFS objects came at once; send them in parts", lfs.MaxSupplied)
	}
	if !p.request.Caps.Has(gitwire.CapAtomic) || len(p.report) > 0 {
		return refusal.Denied.Errorf("LFS content without commits must come as one atomic push; run git lfs push")
	}
	supply, err := p.inspectSupply(ctx, objects, upload)
	if err != nil {
		return err
	}
	verdict, err := p.review(ctx, &supply.Facts, supply)
	if err != nil {
		return err
	}
	if !p.applyVerdict(verdict) {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := p.checkStillPointed(ctx, objects); err != nil {
		return err
	}
	if err := p.uploadLFS(ctx, objects, upload); err != nil {
		return err
	}
	p.conclude(p.request.Updates, review.Landed, "")
	return nil
}

func (p *push) inspectSupply(ctx context.Context, objects []lfs.Object, upload *spool) (*inspect.Supply, error) {
	var supply *inspect.Supply
	err := withHistory(ctx, p.repo, func(ctx context.Context, q *inspect.Quarantine) error {
		current := repository.ValuesOf(q.Refs)
		var mainline, others []gitwire.Ref
		for _, u := range p.request.Updates {
			switch ref := (gitwire.Ref{Name: u.Ref, ID: u.Old}); {
			case current[u.Ref] != u.Old:
				return refusal.Denied.Errorf("the ref has moved upstream; run git lfs push again")
			case u.Ref == q.DefaultBranch:
				mainline = append(mainline, ref)
			default:
				others = append(others, ref)
			}
		}
		found, err := q.FindPointers(ctx, objects, mainline, others)
		if err != nil {
			return err
		}
		if err := checkAllFound(objects, found); err != nil {
			return err
		}
		q.LFS = upload.objects
		supply, err = q.InspectSupply(ctx, p.request.Updates, found)
		return err
	})
	return supply, err
}

// checkStillPointed catches a pointer that has gone during a hold. In a push that moves refs the upstream would.
func (p *push) checkStillPointed(ctx context.Context, objects []lfs.Object) error {
	adv, err := p.repo.ReadAdvertisement(ctx)
	if err != nil || len(p.stale(adv)) == 0 {
		return err
	}
	found, err := findPointers(ctx, p.repo, objects)
	if err != nil {
		return err
	}
	return checkAllFound(objects, found)
}

func checkAllFound(objects []lfs.Object, found map[lfs.Object]*inspect.Pointed) error {
	for _, object := range objects {
		if found[object] == nil {
			return refusal.Denied.Errorf("%s", lfs.Unwanted(object))
		}
	}
	return nil
}
