// Package api declares the issuer's calls and their messages, for server and clients alike.
package api

import (
	"regexp"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const prefix = "/gitgrant/v1/"

// Calls of an agent's machine. The first two need a proof alone, the rest a session too.
var (
	Enrol       = jsonhttp.Route[EnrolRequest, Machine]{Path: prefix + "enroll"}
	OpenSession = jsonhttp.Route[jsonhttp.None, Session]{Path: prefix + "session"}
	GetScope    = jsonhttp.Route[jsonhttp.None, Scope]{Path: prefix + "scope"}
	Grant       = jsonhttp.Route[GrantRequest, GrantAnswer]{Path: prefix + "grant", MaxBody: 32 << 20}
	Await       = jsonhttp.Route[string, bool]{Path: prefix + "await"}
)

// Errors that a machine acts on.
const (
	CodeSession   refusal.Code = "session"   // open a new one
	CodeClock     refusal.Code = "clock"     // correct the proof's time
	CodeUncovered refusal.Code = "uncovered" // the repository can be read only if it is public
)

// EnrolRequest registers the key that signed the request's proof.
type EnrolRequest struct {
	Token string `json:"token"` // one-time, confirmed by a person, or a workload's OIDC token
	Name  string `json:"name"`
	// KeyHidden says that the machine's service keeps the key from agents. An agent could say so too, so the key
	// lasts only if the person who allowed the enrolment has said the same.
	KeyHidden bool `json:"key_hidden,omitempty"`
}

// Machine is an enrolled key.
type Machine struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	User     string    `json:"user"`
	Workload string    `json:"workload,omitempty"`
	Enrolled time.Time `json:"enrolled"`
	Expires  time.Time `json:"expires,omitzero"` // never, for a key that agents cannot read
	LastSeen time.Time `json:"last_seen,omitzero"`
	Revoked  time.Time `json:"revoked,omitzero"`
}

// Session is a short-lived token that only the machine's key can use.
type Session struct {
	Token string    `json:"token"`
	Hosts []string  `json:"hosts"` // the origin of each upstream
	Time  time.Time `json:"time"`  // by the gateway's clock
	// RenewBy is when the machine's key runs out, unless its person renews it. A workload's has no such time.
	RenewBy time.Time `json:"renew_by,omitzero"`
}

// Target is a repository as git's URL names it.
type Target struct {
	Origin string        `json:"origin"`
	Repo   reponame.Name `json:"repo"`
}

// Scope is what a machine must know of its gateway, whatever its user's roles.
type Scope struct {
	Governed route.Table `json:"governed"`
	Host     GatewayHost `json:"host"`
}

// GatewayHost says where the issuer keeps what no agent may reach. A machine that is that host checks that none can.
type GatewayHost struct {
	Name        string   `json:"name,omitempty"`
	SecretFiles []string `json:"secret_files,omitempty"`
	// Caddy's admin API is on a socket or on a port, unless it is off.
	AdminSocket string `json:"admin_socket,omitempty"`
	AdminPort   string `json:"admin_port,omitempty"`
}

// GrantRequest asks for a grant. A push asks twice: to open, and then with its updates.
type GrantRequest struct {
	Target
	Asker
	Op grant.Op `json:"op"`

	LFS bool `json:"lfs,omitempty"` // the fetch is of LFS objects

	Updates    []gitwire.Update `json:"updates,omitempty"`
	Atomic     bool             `json:"atomic,omitempty"`
	HasOptions bool             `json:"has_options,omitempty"`
	Signed     bool             `json:"signed,omitempty"`
}

var harnessShape = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}/[A-Za-z0-9._+-]{1,64}$`)

// ValidHarness reports whether a harness is named as NAME/VERSION.
func ValidHarness(harness string) bool { return harnessShape.MatchString(harness) }

// GrantAnswer holds a grant, unless a fetch is held or every update is refused.
type GrantAnswer struct {
	Grant   string         `json:"grant,omitempty"`
	RepoURL string         `json:"repo_url,omitempty"` // at the endpoint
	RepoID  string         `json:"repo_id,omitempty"`
	Refused gitwire.Report `json:"refused,omitempty"` // the grant names the other updates
	Hold    *review.Hold   `json:"hold,omitempty"`
}
