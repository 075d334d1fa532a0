package endpoint

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// Faults 3 and 4: a route that is accepted has one spelling.
func FuzzRoute(f *testing.F) {
	f.Add(false, "acme/app.git/info/refs?service=git-upload-pack")
	f.Add(true, "acme/app.git/git-receive-pack")
	f.Add(true, "acme/%2e%2e.git/git-receive-pack?service=git-upload-pack")
	f.Add(false, "acme/app.git/lfs/"+strings.Repeat("a", 64)+"-1")
	f.Add(true, "acme/app.git/lfs/missing")
	f.Add(true, "acme/app.git/lfs/wanted")
	f.Fuzz(func(t *testing.T, post bool, target string) {
		u, err := url.ParseRequestURI(Prefix + target)
		if err != nil {
			return
		}
		got, ok := parseRoute(&http.Request{Method: map[bool]string{true: http.MethodPost, false: http.MethodGet}[post], URL: u})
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
