package sso

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

var (
	// ErrGone means that the provider has withdrawn its word.
	ErrGone = errors.New("the provider refused the refresh token")
	// ErrUnconfirmed means that the provider has failed in a way that may mean the same. Dex gives one answer both
	// for a person who has left the directory behind it and for an outage of that directory.
	ErrUnconfirmed = errors.New("the provider could not confirm the refresh token")
)

// Error codes of RFC 6749, section 5.2.
const (
	invalidRequest = "invalid_request"
	invalidClient  = "invalid_client"
	invalidGrant   = "invalid_grant"
)

// styles returns the ways of sending the client's secret that are worth trying. Discovery lists those of the whole
// provider, while a client may be registered for just one of them.
func (p *Provider) styles(found *oidc.Provider) []oauth2.AuthStyle {
	if accepted := oauth2.AuthStyle(p.style.Load()); accepted != oauth2.AuthStyleAutoDetect {
		return []oauth2.AuthStyle{accepted}
	}
	var offered struct {
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	_ = found.Claims(&offered) // the list is optional
	inHeader := slices.Contains(offered.Methods, "client_secret_basic")
	inForm := slices.Contains(offered.Methods, "client_secret_post")
	switch {
	case p.ClientSecret == "":
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams, oauth2.AuthStyleInHeader}
	case inHeader && !inForm:
		return []oauth2.AuthStyle{oauth2.AuthStyleInHeader}
	case inForm && !inHeader:
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	}
	return []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
}

// tokenCall is one request to the token endpoint.
type tokenCall func(*oauth2.Config) (*oauth2.Token, error)

// askForToken returns a token, or else the failure of every attempt. The library's own detection of the style
// keeps only the last failure, which is about the wrong style and hides what the provider said of the person.
func (p *Provider) askForToken(found *oidc.Provider, call tokenCall) (*oauth2.Token, []error) {
	var failures []error
	for _, style := range p.styles(found) {
		client := p.client(found)
		client.Endpoint.AuthStyle = style
		token, err := call(client)
		if err == nil {
			p.style.Store(int64(style))
			return token, nil
		}
		failures = append(failures, err)
		if _, code := answerOf(err); code == invalidClient {
			p.style.Store(int64(oauth2.AuthStyleAutoDetect))
		}
	}
	return nil, failures
}

// answerOf returns zero values where the provider gave no answer.
func answerOf(err error) (status int, code string) {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return 0, ""
	}
	return answer.Response.StatusCode, answer.ErrorCode
}

// refreshFailure works out what the provider's answers say of the person.
func refreshFailure(failures []error) error {
	var refused, unconfirmed, down bool
	for _, err := range failures {
		status, code := answerOf(err)
		switch {
		case code == invalidGrant:
			return ErrGone
		case code == invalidRequest && status == http.StatusBadRequest:
			refused = true
		case code == invalidRequest && status >= http.StatusInternalServerError:
			unconfirmed = true
		case status == 0, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
			down = true
		}
	}
	switch {
	case unconfirmed, refused && down: // the refusal may have been of the style alone
		return ErrUnconfirmed
	case refused:
		return ErrGone
	}
	return exchangeFailure(failures)
}

// exchangeFailure leaves out the provider's own words, which may quote a secret.
func exchangeFailure(failures []error) error {
	var answers []string
	for _, err := range failures {
		status, code := answerOf(err)
		if status == 0 {
			return err
		}
		answers = append(answers, fmt.Sprintf("%d %s %.100q", status, http.StatusText(status), code))
	}
	return fmt.Errorf("the identity provider answered %s", strings.Join(slices.Compact(answers), ", then "))
}
