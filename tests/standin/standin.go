// Package standin is a stand-in for GitHub: the App and REST APIs, git over HTTP and Git LFS, on a folder of bare
// repositories. It follows GitHub's documentation and has not been compared with the real one.
//
// The App is installed on the organisation acme. Repositories of any other owner are public.
package standin

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Fixed names of the stand-in.
const (
	ClientID = "Iv23standin"
	Org      = "acme"
	APIPath  = "/api/v3"
	// TokenMarker stands in every installation token, so that a leak can be searched for.
	TokenMarker = "standin.SECRET-marker"

	installationID = 4711
)

// Server is the stand-in.
type Server struct {
	Root   string // holds OWNER/NAME.git
	AppKey *rsa.PrivateKey
	// UserToken may do anything with any repository, as a person's token might.
	UserToken string
	// NoWorkflows installs the App without its workflows permission.
	NoWorkflows bool

	api *http.ServeMux

	mu        sync.Mutex
	tokens    map[string]*token
	mints     []Mint
	counts    map[string]int
	known     map[string]int64 // every name that a repository has had
	places    map[int64]string // where each repository last stood
	behaviour Behaviour
	manifests map[string]Manifest // by code

	threadsMu sync.Mutex
	threads   map[int64][]*Thread // by repository
}

// Behaviour holds the ways in which a test can make the stand-in misbehave as GitHub can.
type Behaviour struct {
	// Lag is how many times each new token is refused.
	Lag int
	// Skew puts the stand-in's clock ahead of the real one.
	Skew time.Duration
	// SilentRename serves a former name in place of redirecting it.
	SilentRename bool
	// Intercept sees each request first, and calls next to let it through.
	Intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// Mint is a request for an installation token.
type Mint struct {
	RepositoryIDs []int64           `json:"repository_ids"`
	Permissions   map[string]string `json:"permissions"`
}

type token struct {
	Mint
	expires time.Time
	lag     int
}

// New returns a stand-in.
func New(root string, appKey *rsa.PrivateKey) *Server {
	s := &Server{
		Root: root, AppKey: appKey, UserToken: "user_" + rand.Text(), api: http.NewServeMux(),
		tokens: map[string]*token{}, counts: map[string]int{}, known: map[string]int64{}, places: map[int64]string{},
		manifests: map[string]Manifest{}, threads: map[int64][]*Thread{},
	}
	s.routeAPI()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Date", s.now().UTC().Format(http.TimeFormat))
	next := http.Handler(http.HandlerFunc(s.serveGit))
	switch {
	case strings.HasPrefix(r.URL.Path, APIPath+"/"):
		next = s.api
	case strings.HasPrefix(r.URL.Path, storagePath):
		next = http.HandlerFunc(s.serveStorage)
	case strings.HasSuffix(r.URL.Path, "/settings/apps/new"):
		next = http.HandlerFunc(s.registerManifest)
	}
	if intercept := s.behaves().Intercept; intercept != nil {
		intercept(w, r, next)
		return
	}
	next.ServeHTTP(w, r)
}

// Behave replaces the stand-in's behaviour.
func (s *Server) Behave(b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = b
}

func (s *Server) behaves() Behaviour {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.behaviour
}

func (s *Server) now() time.Time { return time.Now().Add(s.behaves().Skew) }

// ExpireTokens ends every installation token.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tokens {
		t.expires = time.Time{}
	}
}

// Mints returns the token requests so far.
func (s *Server) Mints() []Mint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]Mint(nil), s.mints...)
}

// Count returns how often something was served: "list", "advertise", "ls-refs", "pack" or "push".
func (s *Server) Count(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[what]
}

func (s *Server) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

// liveToken returns nil for a token that is unknown or expired.
func (s *Server) liveToken(secret string) (t *token, lagging bool) {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.tokens[secret]; t == nil || now.After(t.expires) {
		return nil, false
	}
	t.lag--
	return t, t.lag >= 0
}
