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
	"strconv"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/safetext"
	"github.com/gitgrant/gitgrant/internal/version"
)

// MaxPause is the longest wait for a rate limit that a command sits out rather than reports.
const MaxPause = 5 * time.Second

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

// request is one exchange of git's HTTP protocol. Its body can be sent again.
type request struct {
	service gitwire.Service
	access  Access
	body    func() io.Reader // nil for an advertisement
	size    int64
}

// Advertisement opens the service's first answer.
func (r *Remote) Advertisement(ctx context.Context, service gitwire.Service) (io.ReadCloser, error) {
	access := Read
	if service == gitwire.ReceivePack {
		access = Write
	}
	return r.exchange(ctx, request{service: service, access: access})
}

// Command sends a request of protocol version 2.
func (r *Remote) Command(ctx context.Context, cmd *gitwire.Command) (io.ReadCloser, error) {
	body := cmd.Encode()
	return r.exchange(ctx, request{gitwire.UploadPack, Read, func() io.Reader { return bytes.NewReader(body) }, int64(len(body))})
}

// Push sends commands and a pack. After ErrLost it is not sent again: the caller must read the refs back.
func (r *Remote) Push(ctx context.Context, access Access, commands []byte, pack *io.SectionReader) (io.ReadCloser, error) {
	body := func() io.Reader {
		return io.MultiReader(bytes.NewReader(commands), io.NewSectionReader(pack, 0, pack.Size()))
	}
	return r.exchange(ctx, request{gitwire.ReceivePack, access, body, int64(len(commands)) + pack.Size()})
}

func (r *Remote) exchange(ctx context.Context, req request) (io.ReadCloser, error) {
	u, scope := r.upstream, fmt.Sprint(r.repo.ID, " ", req.access)
	repeatable := req.service == gitwire.UploadPack || req.body == nil
	for retries := 2; ; {
		token, err := u.tokens.Get(ctx, scope, func(ctx context.Context) (Token, error) { return u.credential.Mint(ctx, r.repo, req.access) })
		if err != nil {
			return nil, r.explainMove(ctx, err)
		}
		resp, err := r.send(ctx, req, token)
		if err != nil {
			if retries--; repeatable && retries >= 0 && ctx.Err() == nil && !errors.Is(err, errStalled) {
				continue
			}
			return nil, errors.Join(Failure("%s cannot be reached (%v); try again", u.Name, err), ErrLost)
		}
		if resp.StatusCode == http.StatusOK {
			return r.checkType(req, resp)
		}
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 8<<10)) // only to quote it
		resp.Body.Close()
		status := resp.StatusCode
		pause, limited := RetryAfter(resp)
		switch refused := status == http.StatusUnauthorized || status == http.StatusNotFound; {
		case refused && token.Lagging():
			err = token.AwaitLag(ctx)
		case status == http.StatusUnauthorized && retries == 2 && !token.Minted.IsZero():
			u.tokens.Drop(scope, token)
			retries--
		case limited && pause <= MaxPause && retries > 0:
			retries--
			err = Sleep(ctx, pause)
		case limited:
			err = RateLimited(u.Name, pause)
		default:
			if refused {
				u.tokens.Drop(scope, token)
			}
			err = r.explain(ctx, resp, token.Redact(string(text)))
		}
		if err != nil {
			return nil, err
		}
	}
}

var errStalled = errors.New("it stopped sending or taking data")

// send builds the request from nothing, so no header of the client's reaches the upstream.
func (r *Remote) send(ctx context.Context, req request, token Token) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(r.idle, func() { cancel(errStalled) })
	finish := func() { watchdog.Stop(); cancel(nil) }
	method, target := http.MethodGet, "info/refs?service="+string(req.service)
	var body io.Reader
	if req.body != nil {
		method, target = http.MethodPost, string(req.service)
		source := req.body()
		body = readerFunc(func(p []byte) (int, error) { watchdog.Reset(r.idle); return source.Read(p) })
	}
	out, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s/%s.git/%s", r.upstream.Origin, r.repo.Name, target), body)
	if err != nil {
		finish()
		return nil, err
	}
	out.ContentLength = req.size
	out.Header.Set("Authorization", "Basic "+token.basic())
	out.Header.Set("User-Agent", "git/2 gitgrant/"+version.Build)
	if req.service == gitwire.UploadPack {
		out.Header.Set("Git-Protocol", "version=2")
	}
	if req.body != nil {
		out.Header.Set("Content-Type", req.service.MediaType("request"))
		out.Header.Set("Accept", req.service.MediaType("result"))
	}
	resp, err := r.upstream.http.Do(out)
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
	want := req.service.MediaType("result")
	if req.body == nil {
		want = req.service.MediaType("advertisement")
	}
	if got, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); got != want {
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
	d.doubt(ctx, r.repo.Name, "refused")
	if now := d.latest.Load().byID[r.repo.ID]; now != nil && now.Name.Key() != r.repo.Name.Key() {
		// Whether the caller may learn the new name is the issuer's to say, at the next grant.
		return jsonhttp.Errorf(http.StatusGone, "%s was renamed; run the command again to see its new name", r.repo.Name)
	}
	return err
}

// RetryAfter reads the wait that a rate-limited answer asks for.
func RetryAfter(resp *http.Response) (pause time.Duration, limited bool) {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if reset, err := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && resp.Header.Get("X-Ratelimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), time.Second), true
	}
	return time.Minute, resp.StatusCode == http.StatusTooManyRequests
}

// RateLimited words a rate limit that is too long to sit out.
func RateLimited(who string, pause time.Duration) error {
	return Failure("%s is limiting the gateway's request rate; try again in %s", who, pause.Round(time.Second))
}
