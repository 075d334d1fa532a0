package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

const (
	lfsMediaType = "application/vnd.git-lfs+json"
	lfsBatchSize = 100
	lfsParallel  = 32
)

// lfsAction is a request that the LFS server has prepared. It holds credentials.
type lfsAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

type lfsAnswer struct {
	lfs.Object
	Actions struct{ Download, Upload, Verify *lfsAction } `json:"actions"`
	Error   *struct {
		Code int `json:"code"`
	} `json:"error"`
}

// batch fails if the upstream refuses any of the objects.
func (r *Remote) batch(ctx context.Context, operation string, access Access, objects []lfs.Object) ([]lfsAnswer, error) {
	answers, err := r.askBatch(ctx, operation, access, objects)
	for _, answer := range answers {
		if answer.Error != nil {
			return nil, r.refusedLFS(operation, answer)
		}
	}
	return answers, err
}

func (r *Remote) refusedLFS(operation string, answer lfsAnswer) error {
	status := answer.Error.Code
	return Failure("%s refused to %s LFS object %.10s (%d %s); check that it was pushed, and the LFS quota",
		r.upstream.Name, operation, answer.OID, status, http.StatusText(status))
}

func (r *Remote) askBatch(
	ctx context.Context, operation string, access Access, objects []lfs.Object,
) ([]lfsAnswer, error) {
	body, err := json.Marshal(struct {
		Operation string       `json:"operation"`
		Transfers []string     `json:"transfers"`
		Objects   []lfs.Object `json:"objects"`
	}{operation, []string{"basic"}, objects})
	if err != nil {
		return nil, err
	}
	answer, err := r.exchange(ctx, post("info/lfs/objects/batch", access, lfsMediaType, lfsMediaType, body))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	var batch struct{ Objects []lfsAnswer }
	if data, err := io.ReadAll(io.LimitReader(answer, 8<<20)); err != nil || json.Unmarshal(data, &batch) != nil {
		return nil, Failure("%s gave no valid answer on LFS objects; try again", r.upstream.Name)
	}
	answers := make([]lfsAnswer, len(objects))
	for i, object := range objects {
		at := slices.IndexFunc(batch.Objects, func(a lfsAnswer) bool { return a.OID == object.OID })
		if at < 0 {
			return nil, Failure("%s gave no answer on LFS object %.10s; try again", r.upstream.Name, object.OID)
		}
		answers[i] = batch.Objects[at]
		answers[i].Object = object
	}
	return answers, nil
}

// act carries out an action. The token goes along only to the upstream itself, and no header follows a redirect.
func (r *Remote) act(ctx context.Context, method string, action *lfsAction, access Access, mediaType string, body *io.SectionReader) (io.ReadCloser, error) {
	header := http.Header{}
	if body.Size() > 0 {
		header.Set("Content-Type", mediaType)
	}
	if mediaType == lfsMediaType {
		header.Set("Accept", mediaType)
	}
	for name, value := range action.Header {
		header.Set(name, value)
	}
	target, err := url.Parse(action.Href)
	if err == nil && baseurl.OriginOf(target) == r.upstream.Origin && header.Get("Authorization") == "" && target.RawQuery == "" {
		token, err := r.token(ctx, access)
		if err != nil {
			return nil, err
		}
		header.Set("Authorization", "Basic "+token.basic())
	}
	if err != nil {
		return nil, r.insecureStorage()
	}
	send := func() (io.ReadCloser, error) {
		if !r.mayStoreAt(target) {
			return nil, backoff.Permanent(r.insecureStorage())
		}
		content := io.NewSectionReader(body, 0, body.Size())
		resp, err := r.do(ctx, method, target.String(), header.Clone(), content, body.Size())
		if err != nil {
			return nil, err
		}
		if resp.StatusCode/100 == 2 {
			return resp.Body, nil
		}
		resp.Body.Close()
		switch {
		case resp.StatusCode/100 == 3 && method == http.MethodGet:
			header = http.Header{}
			target, err = resp.Location()
			if err != nil {
				return nil, backoff.Permanent(r.insecureStorage())
			}
		case resp.StatusCode < http.StatusInternalServerError:
			return nil, backoff.Permanent(errors.New(resp.Status))
		}
		return nil, errors.New(resp.Status)
	}
	answer, err := backoff.Retry(ctx, send,
		backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(4), backoff.WithMaxElapsedTime(0))
	if err != nil && refusal.KindOf(err) != refusal.UpstreamFailed {
		return nil, Failure("the LFS storage of %s failed (%v); try again", r.upstream.Name, err)
	}
	return answer, err
}

