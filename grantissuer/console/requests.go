package console

import (
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

const recentRequests = 20

func (v *visit) inbox() error {
	open, err := v.Approvals.List(v.r.Context(), v.caller.Viewer(), api.RequestQuery{})
	if err != nil {
		return err
	}
	ended, err := v.Approvals.List(v.r.Context(), v.caller.Viewer(), api.RequestQuery{All: true})
	if err != nil {
		return err
	}
	ended = slices.DeleteFunc(ended, func(r api.Request) bool { return r.State == api.Open })
	return render(v, "inbox", "Inbox", struct{ Open, Ended []api.Request }{open, ended[:min(len(ended), recentRequests)]})
}

func (v *visit) load() (api.Request, error) {
	return v.Approvals.Show(v.r.Context(), v.caller.Viewer(), v.r.PathValue("id"))
}

func (v *visit) request() error {
	request, err := v.load()
	if err != nil {
		return err
	}
	page := requestView{Request: request}
	if v.Approvals.MayDecide(v.caller.Viewer(), request) && time.Now().Before(request.Expires) {
		voted := slices.ContainsFunc(request.Votes, func(vote api.Vote) bool { return vote.User == v.caller.User })
		page.MayApprove, page.MayDeny = request.State == api.Open && !voted, request.State == api.Open || request.State == api.Approved
	}
	room := newInlineRoom()
	for n := range request.Details {
		ref := newRefView(request, n)
		room.open(ref.Net.Files)
		room.open(ref.Passing)
		page.Refs = append(page.Refs, ref)
	}
	return render(v, "request", request.Asks(), page)
}

func (v *visit) requestState() error {
	request, err := v.Approvals.Find(v.r.Context(), v.caller.Viewer(), v.r.PathValue("id"))
	if err == nil {
		_, _ = io.WriteString(v.w, requestView{Request: request}.Stamp())
	}
	return err
}

// place reads a part of the URL that counts among some items.
func (v *visit) place(part string, items int) (int, error) {
	n, err := strconv.Atoi(v.r.PathValue(part))
	if err != nil || n < 0 || n >= items {
		return 0, refusal.NotFound.Errorf("the request has no such %s for you to see", part)
	}
	return n, nil
}

func (v *visit) loadRef() (api.Request, refView, error) {
	request, err := v.load()
	if err != nil {
		return request, refView{}, err
	}
	n, err := v.place("ref", len(request.Details))
	if err != nil {
		return request, refView{}, err
	}
	return request, newRefView(request, n), nil
}

type commitPage struct {
	Request api.Request
	commitView
}

func (v *visit) loadCommit() (commitPage, error) {
	request, ref, err := v.loadRef()
	if err != nil {
		return commitPage{}, err
	}
	n, err := v.place("commit", len(ref.Commits))
	if err != nil {
		return commitPage{}, err
	}
	return commitPage{request, ref.Commits[n]}, nil
}

func (v *visit) requestCommit() error {
	page, err := v.loadCommit()
	if err != nil {
		return err
	}
	newInlineRoom().open(page.Changes.Files)
	return render(v, "commit", "Commit "+page.ID.Short(), page)
}

func (v *visit) requestFile() error {
	_, ref, err := v.loadRef()
	if err != nil {
		return err
	}
	return v.file(ref.Net.Files)
}

func (v *visit) commitFile() error {
	page, err := v.loadCommit()
	if err != nil {
		return err
	}
	return v.file(page.Changes.Files)
}

func (v *visit) file(files []fileDiff) error {
	n, err := v.place("file", len(files))
	if err != nil {
		return err
	}
	files[n].Lines = files[n].render()
	return render(v, "file", files[n].Path, files[n])
}

func (v *visit) decide() error {
	verdict := v.r.PostFormValue("verdict")
	if verdict != "approve" && verdict != "deny" {
		return refusal.Invalid.Errorf("choose Approve or Deny")
	}
	request, err := v.Approvals.Vote(v.r.Context(), v.caller.Viewer(), api.Ballot{
		Request: v.r.PathValue("id"), Approve: verdict == "approve",
		Comment: v.r.PostFormValue("comment"), Unseen: v.r.PostFormValue("unseen") != "",
	})
	if err != nil {
		return err
	}
	return v.redirect(request.Path())
}
