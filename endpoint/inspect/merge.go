package inspect

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// maxRebased is GitHub's limit on the commits of a pull request that is merged by rebasing.
const maxRebased = 100

// Merge is a pull request to merge.
type Merge struct {
	// Update names the base branch, its present tip as Old, and the pull request's head as New.
	gitwire.Update
	Method  forge.MergeMethod
	Message string // of the one commit that a merge or a squash makes
}

// Trial is a merge that was made in the quarantine.
type Trial struct {
	Merge
	forge.MergeResult
	tip     gitwire.OID
	authors []string // the addresses of the pull request's authors
}

// merger makes one trial merge.
type merger struct {
	*Inspection
	Merge
	ids     []gitwire.OID // the pull request's commits, the head first
	commits map[gitwire.OID]draftCommit
}

// TryMerge merges as GitHub would, by the merge's method and from the base's present tip.
func (q *Quarantine) TryMerge(ctx context.Context, merge Merge) (Trial, error) {
	if err := gitcmd.CheckMerges(); err != nil {
		return Trial{}, refusal.Denied.Errorf(
			"the gateway cannot judge a merge, since %v; ask its operator to upgrade git",
			err,
		)
	}
	m := &merger{Inspection: q.newInspection(), Merge: merge, commits: map[gitwire.OID]draftCommit{}}
	if err := m.readCommits(ctx); err != nil {
		return Trial{}, err
	}
	build := m.combine
	if merge.Method == forge.ByRebase {
		build = m.rebase
	}
	made, err := build(ctx)
	if err != nil {
		return Trial{}, err
	}
	q.trial = setOf(made)
	trial := Trial{Merge: merge, tip: made[len(made)-1]}
	trial.Commits = len(made)
	trial.Source = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, gitwire.Distinct(m.ids), merge.Message)))
	for _, id := range m.ids {
		trial.authors = append(trial.authors, m.commits[id].facts(id).Email)
	}
	trial.Patch, err = q.patchDigest(ctx, merge.Old, trial.tip)
	return trial, err
}

func (m *merger) readCommits(ctx context.Context) error {
	base, err := m.mergeBase(ctx, m.Old, m.New)
	if err != nil {
		return err
	}
	if base == "" || base == m.New {
		return refusal.Denied.Errorf("the pull request has no commits on top of its base; push some, or close it")
	}
	if m.ids, err = m.revList(ctx, []gitwire.OID{m.New}, m.Old); err != nil {
		return err
	}
	stop, err := m.startReading(ctx)
	if err != nil {
		return err
	}
	defer stop()
	return m.batch.Each(m.ids, func(obj objects.Object) error {
		text, err := readText(obj)
		if err != nil {
			return err
		}
		m.commits[obj.ID] = parseDraft(text)
		return m.spend(len(text))
	})
}

// combine makes the one commit of a merge or a squash. It is judged as the work of the head's author.
func (m *merger) combine(ctx context.Context) ([]gitwire.OID, error) {
	tree, err := m.mergeTrees(ctx, m.Old, m.New)
	if err != nil {
		return nil, err
	}
	commit := draftCommit{
		tree:    tree,
		parents: []gitwire.OID{m.Old},
		author:  m.commits[m.New].author,
		message: m.Message,
	}
	if m.Method == forge.ByMerge {
		commit.parents = append(commit.parents, m.New)
	}
	id, err := m.writeCommit(ctx, commit)
	return []gitwire.OID{id}, err
}

