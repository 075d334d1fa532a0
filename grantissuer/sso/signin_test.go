package sso

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

var providerKey, strangerKey = sync.OnceValue(newKey), sync.OnceValue(newKey)

func newKey() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // fails only for a bad size
	return key
}

// openID is a provider that answers with the ID token and the userinfo which a test has set.
type openID struct {
	*httptest.Server
	idToken   string
	userinfo  jwt.MapClaims
	challenge string // of PKCE
}

func startOpenID(t *testing.T) *openID {
	mux := http.NewServeMux()
	o := &openID{Server: httptest.NewServer(mux)}
	t.Cleanup(o.Close)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/auth","token_endpoint":"%[1]s/token",
			"jwks_uri":"%[1]s/keys","userinfo_endpoint":"%[1]s/userinfo"}`, o.URL)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		modulus := base64.RawURLEncoding.EncodeToString(providerKey().N.Bytes())
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","e":"AQAB","n":%q}]}`, modulus)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("code") != "" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != o.challenge {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"access_token":"a","token_type":"bearer","refresh_token":"next","id_token":%q}`, o.idToken)
	})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(o.userinfo)
	})
	return o
}

// sign returns a valid token with some claims changed. A nil one is left out.
func (o *openID) sign(t *testing.T, key *rsa.PrivateKey, nonce string, changes jwt.MapClaims) string {
	all := jwt.MapClaims{
		"iss": o.URL, "aud": "gateway", "sub": "7", "exp": time.Now().Add(time.Hour).Unix(), "nonce": nonce,
		"email": "ada@example.com", "email_verified": true, "groups": []string{"ops", "dev"},
	}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, all).SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func (o *openID) provider() *Provider {
	return &Provider{
		Issuer:   Issuer{URL: o.URL + "/", HTTP: o.Client()},
		ClientID: "gateway", ClientSecret: "secret", UserClaim: "email", GroupsClaim: "groups",
	}
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func TestSignInTakesOnlyTheProvidersWordForThisAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		claims, userinfo jwt.MapClaims
		forged           bool
		change           func(*Attempt)
		refusal          string
	}{
		"a good token": {},
		"groups from userinfo": {
			claims: jwt.MapClaims{"groups": nil}, userinfo: jwt.MapClaims{"sub": "7", "groups": []string{"ops", "dev"}},
		},
		"userinfo of another account": {
			claims: jwt.MapClaims{"groups": nil}, userinfo: jwt.MapClaims{"sub": "8"}, refusal: "another account",
		},
		"another state":       {change: func(a *Attempt) { a.State = "other" }, refusal: "did not start the sign-in"},
		"another verifier":    {change: func(a *Attempt) { a.Verifier = "other" }, refusal: "400"},
		"another nonce":       {claims: jwt.MapClaims{"nonce": "other"}, refusal: "another sign-in's"},
		"another audience":    {claims: jwt.MapClaims{"aud": "other"}, refusal: "audience"},
		"another issuer":      {claims: jwt.MapClaims{"iss": "https://other.example"}, refusal: "different provider"},
		"another key":         {forged: true, refusal: "signature"},
		"an expired token":    {claims: jwt.MapClaims{"exp": 1}, refusal: "expired"},
		"an unverified email": {claims: jwt.MapClaims{"email_verified": false}, refusal: "not verified"},
		"two names":           {claims: jwt.MapClaims{"email": []string{"a", "b"}}, refusal: "no email claim"},
	} {
		t.Run(name, func(t *testing.T) {
			o := startOpenID(t)
			p := o.provider()
			target, attempt, err := p.Start(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			sent, _ := url.Parse(target)
			key := providerKey()
			if c.forged {
				key = strangerKey()
			}
			o.challenge, o.userinfo = sent.Query().Get("code_challenge"), c.userinfo
			o.idToken = o.sign(t, key, sent.Query().Get("nonce"), c.claims)
			if c.change != nil {
				c.change(&attempt)
			}
			id, err := p.Finish(t.Context(), attempt, sent.Query().Get("state"), "code")
			if c.refusal != "" {
				if !says(err, c.refusal) {
					t.Fatalf("want %q, got %v", c.refusal, err)
				}
				return
			}
			named := id.Name == "ada@example.com" && id.Subject == o.URL+" 7"
			if err != nil || !named || !slices.Equal(id.Groups, []string{"dev", "ops"}) || id.Refresh != "next" {
				t.Fatalf("got %+v, %v", id, err)
			}
		})
	}
}

func TestRefreshEndsAccessWhenTheAccountIsAnother(t *testing.T) {
	o := startOpenID(t)
	o.idToken = o.sign(t, providerKey(), "", nil)
	if id, err := o.provider().Refresh(t.Context(), o.URL+" 7", "first"); err != nil || id.Refresh != "next" {
		t.Fatalf("got %+v, %v", id, err)
	}
	if _, err := o.provider().Refresh(t.Context(), o.URL+" 8", "first"); !errors.Is(err, ErrGone) {
		t.Fatalf("got %v", err)
	}
}

func TestAWorkloadsTokenMustMeetEveryCondition(t *testing.T) {
	o := startOpenID(t)
	workloads := []*Workload{{
		Issuer: Issuer{URL: o.URL, HTTP: o.Client()}, Name: "ci", Audience: "gateway",
		Conditions: []Condition{{"repository", []string{"acme/*"}}, {"sub", []string{"7"}}},
	}}
	identify := func(key *rsa.PrivateKey, claims jwt.MapClaims) (Job, error) {
		return Identify(t.Context(), workloads, o.sign(t, key, "", claims))
	}
	good := jwt.MapClaims{"repository": "acme/app"}
	if job, err := identify(providerKey(), good); err != nil || job.Workload.Name != "ci" || job.Subject != "7" {
		t.Fatalf("got %+v, %v", job, err)
	}
	if _, err := identify(strangerKey(), good); !says(err, "signature") {
		t.Errorf("a forged token gave %v", err)
	}
	for _, c := range []struct {
		claims  jwt.MapClaims
		refusal string
	}{
		{nil, "its claim repository"},
		{jwt.MapClaims{"repository": "acme/app/x"}, "its claim repository"},
		{jwt.MapClaims{"repository": "acme/app", "sub": "8"}, "its claim sub"},
		{jwt.MapClaims{"repository": "acme/app", "aud": "other"}, "audience"},
		{jwt.MapClaims{"repository": "acme/app", "iss": o.URL + "/other"}, "no workload has the issuer"},
	} {
		if _, err := identify(providerKey(), c.claims); !says(err, c.refusal) {
			t.Errorf("%v: want %q, got %v", c.claims, c.refusal, err)
		}
	}
}
