package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// CallbackPath is the redirect URI to register with the identity provider.
const CallbackPath = api.ConsolePath + "sso/callback"

// The prefix makes browsers keep each cookie to this host and to https.
const (
	sessionCookie = "__Host-gitgrant"
	attemptCookie = "__Host-gitgrant-sso"
)

var errSignIn = errors.New("not signed in")

// setCookie uses Lax, so that a link in a chat message opens signed in.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) authenticate() (err error) {
	secret := v.cookie(sessionCookie)
	v.caller, err = v.Tokens.Authenticate(v.r.Context(), secret, true)
	if _, refused := refusal.As(err); refused {
		return errSignIn
	}
	v.csrf = fmt.Sprintf("%x", sha256.Sum256([]byte("csrf "+secret)))
	if err == nil && v.r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.r.PostFormValue("csrf")), []byte(v.csrf)) != 1 {
		err = refusal.Denied.Errorf("the form is from another session, so nothing was changed; open the page again")
	}
	return err
}

func (v *visit) askToSignIn() {
	page, next := "sign-in", api.ConsolePath
	if v.r.Method == http.MethodGet {
		next = v.r.URL.RequestURI()
	}
	if v.SSO != nil && next != api.ConsolePath {
		page = "sso"
	}
	if v.isFragment() {
		v.w.WriteHeader(http.StatusUnauthorized)
		return
	}
	http.Redirect(v.w, v.r, api.ConsolePath+page+"?next="+url.QueryEscape(next), http.StatusSeeOther)
}

// within keeps a redirect inside the console.
func within(next string) string {
	if u, err := url.Parse(next); err != nil || !strings.HasPrefix(next, api.ConsolePath) || strings.Contains(u.Path, "..") || strings.Contains(next, `\`) {
		return api.ConsolePath
	}
	return next
}

func (v *visit) signInPage() error {
	return render(v, "sign-in", "Sign in", struct {
		SSO  bool
		Next string
	}{v.SSO != nil, within(v.r.FormValue("next"))})
}

func (v *visit) signInByLink() error {
	link := strings.TrimSpace(v.r.PostFormValue("link"))
	session, err := v.Tokens.SignInByLink(v.r.Context(), link[strings.LastIndex(link, "#")+1:])
	if err != nil {
		return err
	}
	return v.open(session, v.r.PostFormValue("next"))
}

func (v *visit) open(session api.Token, next string) error {
	v.setCookie(sessionCookie, session.Secret, time.Until(session.Expires))
	return v.redirect(within(next))
}

func (v *visit) signOut() error {
	if _, err := v.Tokens.Logout(v.r.Context(), v.caller, jsonhttp.None{}); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", -time.Second)
	return v.redirect(api.ConsolePath + "sign-in")
}

var errNoSSO = refusal.NotFound.Errorf("this gateway has no single sign-on; ask an admin for a sign-in link")

func (v *visit) startSSO() error {
	if v.SSO == nil {
		return errNoSSO
	}
	target, a, err := v.SSO.Start(v.r.Context())
	if err != nil {
		return refusal.UpstreamFailed.Errorf("%v; try again", err)
	}
	kept := url.Values{"s": {a.State}, "n": {a.Nonce}, "v": {a.Verifier}, "next": {within(v.r.FormValue("next"))}}
	v.setCookie(attemptCookie, kept.Encode(), 10*time.Minute)
	return v.redirect(target)
}

func (v *visit) finishSSO() error {
	if v.SSO == nil {
		return errNoSSO
	}
	kept, _ := url.ParseQuery(v.cookie(attemptCookie)) // a damaged one fails below
	v.setCookie(attemptCookie, "", -time.Second)
	if v.r.FormValue("error") != "" {
		const refused = "the identity provider did not sign you in; try again, or ask its admin for access"
		return refusal.Denied.Errorf(refused)
	}
	attempt := sso.Attempt{State: kept.Get("s"), Nonce: kept.Get("n"), Verifier: kept.Get("v")}
	id, err := v.SSO.Finish(v.r.Context(), attempt, v.r.FormValue("state"), v.r.FormValue("code"))
	if err != nil {
		return refusal.Denied.Errorf("the sign-in failed: %v", err)
	}
	session, err := v.People.SignInBySSO(v.r.Context(), id)
	if err != nil {
		return err
	}
	return v.open(session, kept.Get("next"))
}

type confirmation struct {
	Purpose api.Purpose
	Done    bool
}

// confirmPage takes no code from the URL: typing it is what keeps a stranger's link from being confirmed.
func (v *visit) confirmPage() error {
	return render(v, "confirm", "Confirm", confirmation{Purpose: api.Purpose(v.r.PathValue("purpose"))})
}

func (v *visit) confirm() error {
	purpose := api.Purpose(v.r.PathValue("purpose"))
	noExpiry := purpose == api.ForEnrolment && v.r.PostFormValue("no_expiry") != ""
	if err := v.Tokens.Confirm(v.r.Context(), v.caller, purpose, v.r.PostFormValue("code"), noExpiry); err != nil {
		return err
	}
	return render(v, "confirm", "Confirmed", confirmation{purpose, true})
}
