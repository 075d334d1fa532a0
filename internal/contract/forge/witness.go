package forge

import (
	"context"

	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Witness finds out what became of a change whose outcome was never reported.
type Witness interface {
	// ReadBack returns an outcome for each update, as far as the upstream's present state tells.
	ReadBack(context.Context, Inquiry) (Findings, error)
}

// Inquiry asks about an allowed push, or an allowed merge.
type Inquiry struct {
	Call
	Updates []gitwire.Update `json:"updates,omitempty"`
	Merge   *MergePlan       `json:"merge,omitempty"`
}

// Findings answer an Inquiry.
type Findings struct {
	Refs    []review.RefOutcome `json:"refs"`
	Differs string              `json:"differs,omitempty"` // as in MergeOutcome
}
