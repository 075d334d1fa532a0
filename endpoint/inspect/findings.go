package inspect

import (
	"context"

	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// suspect is a match, until it is known whether the repository already holds its value.
type suspect struct {
	secrets.Match
	finding review.Finding
	into    *[]review.Finding
	change  *fileChange // where it is in a file's content
}

// report turns matches into findings. A value that the repository holds is one only where a rule may confine it.
func (r *reading) report(ctx context.Context, matches map[scanned][]secrets.Match) error {
	suspects, err := r.listSuspects(ctx, matches)
	if err != nil || len(suspects) == 0 {
		return err
	}
	known, err := r.findKnown(ctx, suspects)
	if err != nil {
		return err
	}
	for _, s := range suspects {
		path, isKnown := known[s.Secret]
		if s.WholeFile && !r.fresh[s.change.after] {
			isKnown = true
		}
		if isKnown {
			free, err := r.secretsMayMove(ctx)
			if err != nil {
				return err
			}
			if free || s.change != nil && path == s.change.path {
				continue
			}
			s.finding.Known, s.finding.KnownAt = true, path
		}
		if err := secrets.Mask(ctx, &s.finding.Path, &s.finding.KnownAt); err != nil {
			return err
		}
		*s.into = append(*s.into, s.finding)
	}
	return nil
}

func (r *reading) listSuspects(ctx context.Context, matches map[scanned][]secrets.Match) ([]suspect, error) {
	var suspects []suspect
	inText := func(id gitwire.OID, into *[]review.Finding) {
		for _, m := range matches[scanned{id: id}] {
			suspects = append(suspects, suspect{m, finding(m, id, "", messageLine(r.texts[id], m.Line)), into, nil})
		}
	}
	inName := func(name string, at review.Finding, into *[]review.Finding) error {
		found, err := secrets.Find(ctx, "", []byte(name))
		for _, m := range found {
			at.Detector, at.Fingerprint, at.InName = m.Detector, m.Fingerprint(), true
			suspects = append(suspects, suspect{m, at, into, nil})
		}
		return err
	}
	for i := range r.Facts.Commits {
		commit := &r.Facts.Commits[i]
		if !commit.New {
			continue
		}
		inText(commit.ID, &commit.Findings)
		changes := r.diffs[comparison{to: commit.ID}]
		for n, change := range changes {
			for _, m := range matches[change.scanned()] {
				found := finding(m, commit.ID, change.path, m.Line)
				suspects = append(suspects, suspect{m, found, &commit.Findings, &changes[n]})
			}
			if change.oldMode != patch.Absent {
				continue
			}
			place := review.Finding{Object: commit.ID, Path: change.path}
			if err := inName(change.path, place, &commit.Findings); err != nil {
				return nil, err
			}
		}
		if len(suspects) > secrets.MaxMatches {
			return nil, secrets.ErrTooMany
		}
	}
	for _, ref := range r.refs {
		for _, tag := range ref.tags {
			inText(tag, &ref.Findings)
		}
		if ref.Change != review.Create {
			continue
		}
		if err := inName(string(ref.Ref), review.Finding{}, &ref.Findings); err != nil {
			return nil, err
		}
	}
	return suspects, nil
}

func finding(m secrets.Match, object gitwire.OID, path string, line int) review.Finding {
	return review.Finding{Detector: m.Detector, Object: object, Path: path, Line: line, Fingerprint: m.Fingerprint()}
}
