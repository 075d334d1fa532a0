package review

import (
	"slices"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Detail is what an approver sees of one update: all that the ref gains, with no exemption. Secrets in it are masked.
type Detail struct {
	gitwire.Update
	Change Change `json:"change"`
	// Added lists children before their parents.
	Added Listing[CommitBrief] `json:"added"`
	// Merged counts commits from the default branch that Added leaves out. Only requests of store format 1 have any.
	Merged  int                  `json:"merged,omitempty"`
	Dropped Listing[CommitBrief] `json:"dropped"`
	// Files are the paths of Diff and of every commit's diff.
	Files    Listing[string] `json:"files"`
	Findings []Finding       `json:"findings,omitempty"`
	// Diff compares where the ref starts with its new tip, in git's patch format.
	Diff string `json:"diff,omitempty"`
	// FromDefault lists the paths of Diff that the ref takes unchanged from the default branch.
	FromDefault []string `json:"from_default,omitempty"`
	// DiffCut is set where the request does not hold the whole of some diff, commit or message.
	DiffCut bool `json:"diff_cut,omitempty"`
}

// CutMark starts the line that ends a diff or a message where it is cut. In a
// diff no content can pose as it, since each line of content starts with its own marker.
const CutMark = `\ Cut: `

// AnyCut reports whether an approver would see less than all that the updates bring.
func AnyCut(details []Detail) bool {
	return slices.ContainsFunc(details, func(d Detail) bool { return d.DiffCut })
}

// Listing is the start of a list, and the length of the whole.
type Listing[T any] struct {
	Items []T `json:"items,omitempty"`
	Total int `json:"total"`
}

// CommitBrief is a commit as an approver sees it.
type CommitBrief struct {
	ID          gitwire.OID `json:"id"`
	Author      string      `json:"author"`
	Message     string      `json:"message"`
	New         bool        `json:"new,omitempty"`          // to the repository
	FromDefault bool        `json:"from_default,omitempty"` // the default branch has it
	// Trial marks a commit of a trial merge. The forge will make its own, with another id.
	Trial bool `json:"trial,omitempty"`
	// Diff compares the commit with its first parent. For a merge it has the files that differ from every parent.
	Diff string `json:"diff,omitempty"`
}

// Origin says in a few words where a commit that a ref gains comes from, unless that is the push.
func (c CommitBrief) Origin() string {
	switch {
	case c.Trial:
		return "made by the merge, which will give it another id"
	case c.FromDefault:
		return "from the default branch"
	case !c.New:
		return "already in the repository"
	}
	return ""
}
