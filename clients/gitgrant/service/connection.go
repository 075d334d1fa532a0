package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// connection is one run of the helper.
type connection struct {
	account *account
	log     *slog.Logger
	fromGit pktline.Reader
	helper  io.Writer
	toGit   io.Writer
	target  api.Target
	harness string
}

// helperWriter ends the connection's work when the helper is gone.
type helperWriter struct {
	conn io.Writer
	gone context.CancelFunc
}

func (w helperWriter) Write(p []byte) (int, error) {
	n, err := w.conn.Write(p)
	if err != nil {
		w.gone()
	}
	return n, err
}

// serveGit upgrades the connection, and serves one of git's services on it.
func (s *service) serveGit(from caller, w http.ResponseWriter, r *http.Request) error {
	request := local.ParseGitRequest(r.URL.Query())
	a, err := from.account()
	if err != nil {
		return err
	}
	target, err := parseTarget(request.URL)
	if err != nil {
		return err
	}
	if !s.keepWarm {
		// This is for the host file, which may be read-only. The next call reports any other fault.
		_, _, _ = a.renew(r.Context())
	}
	conn, fromGit, err := upgrade(w)
	if err != nil {
		return err
	}
	defer s.running.Done()
	defer conn.Close()

	// The request's context will not do: a push goes on after the helper has closed its side.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	c := &connection{
		account: a,
		log:     s.log,
		fromGit: pktline.NewReader(fromGit),
		helper:  helperWriter{conn, cancel},
		target:  target,
		harness: from.harness,
	}
	c.toGit = c.band(pktline.BandData)
	err = c.run(ctx, request)
	switch {
	case err == nil:
		_, _ = io.WriteString(c.helper, pktline.FlushPkt)
	case ctx.Err() == nil:
		s.log.Info("git command failed", "repo", target.Repo, "service", request.Service, "error", err)
		_ = c.fail(err) // the helper may be gone
	}
	return nil
}

func (c *connection) band(band pktline.Band) io.Writer { return pktline.NewBandWriter(c.helper, band) }

// fail tells the helper why it gets nothing, and whether it may still read the repository if that is public.
func (c *connection) fail(cause error) error {
	band := pktline.BandFatal
	_, answered := refusal.As(cause)
	if refusal.Is(cause, api.CodeUncovered) || answered && c.account.refused.Load() {
		band = local.BandUncovered
	}
	_, err := io.WriteString(c.band(band), cause.Error())
	return err
}

func parseTarget(remote string) (api.Target, error) {
	u, err := url.Parse(remote)
	if err != nil {
		return api.Target{}, refusal.Invalid.Errorf(
			"the remote's URL is not a valid https URL; correct it with `git remote set-url`")
	}
	name, err := reponame.Parse(u.EscapedPath())
	if err != nil {
		return api.Target{}, refusal.Invalid.Errorf("%v", err)
	}
	return api.Target{Origin: baseurl.OriginOf(u), Repo: name}, nil
}

func (c *connection) run(ctx context.Context, request local.GitRequest) error {
	switch request.Service {
	case string(gitwire.UploadPack):
		return (&fetch{conn: c, readyPacks: request.ReadyPacks}).run(ctx)
	case string(gitwire.ReceivePack):
		return c.push(ctx)
	case local.LFSService:
		return c.serveLFS(ctx)
	case local.LFSMissingService:
		return c.surveyLFS(ctx, lfs.MissingRoute, api.GrantRequest{Op: grant.Fetch, LFS: true})
	case local.LFSWantedService:
		return c.surveyLFS(ctx, lfs.WantedRoute, api.GrantRequest{Op: grant.Push})
	case "git-upload-archive":
		return errors.New(review.RefuseArchive)
	}
	return fmt.Errorf("%q is not carried through the gateway; use git fetch or git push", request.Service)
}

// accept tells git that the connection stands, and gives it the advertisement.
func (c *connection) accept(advertisement []byte) error {
	_, err := c.toGit.Write(append([]byte("\n"), advertisement...))
	return err
}

// permit is a grant in hand.
type permit struct {
	api.GrantAnswer
	taken time.Time
}

// aging reports whether the grant should be replaced before it is used.
func (p *permit) aging() bool { return time.Since(p.taken) > grant.Lifetime/2 }

// ask gets a grant. It waits out a held fetch, with wait lines on git's stderr.
func (c *connection) ask(ctx context.Context, req api.GrantRequest) (*permit, error) {
	req.Target, req.Harness = c.target, c.harness
	ask := func(waited string) (api.GrantAnswer, *review.Hold, error) {
		req.Waited = waited
		answer, err := apiclient.Call(ctx, c.account.gateway, api.Grant, req)
		return answer, answer.Hold, err
	}
	answer, err := askPastHolds(ask, func(hold *review.Hold) error {
		return c.account.await(ctx, hold, c.band(pktline.BandProgress))
	})
	if err != nil {
		return nil, err
	}
	return &permit{answer, time.Now()}, nil
}

// send makes one request of a git service; without a body, for the advertisement. Each extension is a header to set.
func (c *connection) send(ctx context.Context, p *permit, service gitwire.Service, body io.Reader, extensions ...string) (*http.Response, error) {
	header, path := http.Header{}, "info/refs?service="+string(service)
	if body != nil {
		path = string(service)
		header.Set("Content-Type", service.MediaType("request"))
	}
	if service == gitwire.UploadPack {
		header.Set("Git-Protocol", "version=2")
	}
	for _, name := range extensions {
		header.Set(name, "1")
	}
	return c.request(ctx, p, path, header, body)
}

// request calls the endpoint. A refusal is a *refusal.Error.
func (c *connection) request(ctx context.Context, p *permit, path string, header http.Header, body io.Reader) (*http.Response, error) {
	if _, err := baseurl.Parse(p.RepoURL); err != nil {
		return nil, fmt.Errorf("the gateway named a bad endpoint: %w", err)
	}
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, p.RepoURL+"/"+path, body)
	if err != nil {
		return nil, err
	}
	req.Header = header
	req.Header.Set("Accept-Encoding", "identity")
	resp, err := c.account.gateway.Do(req, p.Grant)
	if err != nil {
		return nil, err
	}
	mediaType := resp.Header.Get("Content-Type")
	if resp.StatusCode == http.StatusOK && strings.HasPrefix(mediaType, "application/x-git") {
		return resp, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // only to quote it
	if !strings.HasPrefix(mediaType, "text/plain") {
		text = nil
	}
	message := cmp.Or(strings.TrimSpace(string(text)), "the gateway answered "+resp.Status+" in place of git; ask its operator to check the git_endpoint directive")
	return nil, jsonhttp.KindOf(resp.StatusCode).Errorf("%s", safetext.Line(message))
}

// advertisement reads a service's advertisement, without the HTTP preamble.
func (c *connection) advertisement(ctx context.Context, p *permit, service gitwire.Service) ([]byte, error) {
	resp, err := c.send(ctx, p, service, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	packets := pktline.NewReader(resp.Body)
	if err := gitwire.SkipPreamble(packets); err != nil {
		return nil, brokeOff(err)
	}
	text, err := io.ReadAll(packets)
	return text, brokeOff(err)
}

func brokeOff(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the transfer from the gateway broke off (%w); try again", err)
}
