package endpoint

import (
	"net/http"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Prefix is the path under which the endpoint's routes stand.
const Prefix = "/git/"

// route is the one reading of a request's method and URL. It alone picks the
// operation that the grant must name, the token's scope and the upstream's URL.
type route struct {
	repo      reponame.Name
	service   gitwire.Service
	advertise bool
	lfs       *lfs.Object // a download, which is a fetch
	lfsSurvey bool        // a question about which objects the upstream lacks
}

var lfsSurveys = map[string]gitwire.Service{lfs.MissingRoute: gitwire.UploadPack, lfs.WantedRoute: gitwire.ReceivePack}

func parseRoute(r *http.Request) (route, bool) {
	parts := strings.SplitN(strings.TrimPrefix(r.URL.EscapedPath(), Prefix), "/", 3)
	if len(parts) != 3 || !strings.HasSuffix(parts[1], ".git") {
		return route{}, false
	}
	name, err := reponame.Parse(parts[0] + "/" + parts[1])
	text, isLFS := strings.CutPrefix(parts[2], lfs.Route)
	if isLFS && r.Method == http.MethodGet && r.URL.RawQuery == "" {
		object, objectErr := lfs.ParseObject(text)
		return route{repo: name, service: gitwire.UploadPack, lfs: &object}, err == nil && objectErr == nil
	}
	if service, ok := lfsSurveys[parts[2]]; ok && r.Method == http.MethodPost && r.URL.RawQuery == "" {
		return route{repo: name, service: service, lfsSurvey: true}, err == nil
	}
	for _, service := range []gitwire.Service{gitwire.UploadPack, gitwire.ReceivePack} {
		advertise := r.Method == http.MethodGet && parts[2] == "info/refs" &&
			r.URL.RawQuery == "service="+string(service)
		post := r.Method == http.MethodPost && parts[2] == string(service) && r.URL.RawQuery == ""
		if advertise || post {
			return route{repo: name, service: service, advertise: advertise}, err == nil
		}
	}
	return route{}, false
}

// dispatch hands an authorised request to the code for its route.
func (e *Endpoint) dispatch(x *exchange.Exchange, to route) error {
	switch {
	case to.isPush():
		return e.receive.Push(x)
	case to.lfsSurvey:
		return e.receive.SurveyLFS(x)
	case to.service == gitwire.ReceivePack:
		return e.receive.Advertise(x)
	case to.lfs != nil:
		return e.upload.DownloadLFS(x, *to.lfs)
	case to.advertise:
		return e.upload.Advertise(x)
	}
	return e.upload.Command(x)
}

func (r route) isPush() bool { return r.service == gitwire.ReceivePack && !r.advertise && !r.lfsSurvey }
