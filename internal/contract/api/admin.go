package api

import (
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Calls that need an admin's token.
var (
	Invite        = jsonhttp.Route[InviteRequest, Invitation]{Path: prefix + "admin/enroll"}
	ListMachines  = jsonhttp.Route[jsonhttp.None, []Machine]{Path: prefix + "admin/machines"}
	RevokeMachine = jsonhttp.Route[string, Machine]{Path: prefix + "admin/machines/revoke"}
	RenewMachine  = jsonhttp.Route[Renewal, Machine]{Path: prefix + "admin/machines/renew"}
	ListRepos     = jsonhttp.Route[string, []RepoAccess]{Path: prefix + "admin/repos"}
	ReadAudit     = jsonhttp.Route[AuditQuery, []Record]{Path: prefix + "admin/audit"}
	VerifyAudit   = jsonhttp.Route[KnownCheckpoints, Chain]{Path: prefix + "admin/audit/verify"}
	SignAudit     = jsonhttp.Route[jsonhttp.None, Checkpoint]{Path: prefix + "admin/audit/checkpoint"}
	CreateLink    = jsonhttp.Route[InviteRequest, Link]{Path: prefix + "admin/link"}
	ListPeople    = jsonhttp.Route[jsonhttp.None, []Person]{Path: prefix + "admin/people"}
	ForgetPerson  = jsonhttp.Route[string, Person]{Path: prefix + "admin/people/forget"}
	ListKeys      = jsonhttp.Route[jsonhttp.None, []SigningKey]{Path: prefix + "admin/keys"}
	RotateKey     = jsonhttp.Route[jsonhttp.None, SigningKey]{Path: prefix + "admin/keys/rotate"}
	Simulate      = jsonhttp.Route[Scenario, Simulation]{Path: prefix + "admin/simulate", MaxBody: 4 << 20}
	CreateToken   = jsonhttp.Route[TokenRequest, Token]{Path: prefix + "admin/tokens/create"}
	ListTokens    = jsonhttp.Route[jsonhttp.None, []Token]{Path: prefix + "admin/tokens"}
	RevokeToken   = jsonhttp.Route[string, Token]{Path: prefix + "admin/tokens/revoke"}
)

// InviteRequest asks for a one-time enrolment token or sign-in link.
type InviteRequest struct {
	User string        `json:"user"`
	TTL  time.Duration `json:"ttl"`
	// NoExpiry is the admin's word that the machine runs the packaged service, whose key agents cannot read.
	NoExpiry bool `json:"no_expiry,omitempty"`
}

// Renewal gives a machine's key a new lifetime, or with NoExpiry an endless one.
type Renewal struct {
	Machine  string `json:"machine"`
	NoExpiry bool   `json:"no_expiry,omitempty"`
}

// Invitation is a one-time enrolment token.
type Invitation struct {
	Token   string    `json:"token"`
	User    string    `json:"user"`
	Gateway string    `json:"gateway"`
	Expires time.Time `json:"expires"`
}

// RepoAccess is a listed repository and the roles that cover it.
type RepoAccess struct {
	Upstream string `json:"upstream"`
	review.Repo
	Fetch []string `json:"fetch"`
	Push  []string `json:"push"`
}

// TokenKind says what a token for gitgrantctl can do.
type TokenKind string

// The kinds of token.
const (
	// FirstAdmin comes from the gateway's host, and ends when an admin signs in. It administers and makes
	// tokens, but is nobody, so it cannot approve.
	FirstAdmin TokenKind = "first-admin"
	// Automation has the rights named at its creation. It neither approves nor makes tokens.
	Automation TokenKind = "automation"
	// Personal does what the user's roles allow.
	Personal TokenKind = "person"
	// StoredLogin is Personal less all that widens anyone's access, since an agent may read its file.
	StoredLogin TokenKind = "login"
	// Console is a browser's session. It works only as a cookie.
	Console TokenKind = "console"
)

// TokenRequest asks for a token: a person's if it names a user, else for automation.
type TokenRequest struct {
	Name   string        `json:"name"`
	User   string        `json:"user,omitempty"`
	Rights Rights        `json:"rights,omitempty"`
	TTL    time.Duration `json:"ttl"`
}

// Token is a credential for gitgrantctl. Its secret is shown once.
type Token struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Kind    TokenKind `json:"kind"`
	User    string    `json:"user,omitempty"`
	Rights  Rights    `json:"rights,omitempty"` // of an automation token
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
	Secret  string    `json:"secret,omitempty"`
}

// SigningKey is the public side of a key that signs grants.
type SigningKey struct {
	ID      string    `json:"id"`
	Active  time.Time `json:"active"`           // when it starts to sign
	Retires time.Time `json:"retires,omitzero"` // when it stops being published
}

// Scenario is an imagined fetch, push, tool call or shell command.
type Scenario struct {
	User       string            `json:"user"`
	Groups     []string          `json:"groups,omitempty"` // at the identity provider
	Upstream   string            `json:"upstream,omitempty"`
	Repo       reponame.Name     `json:"repo"`
	Properties []review.Property `json:"properties,omitempty"`
	Op         grant.Op          `json:"op"`
	Ref        gitwire.RefName   `json:"ref,omitempty"`
	Change     review.Change     `json:"change,omitempty"`
	Paths      []string          `json:"paths,omitempty"`
	Size       int64             `json:"size,omitempty"`
	Author     string            `json:"author,omitempty"`
	Message    string            `json:"message,omitempty"`
	Secret     string            `json:"secret,omitempty"` // a detector that finds something
	Tool       forge.Tool        `json:"tool,omitempty"`
	Command    string            `json:"command,omitempty"`
	// Workflows is what the upstream's credential can do. The gateway fills it in.
	Workflows review.WorkflowAccess `json:"-"`
}

// Simulation is what policy would do with a Scenario.
type Simulation struct {
	Effect Effect   `json:"effect"`
	Role   string   `json:"role,omitempty"`
	Rules  []string `json:"rules,omitempty"`
	Needs  string   `json:"needs,omitempty"`
	Reason string   `json:"reason,omitempty"`
	Record Entry    `json:"record"`
}
