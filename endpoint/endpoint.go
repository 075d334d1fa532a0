// Package endpoint is the git resource server. It checks grants, inspects
// pushes, and is the only part that speaks to the upstream.
package endpoint

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Config is one configuration of an endpoint.
type Config struct {
	// Verifier's audience is the endpoint's own URL.
	Verifier  grant.Verifier
	Upstreams upstream.Set
	// Issuer is gitgrant's, which decides pushes and keeps single use for all endpoints. It is nil behind another.
	Issuer review.Issuer
	// Plain decides the pushes whose grant names its refs.
	Plain  PlainRules
	Limits Limits
	// Stopping reports that the process is shutting down, which ends held pushes.
	Stopping func() bool
	// Observe is told of each request, for metrics. The op is empty where no grant was shown.
	Observe func(op grant.Op, failed bool, took time.Duration)
	Log     *zap.Logger
}

// Limits bound one push, one machine's share, and the wait for an upstream. Zero means the default.
type Limits struct {
	PushSize       int64
	Objects        int
	ObjectSize     int64
	InflatedSize   int64
	InspectTimeout time.Duration
	IdleTimeout    time.Duration
	LFSSize        int64 // of the objects of one push, and of one download
	Transfers      int   // of one machine at once
	Spool          int64 // of one machine's pushes at once
}

// Endpoint serves one Config.
type Endpoint struct {
	Config
	*State
}

// New returns an endpoint.
func New(config Config, state *State) *Endpoint {
	l := &config.Limits
	l.PushSize = cmp.Or(l.PushSize, 2<<30)
	l.Objects = cmp.Or(l.Objects, 1_000_000)
	l.ObjectSize = cmp.Or(l.ObjectSize, 1<<30)
	l.InflatedSize = cmp.Or(l.InflatedSize, 16<<30)
	l.InspectTimeout = cmp.Or(l.InspectTimeout, 10*time.Minute)
	l.IdleTimeout = cmp.Or(l.IdleTimeout, 2*time.Minute)
	l.LFSSize = cmp.Or(l.LFSSize, 5<<30)
	l.Transfers = cmp.Or(l.Transfers, 256)
	l.Spool = cmp.Or(l.Spool, 2*(l.PushSize+l.LFSSize))
	return &Endpoint{config, state}
}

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
	if text, isLFS := strings.CutPrefix(parts[2], lfs.Route); isLFS && r.Method == http.MethodGet && r.URL.RawQuery == "" {
		object, objectErr := lfs.ParseObject(text)
		return route{repo: name, service: gitwire.UploadPack, lfs: &object}, err == nil && objectErr == nil
	}
	if service, ok := lfsSurveys[parts[2]]; ok && r.Method == http.MethodPost && r.URL.RawQuery == "" {
		return route{repo: name, service: service, lfsSurvey: true}, err == nil
	}
	for _, service := range []gitwire.Service{gitwire.UploadPack, gitwire.ReceivePack} {
		advertise := r.Method == http.MethodGet && parts[2] == "info/refs" && r.URL.RawQuery == "service="+string(service)
		if advertise || r.Method == http.MethodPost && parts[2] == string(service) && r.URL.RawQuery == "" {
			return route{repo: name, service: service, advertise: advertise}, err == nil
		}
	}
	return route{}, false
}

// call is one authorised request.
type call struct {
	repository
	route
	w      http.ResponseWriter
	r      *http.Request
	claims *grant.Claims
	fields []zap.Field // for the log line
	begun  bool        // the answer has started
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started, c := time.Now(), &call{repository: repository{Endpoint: e}, w: w, r: r}
	// No header of the upstream's is passed on. These keep proxies from holding back wait lines.
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := c.serve()
	// Strangers must not fill the log.
	level, op := zap.DebugLevel, grant.Op("")
	if c.claims != nil {
		level, op = zap.InfoLevel, c.claims.Op
		c.note(zap.String("grant_id", c.claims.ID), zap.String("user", c.claims.User), zap.String("op", string(op)))
	}
	e.Observe(op, err != nil, time.Since(started))
	e.Log.Log(level, "git request", append(c.fields, zap.String("repo", string(c.repo)), zap.Duration("duration", time.Since(started)), zap.Error(err))...)
	switch {
	case err == nil:
	case c.begun:
		panic(http.ErrAbortHandler) // so that a cut answer cannot pass for a whole one
	default:
		status, message := wording(err)
		http.Error(w, message, status)
	}
}

// Ready reports why the endpoint could not take a push now.
func (e *Endpoint) Ready(ctx context.Context) error {
	file, err := e.mirrors.TempFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.WriteString("."); err == nil && e.Issuer != nil {
		_, err = e.Issuer.Await(ctx, "")
	}
	return err
}

func (c *call) note(fields ...zap.Field) { c.fields = append(c.fields, fields...) }

func (c *call) serve() error {
	var ok bool
	if c.route, ok = parseRoute(c.r); !ok {
		return refusal.NotFound.Errorf("the gateway serves git fetch and push, and this is neither")
	}
	if err := c.authorize(); err != nil {
		return err
	}
	if err := c.shares.take(c.machine(), share{transfers: 1}, c.Limits); err != nil {
		return err
	}
	defer c.shares.give(c.machine(), share{transfers: 1})
	defer c.watchAccess()()
	if c.service == gitwire.ReceivePack && !c.advertise && !c.lfsSurvey {
		return c.receivePack()
	}
	if err := c.openRemote(); err != nil {
		return err
	}
	switch {
	case c.lfsSurvey:
		return c.surveyLFS()
	case c.service == gitwire.ReceivePack:
		return c.advertisePush()
	case c.lfs != nil:
		return c.downloadLFS()
	case !strings.Contains(":"+c.r.Header.Get("Git-Protocol")+":", ":version=2:"):
		return refusal.Invalid.Errorf("the gateway needs git protocol version 2; run git config protocol.version 2")
	case c.advertise:
		return c.advertiseFetch()
	}
	return c.uploadPack()
}

func (c *call) openRemote() (err error) {
	c.remote, err = c.Upstreams.Open(c.r.Context(), c.claims.Upstream, c.repo, c.claims.Repo.ID, c.Limits.IdleTimeout)
	return err
}

// begin starts a successful answer.
func (c *call) begin(mediaType string) {
	c.w.Header().Set("Content-Type", mediaType)
	c.begun = true
}

func (c *call) answer(part string, body []byte) error {
	c.begin(c.service.MediaType(part))
	_, err := c.w.Write(body)
	return err
}

// wording returns what the agent is told of an error. Only errors written for it are passed on.
func wording(err error) (status int, message string) {
	if worded, ok := refusal.As(err); ok {
		return jsonhttp.Status(worded.Kind), worded.Message
	}
	return http.StatusInternalServerError, "the gateway failed and changed nothing; try again, or ask its operator to read the log"
}