// rebase makes each commit again on top of the base. It leaves out merges, and commits that change nothing there.
func (m *merger) rebase(ctx context.Context) (made []gitwire.OID, _ error) {
	if len(m.ids) > maxRebased {
		return nil, refusal.Denied.Errorf("GitHub rebases at most %d commits; merge by another method", maxRebased)
	}
	tip := m.Old
	tipTree, err := m.q.resolve(ctx, string(tip)+"^{tree}")
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Backward(m.ids) {
		commit := m.commits[id]
		if len(commit.parents) == 0 {
			return nil, refusal.Denied.Errorf(
				"the pull request holds a commit without a parent; merge by another method",
			)
		}
		if len(commit.parents) > 1 {
			continue
		}
		// The present tree as a sibling of the commit, so that merging the two applies that one commit.
		sibling, err := m.writeCommit(ctx, draftCommit{tree: tipTree, parents: commit.parents})
		if err != nil {
			return nil, err
		}
		if commit.tree, err = m.mergeTrees(ctx, sibling, id); err != nil {
			return nil, err
		}
		if commit.tree == tipTree {
			continue
		}
		commit.parents, tipTree = []gitwire.OID{tip}, commit.tree
		if tip, err = m.writeCommit(ctx, commit); err != nil {
			return nil, err
		}
		made = append(made, tip)
	}
	if made == nil {
		return nil, refusal.Denied.Errorf("the base already has every change of the pull request; close it")
	}
	return made, nil
}

func (m *merger) mergeTrees(ctx context.Context, ours, theirs gitwire.OID) (gitwire.OID, error) {
	out, err := m.git.Output(ctx, nil, "merge-tree", "--write-tree", "--no-messages", string(ours), string(theirs))
	tree, _, _ := strings.Cut(out, "\n")
	if gitcmd.AnsweredNo(err) {
		return "", refusal.Denied.Errorf(
			"the pull request conflicts with %s; merge that branch into it or rebase it, and push",
			safetext.Cut(m.Ref.Short(), 200),
		)
	}
	return gitwire.OID(tree), err
}

func (q *Quarantine) resolve(ctx context.Context, revision string) (gitwire.OID, error) {
	id, err := q.git().Output(ctx, nil, "rev-parse", "--verify", revision)
	return gitwire.OID(strings.TrimSpace(id)), err
}

// patchDigest names the difference between two commits. It stays the same where only the lines' numbers change.
func (q *Quarantine) patchDigest(ctx context.Context, from, to gitwire.OID) (string, error) {
	sum, blobs := sha256.New(), ""
	err := q.reader().Patch(ctx, objects.Comparison{From: from, To: to}, func(line string) error {
		switch {
		case strings.HasPrefix(line, "index "):
			blobs, line = line, ""
		case strings.HasPrefix(line, "Binary files "):
			line = blobs
		case strings.HasPrefix(line, "@@ "):
			line = "@@"
		}
		_, err := io.WriteString(sum, line+"\n")
		return err
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// InspectMerge works out the facts of a trial's result, as of a push to its base.
func (q *Quarantine) InspectMerge(ctx context.Context, trial Trial) (*Inspection, error) {
	in, err := q.Inspect(ctx, []gitwire.Update{{Ref: trial.Ref, Old: trial.Old, New: trial.tip}}, nil)
	if err != nil {
		return nil, err
	}
	if reason := in.Refused[trial.Ref]; reason != "" {
		return nil, refusal.Denied.Errorf("%s", reason)
	}
	// The trial's id means nothing outside the quarantine, so the head stands for it.
	in.refs[0].Update = trial.Update
	ref := &in.Facts.Refs[0]
	ref.Update, ref.ByMerge = trial.Update, true
	if trial.Method == forge.BySquash {
		// A squash holds the work of every author.
		squashed := in.Facts.Commits[in.commitAt[trial.tip]]
		squashed.Findings = nil
		for _, author := range slices.Compact(slices.Sorted(slices.Values(trial.authors))) {
			squashed.Email = author
			ref.Commits = append(slices.Clip(ref.Commits), len(in.Facts.Commits))
			in.Facts.Commits = append(in.Facts.Commits, squashed)
		}
	}
	return in, nil
}

// ReadMerged returns where the base stood before the forge merged, and whether the merge has made the expected patch.
func (q *Quarantine) ReadMerged(
	ctx context.Context, merged gitwire.OID, expected forge.MergeResult,
) (old gitwire.OID, same bool, err error) {
	old, err = q.resolve(ctx, fmt.Sprintf("%s~%d", merged, expected.Commits))
	if err != nil {
		return "", false, err
	}
	digest, err := q.patchDigest(ctx, old, merged)
	return old, digest == expected.Patch, err
}
