package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// What a page shows at once. Other files open when asked for.
const (
	inlineFiles = 25
	inlineBytes = 96 << 10
)

type requestView struct {
	api.Request
	Refs                []refView
	MayApprove, MayDeny bool
}

// Stamp changes when the request's page would.
func (r requestView) Stamp() string { return fmt.Sprint(r.State, "-", len(r.Votes)) }

type refView struct {
	review.Detail
	Net     diffView
	Commits []commitView
	// Passing are the commits' changes to files that the ref's own diff does not show. They enter its history too.
	Passing []fileDiff
	// Others are the changed paths that no stored diff shows.
	Others []string
}

type commitView struct {
	review.CommitBrief
	URL     string
	Changes diffView
}

type diffView struct {
	Files       []fileDiff
	Plus, Minus int
	Cut         bool
}

// newDiffView gives each file a URL below the given one.
func newDiffView(diff, url string) diffView {
	view := diffView{Files: splitDiff(diff)}
	for i := range view.Files {
		file := &view.Files[i]
		file.URL = fmt.Sprintf("%s/%d", url, i)
		view.Plus += file.Plus
		view.Minus += file.Minus
		view.Cut = view.Cut || file.Cut
	}
	return view
}

func newRefView(request api.Request, n int) refView {
	detail, url := request.Details[n], fmt.Sprintf("%s/%d", request.Path(), n)
	ref := refView{Detail: detail, Net: newDiffView(detail.Diff, url)}
	fromDefault, inNet, inCommits := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, path := range detail.FromDefault {
		fromDefault[path] = true
	}
	for i, file := range ref.Net.Files {
		inNet[file.Path], inNet[file.From] = true, true
		if fromDefault[file.Path] {
			ref.Net.Files[i].Notes = append(file.Notes, "from the default branch")
		}
	}
	for i, brief := range detail.Added.Items {
		commit := commitView{CommitBrief: brief, URL: fmt.Sprintf("%s/commits/%d", url, i)}
		commit.Changes = newDiffView(brief.Diff, commit.URL)
		ref.Commits = append(ref.Commits, commit)
		for _, file := range commit.Changes.Files {
			inCommits[file.Path], inCommits[file.From] = true, true
			if !inNet[file.Path] {
				note := strings.TrimSpace("in " + brief.ID.Short() + " " + brief.Origin())
				file.Notes = append(slices.Clip(file.Notes), note)
				ref.Passing = append(ref.Passing, file)
			}
		}
	}
	ref.Others = slices.DeleteFunc(slices.Clone(detail.Files.Items), func(path string) bool {
		return inNet[path] || inCommits[path]
	})
	return ref
}

// inlineRoom is what is left of a page's room for open files.
type inlineRoom struct{ files, bytes int }

func newInlineRoom() *inlineRoom { return &inlineRoom{inlineFiles, inlineBytes} }

// open renders the files that fit.
func (room *inlineRoom) open(files []fileDiff) {
	for i := range files {
		if file := &files[i]; room.files > 0 && len(file.text) <= room.bytes {
			file.Lines = file.render()
			room.files--
			room.bytes -= len(file.text)
		}
	}
}
