package store

import (
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// storedDetail is one item of a row of request_details.
type storedDetail struct {
	storedUpdate
	Change      review.Change   `json:"change"`
	Added       storedCommits   `json:"added"`
	Merged      int             `json:"merged,omitempty"`
	Dropped     storedCommits   `json:"dropped"`
	Files       storedFiles     `json:"files"`
	Findings    []storedFinding `json:"findings,omitempty"`
	Diff        string          `json:"diff,omitempty"`
	FromDefault []string        `json:"from_default,omitempty"`
	DiffCut     bool            `json:"diff_cut,omitempty"`
}

func storeDetail(v review.Detail) storedDetail {
	return storedDetail{
		storedUpdate: storedUpdate(v.Update), Change: v.Change, Added: storeCommits(v.Added), Merged: v.Merged,
		Dropped: storeCommits(v.Dropped), Files: storedFiles(v.Files), Findings: convert(v.Findings, storeFinding),
		Diff: v.Diff, FromDefault: v.FromDefault, DiffCut: v.DiffCut,
	}
}

func (s storedDetail) load() review.Detail {
	return review.Detail{
		Update: gitwire.Update(s.storedUpdate), Change: s.Change, Added: s.Added.load(), Merged: s.Merged,
		Dropped: s.Dropped.load(), Files: review.Listing[string](s.Files),
		Findings: convert(s.Findings, storedFinding.load), Diff: s.Diff, FromDefault: s.FromDefault,
		DiffCut: s.DiffCut,
	}
}

type storedCommits struct {
	Items []storedCommit `json:"items,omitempty"`
	Total int            `json:"total"`
}

func storeCommits(v review.Listing[review.CommitBrief]) storedCommits {
	return storedCommits{
		Items: convert(v.Items, storeCommit), Total: v.Total,
	}
}

func (s storedCommits) load() review.Listing[review.CommitBrief] {
	return review.Listing[review.CommitBrief]{
		Items: convert(s.Items, storedCommit.load), Total: s.Total,
	}
}

type storedCommit struct {
	ID          gitwire.OID `json:"id"`
	Author      string      `json:"author"`
	Message     string      `json:"message"`
	New         bool        `json:"new,omitempty"`
	FromDefault bool        `json:"from_default,omitempty"`
	Trial       bool        `json:"trial,omitempty"`
	Diff        string      `json:"diff,omitempty"`
}

func storeCommit(v review.CommitBrief) storedCommit { return storedCommit(v) }

func (s storedCommit) load() review.CommitBrief { return review.CommitBrief(s) }

type storedFiles struct {
	Items []string `json:"items,omitempty"`
	Total int      `json:"total"`
}

type storedFinding struct {
	Detector    string      `json:"detector"`
	Object      gitwire.OID `json:"object"`
	Path        string      `json:"path,omitempty"`
	Line        int         `json:"line"`
	InName      bool        `json:"in_name,omitempty"`
	Fingerprint string      `json:"fingerprint"`
	Known       bool        `json:"known,omitempty"`
	KnownAt     string      `json:"known_at,omitempty"`
}

func storeFinding(v review.Finding) storedFinding { return storedFinding(v) }

func (s storedFinding) load() review.Finding { return review.Finding(s) }
