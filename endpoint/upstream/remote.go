package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// ErrLost marks a request that may have reached the upstream, but whose answer did not come back.
var ErrLost = errors.New("the connection was lost")

// Remote is one repository on an upstream.
type Remote struct {
	// Key names the repository through renames.
	Key      string
	upstream *Upstream
	repo     Repo
	idle     time.Duration
}

// request is one exchange under the repository's URL. Its body can be sent again.
type request struct {
	path   string
	access Access
	// sends and accepts are the media types of the body and of the answer.
	sends, accepts string
	body           func() io.Reader // nil for a GET
	size           int64
	// once is set where a request that may have arrived must not be sent again.
	once bool
}

func post(path string, access Access, sends, accepts string, body []byte) request {
	return request{path: path, access: access, sends: sends, accepts: accepts, body: func() io.Reader { return bytes.NewReader(body) }, size: int64(len(body))}
}

// Advertisement opens the service's first answer.
func (r *Remote) Advertisement(ctx context.Context, service gitwire.Service) (io.ReadCloser, error) {
	access := Read
	if service == gitwire.ReceivePack {
		access = Write
	}
	return r.exchange(ctx, request{path: "info/refs?service=" + string(service), access: access, accepts: service.MediaType("advertisement")})
}

// Command sends a request of protocol version 2.
func (r *Remote) Command(ctx context.Context, cmd *gitwire.Command) (io.ReadCloser, error) {
	const service = gitwire.UploadPack
	return r.exchange(ctx, post(string(service), Read, service.MediaType("request"), service.MediaType("result"), cmd.Encode()))
}

// Push sends commands and a pack. After ErrLost it is not sent again: the caller must read the refs back.
func (r *Remote) Push(ctx context.Context, access Access, updates []gitwire.Update, caps gitwire.Caps, pack *io.SectionReader) (io.ReadCloser, error) {
	const service = gitwire.ReceivePack
	commands := gitwire.EncodePush(updates, caps)
	req := post(string(service), access, service.MediaType("request"), service.MediaType("result"), commands)
	req.once, req.size, req.body = true, req.size+pack.Size(), func() io.Reader {
		return io.MultiReader(bytes.NewReader(commands), io.NewSectionReader(pack, 0, pack.Size()))
	}
	// A forge may run a hook for each ref in silence, as Gitea does. Hanging up would leave the push half done.
	slower := *r
	slower.idle += time.Duration(len(updates)-1) * time.Second
	return slower.exchange(ctx, req)
}

func (r *Remote) exchange(ctx context.Context, req request) (io.ReadCloser, error) {
	u, scope := r.upstream, r.scope(req.access)
	resp, token, err := Call{
		Token: func(ctx context.Context) (Token, error) {
			token, err := r.token(ctx, req.access)
			if err != nil {
				return token, r.explainMove(ctx, err)
			}
			return token, nil
		},
		Send:      func(token Token) (*http.Response, error) { return r.deliver(ctx, req, token) },
		Limit:     &RateLimit{Who: u.Name},
		LagStatus: http.StatusNotFound,
		Renew: func(token Token, _ *http.Response) bool {
			u.tokens.Drop(scope, token)
			return !token.Minted.IsZero()
		},
	}.Do(ctx)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return r.checkType(req, resp)
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 8<<10)) // only to quote it
	resp.Body.Close()
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusNotFound {
		u.tokens.Drop(scope, token)
	}
	return nil, r.explain(ctx, resp, token.Redact(string(text)))
}

// deliver sends the request again where the connection breaks, unless it may be sent only once.
func (r *Remote) deliver(ctx context.Context, req request, token Token) (*http.Response, error) {
	send := func() (*http.Response, error) {
		resp, err := r.send(ctx, req, token)
		if err != nil && (req.once || errors.Is(err, errStalled)) {
			return nil, backoff.Permanent(err)
		}
		return resp, err
	}
	resp, err := backoff.Retry(ctx, send, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(3))
	if err != nil {
		return nil, errors.Join(Failure("%s cannot be reached (%v); try again", r.upstream.Name, err), ErrLost)
	}
	return resp, nil
}

func (r *Remote) scope(access Access) string { return fmt.Sprint(r.repo.ID, " ", access) }

