package review

import "github.com/gitgrant/gitgrant/internal/git/gitwire"

// Exemption is what an inspection may leave out. Chiefly that is, on a user's own branch,
// what comes unchanged from the default branch or from a branch that no agent can change freely.
type Exemption struct {
	Own     []gitwire.RefName `json:"own,omitempty"`     // among the pushed refs
	Guarded []gitwire.RefName `json:"guarded,omitempty"` // among the upstream's branches
	// SecretsMayMove is set where no rule confines a secret to some paths.
	// One that the repository holds is then no finding, wherever it goes.
	SecretsMayMove bool `json:"secrets_may_move,omitempty"`
}

// ExemptionQuery asks for the Exemption of a push.
type ExemptionQuery struct {
	RepoQuery
	User string `json:"user"`
	// Refs are the updates that do more than add new commits, each with its Change and no other fact.
	Refs     []RefFacts        `json:"refs"`
	Branches []gitwire.RefName `json:"branches"` // all that the upstream has
}
