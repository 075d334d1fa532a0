package review

import (
	"fmt"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// Change is what an update does to its ref.
type Change string

// The kinds of change. Any move of a tag is Force.
const (
	Create Change = "create"
	Update Change = "update"
	Force  Change = "force"
	Delete Change = "delete"
)

// Changes lists every kind.
var Changes = []Change{Create, Update, Force, Delete}

// Label names the change for an approver. Those that lose history stand out.
func (c Change) Label() string {
	if c == Force || c == Delete {
		return strings.ToUpper(string(c))
	}
	return string(c)
}

// PossibleChanges returns what an update can turn out to be, before its commits are known.
func PossibleChanges(u gitwire.Update) []Change {
	switch {
	case u.New.IsZero():
		return []Change{Delete}
	case u.Old.IsZero():
		return []Change{Create}
	case u.Ref.IsTag() && u.Old == u.New: // it only supplies LFS content, as the push that made it would have
		return []Change{Create}
	case u.Ref.IsTag():
		return []Change{Force}
	}
	return []Change{Update, Force}
}

// Facts are what a push really does. Refs share the commits, which they name by index.
type Facts struct {
	Refs    []RefFacts `json:"refs"`
	Commits []Commit   `json:"commits,omitempty"`
	// Exemption is what the facts leave out. The issuer checks that its policy still gives it.
	Exemption Exemption `json:"exemption,omitzero"`
	// Supplied is set where the push moves no ref, and brings this content for pointers that the refs have.
	Supplied []lfs.Object `json:"supplied,omitempty"`
}

// SupplyText lists what is supplied, for the approver and the record. It is empty for any other push.
func (f *Facts) SupplyText() string {
	if len(f.Supplied) == 0 {
		return ""
	}
	lines := []string{"This moves no ref. It stores Git LFS content that the files below already point to:"}
	for _, object := range f.Supplied {
		lines = append(lines, fmt.Sprintf("sha256:%s, %d bytes", object.OID, object.Size))
	}
	return strings.Join(lines, "\n")
}

// RefFacts are the facts of one update.
type RefFacts struct {
	gitwire.Update
	Change Change `json:"change"`
	// Commits are all that the ref gains, less the Exemption.
	Commits []int `json:"commits,omitempty"`
	// Files differ between where the ref starts and its new tip, less the Exemption.
	Files []File `json:"files,omitempty"`
	// ByMerge is set where the forge is to make the change, by merging a pull request.
	ByMerge bool `json:"by_merge,omitempty"`
	// Findings are those in the ref's name or its annotated tag.
	Findings []Finding `json:"findings,omitempty"`
}

// Commit is one commit of a push.
type Commit struct {
	ID       gitwire.OID `json:"id"`
	Author   string      `json:"author"`
	Email    string      `json:"email"`
	Message  string      `json:"message"`
	New      bool        `json:"new"` // to the repository, and not only to a ref
	Files    []File      `json:"files,omitempty"`
	Findings []Finding   `json:"findings,omitempty"`
}

// File is a changed path.
type File struct {
	Path string `json:"path"`
	// Size is that of the content which the path gets; for an LFS pointer, of what it points to.
	Size int64 `json:"size,omitempty"`
	// Link is set where the path is or was a submodule or a symbolic link, and so may stand for a folder.
	Link bool `json:"link,omitempty"`
}

// WorkflowsFolder is where GitHub asks for a permission of its own.
const WorkflowsFolder = ".github/workflows"

// IsWorkflow reports whether GitHub would run the file.
func (f File) IsWorkflow() bool { return strings.HasPrefix(f.Path, WorkflowsFolder+"/") }

// AllFindings returns the findings in what a ref gains.
func (f *Facts) AllFindings(ref RefFacts) []Finding {
	findings := append([]Finding(nil), ref.Findings...)
	for _, i := range ref.Commits {
		findings = append(findings, f.Commits[i].Findings...)
	}
	return findings
}
