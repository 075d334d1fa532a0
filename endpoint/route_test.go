package endpoint

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// A route that is accepted has one spelling.
func FuzzRoute(f *testing.F) {
	for _, seed := range []struct {
		post, accepted bool
		target         string
	}{
		{false, true, "acme/app.git/info/refs?service=git-upload-pack"},
		{true, true, "acme/app.git/git-receive-pack"},
		{true, false, "acme/%2e%2e.git/git-receive-pack?service=git-upload-pack"},
		{false, true, "acme/app.git/lfs/" + strings.Repeat("a", 64) + "-1"},
		{true, true, "acme/app.git/lfs/missing"},
		{true, true, "acme/app.git/lfs/wanted"},
	} {
		if _, ok := parseRoute(httptest.NewRequest(methodOf[seed.post], Prefix+seed.target, nil)); ok != seed.accepted {
			f.Errorf("%s: accepted is %t", seed.target, ok)
		}
		f.Add(seed.post, seed.target)
	}
	f.Fuzz(func(t *testing.T, post bool, target string) {
		u, err := url.ParseRequestURI(Prefix + target)
		if err != nil {
			return
		}
		got, ok := parseRoute(&http.Request{Method: methodOf[post], URL: u})
		want := string(got.service)
		if got.advertise {
			want = "info/refs?service=" + want
		} else if got.lfs != nil {
			want = lfs.Route + got.lfs.String()
		} else if got.lfsSurvey && got.service == gitwire.UploadPack {
			want = lfs.MissingRoute
		} else if got.lfsSurvey {
			want = lfs.WantedRoute
		}
		if ok && (strings.TrimSuffix(target, "?") != string(got.repo)+".git/"+want || post == (got.advertise || got.lfs != nil)) {
			t.Fatalf("%q is read as %+v", target, got)
		}
	})
}

var methodOf = map[bool]string{true: http.MethodPost, false: http.MethodGet}