// mayStoreAt reports whether a storage URL is as safe to call as the upstream itself.
func (r *Remote) mayStoreAt(target *url.URL) bool {
	if _, err := baseurl.ParseOrigin(baseurl.OriginOf(target)); err != nil {
		return false
	}
	return target.Scheme == "https" || !strings.HasPrefix(r.upstream.Origin, "https:")
}

func (r *Remote) insecureStorage() error {
	return Failure("%s named an LFS storage URL that is not https; ask the gateway's operator", r.upstream.Name)
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// DownloadLFS opens an object's content.
func (r *Remote) DownloadLFS(ctx context.Context, object lfs.Object) (io.ReadCloser, error) {
	answers, err := r.batch(ctx, "download", Read, []lfs.Object{object})
	if err != nil {
		return nil, err
	}
	if answers[0].Actions.Download == nil {
		return nil, Failure("%s does not offer LFS object %.10s; check that it was pushed", r.upstream.Name, object.OID)
	}
	return r.act(ctx, http.MethodGet, answers[0].Actions.Download, Read, "", sectionOf(nil))
}

// IsOwnLFS reports whether a URL of any kind names this repository's own LFS server.
func (r *Remote) IsOwnLFS(server string) bool {
	remote := route.Parse(strings.TrimSuffix(strings.TrimRight(server, "/"), "/info/lfs"))
	name := strings.TrimSuffix(strings.Trim(remote.Path, "/"), ".git")
	return remote.IsOn(r.upstream.Origin) && strings.EqualFold(name, string(r.repo.Name))
}

// MissingLFS returns the objects that the upstream does not have. Where it does not say, that is an error.
func (r *Remote) MissingLFS(ctx context.Context, objects []lfs.Object) (missing []lfs.Object, _ error) {
	for chunk := range slices.Chunk(objects, lfsBatchSize) {
		answers, err := r.askBatch(ctx, "download", Read, chunk)
		if err != nil {
			return nil, err
		}
		for _, answer := range answers {
			switch {
			case answer.Error == nil && answer.Actions.Download != nil:
			case answer.Error == nil, answer.Error.Code == http.StatusNotFound, answer.Error.Code == http.StatusGone:
				missing = append(missing, answer.Object)
			default:
				return nil, r.refusedLFS("download", answer)
			}
		}
	}
	return missing, nil
}

// UploadLFS stores the objects that the upstream lacks, and returns those that it has sent, also beside an error.
func (r *Remote) UploadLFS(ctx context.Context, objects []lfs.Object, content func(lfs.Object) *io.SectionReader) (sent []lfs.Object, _ error) {
	var mu sync.Mutex
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(lfsParallel)
	for chunk := range slices.Chunk(objects, lfsBatchSize) {
		answers, err := r.batch(ctx, "upload", Write, chunk)
		if err != nil {
			err = cmp.Or(uploads.Wait(), err)
			return sent, err
		}
		for _, answer := range slices.DeleteFunc(answers, func(a lfsAnswer) bool { return a.Actions.Upload == nil }) {
			uploads.Go(func() error {
				body, err := r.act(ctx, http.MethodPut, answer.Actions.Upload, Write, "application/octet-stream", content(answer.Object))
				if err != nil {
					return err
				}
				body.Close()
				mu.Lock()
				sent = append(sent, answer.Object)
				mu.Unlock()
				return r.verifyLFS(ctx, answer)
			})
		}
	}
	err := uploads.Wait()
	return sent, err
}

func (r *Remote) verifyLFS(ctx context.Context, answer lfsAnswer) error {
	if answer.Actions.Verify == nil {
		return nil
	}
	object, err := json.Marshal(answer.Object)
	if err != nil {
		return err
	}
	body, err := r.act(ctx, http.MethodPost, answer.Actions.Verify, Write, lfsMediaType, sectionOf(object))
	if err == nil {
		body.Close()
	}
	return err
}
