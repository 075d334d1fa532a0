package api

import (
	"crypto/sha256"
	"encoding/base32"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Calls that come before a person has a token.
var (
	SignInOptions = jsonhttp.Route[jsonhttp.None, Options]{Path: prefix + "options"}
	Login         = jsonhttp.Route[LoginRequest, Token]{Path: prefix + "login"}
)

// Logout revokes the token that calls it.
var Logout = jsonhttp.Route[jsonhttp.None, Token]{Path: prefix + "logout"}

// CodeNoVoucher says that a one-time secret is wrong or used, or that nobody has confirmed its code yet.
const CodeNoVoucher refusal.Code = "no-voucher"

// ConsolePath is where the console stands under the gateway's URL.
const ConsolePath = "/console/"

// Options describes a gateway to anyone.
type Options struct {
	SSO bool `json:"sso"`
}

// Purpose is what a one-time secret can be exchanged for.
type Purpose string

// The purposes.
const (
	ForEnrolment      Purpose = "enroll"
	ForSignIn         Purpose = "sign-in" // a link, for the console or for gitgrantctl
	ForLogin          Purpose = "login"
	ForApprovingLogin Purpose = "login-approve"
)

// CodeLength is the number of letters and digits in a code.
const CodeLength = 12

// Code is what a person types into the console to confirm a secret that a program has made up.
// So the gateway stores nothing for a caller whom nobody has confirmed.
func (p Purpose) Code(secret string) string {
	sum := sha256.Sum256([]byte(string(p) + " " + secret))
	return base32.StdEncoding.EncodeToString(sum[:])[:CodeLength]
}

// ConfirmPath returns the console's page for such a code.
func (p Purpose) ConfirmPath() string { return ConsolePath + "confirm/" + string(p) }

// LoginRequest exchanges a sign-in link's secret, or a confirmed one, for a token.
type LoginRequest struct {
	Secret  string  `json:"secret"`
	Purpose Purpose `json:"purpose"`
	Approve bool    `json:"approve,omitempty"` // with a link; a confirmation's purpose says so itself
	Name    string  `json:"name"`
}

// Link signs one person in, once.
type Link struct {
	URL     string    `json:"url"`
	User    string    `json:"user"`
	Expires time.Time `json:"expires"`
}

// Person is someone who has signed in through the identity provider.
type Person struct {
	Name      string    `json:"name"`
	Subject   string    `json:"subject"`
	Groups    []string  `json:"groups"`
	Confirmed time.Time `json:"confirmed"`       // when the provider last vouched for them
	Lapsed    time.Time `json:"lapsed,omitzero"` // since when they have had no access
}