func (r *Remote) token(ctx context.Context, access Access) (Token, error) {
	return r.upstream.tokens.Get(ctx, r.scope(access), func(ctx context.Context) (Token, error) { return r.upstream.credential.Mint(ctx, r.repo, access) })
}

var errStalled = errors.New("it stopped sending or taking data")

// send builds the request from nothing, so no header of the client's reaches the upstream.
func (r *Remote) send(ctx context.Context, req request, token Token) (*http.Response, error) {
	header, method := http.Header{"Authorization": {"Basic " + token.basic()}}, http.MethodGet
	if strings.HasSuffix(req.path, string(gitwire.UploadPack)) {
		header.Set("Git-Protocol", "version=2")
	}
	var body io.Reader
	if req.body != nil {
		method, body = http.MethodPost, req.body()
		header.Set("Content-Type", req.sends)
		header.Set("Accept", req.accepts)
	}
	return r.do(ctx, method, fmt.Sprintf("%s/%s.git/%s", r.upstream.Origin, r.repo.Name, req.path), header, body, req.size)
}

// do makes a request that ends when the other side stalls. Its errors leave out the URL.
func (r *Remote) do(ctx context.Context, method, target string, header http.Header, source io.Reader, size int64) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(r.idle, func() { cancel(errStalled) })
	finish := func() { watchdog.Stop(); cancel(nil) }
	var body io.Reader
	if size > 0 {
		body = readerFunc(func(p []byte) (int, error) { watchdog.Reset(r.idle); return source.Read(p) })
	}
	var resp *http.Response
	out, err := http.NewRequestWithContext(ctx, method, target, body)
	if err == nil {
		out.ContentLength, out.Header = size, header
		out.Header.Set("User-Agent", "git/2 gitgrant/"+version.Build)
		resp, err = r.upstream.http.Do(out)
	}
	if err != nil {
		finish()
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return nil, err
	}
	// The clock runs only while a read waits, so a slow client is not taken for a stalled upstream.
	answer := resp.Body
	resp.Body = watchedBody{
		readerFunc: func(p []byte) (int, error) {
			watchdog.Reset(r.idle)
			defer watchdog.Stop()
			return answer.Read(p)
		},
		close: func() error { defer finish(); return answer.Close() },
	}
	return resp, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type watchedBody struct {
	readerFunc
	close func() error
}

func (b watchedBody) Close() error { return b.close() }

func (r *Remote) checkType(req request, resp *http.Response) (io.ReadCloser, error) {
	got, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	lfsAsJSON := req.accepts == lfsMediaType && got == "application/json" // as GitHub answers
	if got != req.accepts && !lfsAsJSON {
		resp.Body.Close()
		return nil, errors.Join(Failure("%s did not answer as a git server; ask the gateway's operator to check its URL", r.upstream.Name), ErrLost)
	}
	return resp.Body, nil
}

// explain words a refusal. Redirects are never followed: the token stays with the name that was decided.
func (r *Remote) explain(ctx context.Context, resp *http.Response, text string) error {
	name, repo := r.upstream.Name, r.repo.Name
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		return Failure("%s refused the gateway's credential; ask the gateway's operator to check it", name)
	case status == http.StatusNotFound:
		return r.explainMove(ctx, Failure("%s no longer gives the gateway access to %s; ask an admin", name, repo))
	case status/100 == 3:
		return r.explainMove(ctx, Failure("%s says that %s has moved; use its new name, or ask an admin", name, repo))
	case status >= http.StatusInternalServerError:
		return errors.Join(Failure("%s failed with %s; try again", name, resp.Status), ErrLost)
	}
	return Failure("%s refused access to %s (%s); ask an admin", name, repo, safetext.Cut(strings.TrimSpace(text), 300))
}

// explainMove replaces an error where the repository turns out to have been renamed.
func (r *Remote) explainMove(ctx context.Context, err error) error {
	d := &r.upstream.directory
	d.recheck(ctx, r.repo.Name, "refused")
	if now := d.latest.Load().byID[r.repo.ID]; now != nil && now.Name.Key() != r.repo.Name.Key() {
		// Whether the caller may learn the new name is the issuer's to say, at the next grant.
		return refusal.Conflict.Errorf("%s was renamed; run the command again to see its new name", r.repo.Name)
	}
	return err
}
