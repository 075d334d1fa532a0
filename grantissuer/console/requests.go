package console

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/review"
)

// What a request's page shows at once. Other files open when asked for.
const (
	inlineFiles    = 25
	inlineBytes    = 96 << 10
	recentRequests = 20
)

func (v *visit) inbox() error {
	open, err := v.ListRequests(v.r.Context(), v.caller, api.RequestQuery{})
	if err != nil {
		return err
	}
	ended, err := v.ListRequests(v.r.Context(), v.caller, api.RequestQuery{All: true})
	if err != nil {
		return err
	}
	ended = slices.DeleteFunc(ended, func(r api.Request) bool { return r.State == api.Open })
	return render(v, "inbox", "Inbox", struct{ Open, Ended []api.Request }{open, ended[:min(len(ended), recentRequests)]})
}

type requestView struct {
	api.Request
	Refs                []refView
	MayApprove, MayDeny bool
}

type refView struct {
	review.Detail
	Diffs []fileDiff
	// Others are the changed paths that the diff does not show.
	Others      []string
	Plus, Minus int
}

func (v *visit) load() (api.Request, error) {
	return v.ShowRequest(v.r.Context(), v.caller, v.r.PathValue("id"))
}

func (v *visit) request() error {
	request, err := v.load()
	if err != nil {
		return err
	}
	page := requestView{Request: request}
	if v.MayDecide(v.caller, request) && time.Now().Before(request.Expires) {
		voted := slices.ContainsFunc(request.Votes, func(vote api.Vote) bool { return vote.User == v.caller.User })
		page.MayApprove, page.MayDeny = request.State == api.Open && !voted, request.State == api.Open || request.State == api.Approved
	}
	filesLeft, bytesLeft := inlineFiles, inlineBytes
	for n, detail := range request.Details {
		ref, shown := refView{Detail: detail, Diffs: splitDiff(detail.Diff)}, map[string]bool{}
		for i := range ref.Diffs {
			file := &ref.Diffs[i]
			file.URL, shown[file.Path], shown[file.From] = fmt.Sprintf("%s/%d/%d", request.Path(), n, i), true, true
			if ref.Plus, ref.Minus = ref.Plus+file.Plus, ref.Minus+file.Minus; filesLeft > 0 && len(file.text) <= bytesLeft {
				file.Lines, filesLeft, bytesLeft = file.render(), filesLeft-1, bytesLeft-len(file.text)
			}
		}
		ref.Others = slices.DeleteFunc(slices.Clone(detail.Files.Items), func(path string) bool { return shown[path] })
		page.Refs = append(page.Refs, ref)
	}
	return render(v, "request", request.Asks(), page)
}

// Stamp changes when the request's page would.
func (r requestView) Stamp() string { return fmt.Sprint(r.State, "-", len(r.Votes)) }

func (v *visit) requestState() error {
	request, err := v.FindRequest(v.caller, v.r.PathValue("id"))
	if err == nil {
		_, _ = io.WriteString(v.w, requestView{Request: request}.Stamp())
	}
	return err
}

func (v *visit) requestFile() error {
	request, err := v.load()
	if err != nil {
		return err
	}
	ref, refErr := strconv.ParseUint(v.r.PathValue("ref"), 10, 31)
	at, fileErr := strconv.ParseUint(v.r.PathValue("file"), 10, 31)
	if refErr == nil && fileErr == nil && int(ref) < len(request.Details) {
		if diffs := splitDiff(request.Details[ref].Diff); int(at) < len(diffs) {
			diffs[at].Lines = diffs[at].render()
			return render(v, "file", diffs[at].Path, diffs[at])
		}
	}
	return jsonhttp.Errorf(http.StatusNotFound, "the request has no such file for you to see")
}

func (v *visit) decide() error {
	verdict := v.r.PostFormValue("verdict")
	if verdict != "approve" && verdict != "deny" {
		return jsonhttp.Errorf(http.StatusBadRequest, "choose Approve or Deny")
	}
	request, err := v.Decide(v.r.Context(), v.caller, api.Decision{Request: v.r.PathValue("id"), Approve: verdict == "approve", Comment: v.r.PostFormValue("comment")})
	if err != nil {
		return err
	}
	return v.redirect(request.Path())
}
