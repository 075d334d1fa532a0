package forge

import (
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// MergeMethod is how a pull request's commits get onto its base.
type MergeMethod string

// GitHub's three methods.
const (
	ByMerge  MergeMethod = "merge"
	BySquash MergeMethod = "squash"
	ByRebase MergeMethod = "rebase"
)

// MergeQuery asks about a pull request.
type MergeQuery struct {
	Call
	Details bool `json:"details,omitempty"` // also describe it for an approver
}

// Merge is what merging a pull request would do now, by a trial merge.
type Merge struct {
	Plan    MergePlan       `json:"plan"`
	Facts   review.Facts    `json:"facts"` // of one ref
	Details []review.Detail `json:"details,omitempty"`
}

// MergePlan is a merge that was tried.
type MergePlan struct {
	// Update names the base branch, its tip at the trial as Old, and the pull request's head as New.
	gitwire.Update
	// Title is the first line of the commit that a merge or a squash makes.
	Title  string      `json:"title,omitempty"`
	Result MergeResult `json:"result"`
}

// MergeResult is what a merge brings to its base. An approval stands while this stays the same, wherever the base is.
type MergeResult struct {
	Source  string `json:"source"`  // a digest of the pull request's commits and the merge's message
	Patch   string `json:"patch"`   // a digest of the change to the base's files
	Commits int    `json:"commits"` // how many the merge makes
}

// MergeOrder is an allowed merge.
type MergeOrder struct {
	Call
	Plan      MergePlan `json:"plan"`
	Workflows bool      `json:"workflows,omitempty"`
}

// MergeOutcome is how a merge ended. For one that landed, the ref and both ids are read back from the upstream.
type MergeOutcome struct {
	review.RefOutcome
	// Differs says how the result is not the one that was decided, or why that is unknown.
	Differs string `json:"differs,omitempty"`
}
