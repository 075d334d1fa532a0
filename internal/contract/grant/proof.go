package grant

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

const (
	proofType   = "dpop+jwt"
	proofHeader = "DPoP"
	proofMaxAge = 120 * time.Second
)

// Errors of a proof that callers tell apart.
var (
	ErrProofClock = errors.New("the proof's iat is too far from the server's clock")
	ErrProofUsed  = errors.New("the proof was already used")
	ErrOtherKey   = errors.New("the token is bound to another key")
)

type proofClaims struct {
	Method    string `json:"htm"`
	URL       string `json:"htu"`
	IssuedAt  int64  `json:"iat"`
	ID        string `json:"jti"`
	TokenHash string `json:"ath,omitempty"`

	Unvalidated `json:"-"`
}

// Prove adds a fresh proof to req, and the token where there is one.
func Prove(req *http.Request, key ed25519.PrivateKey, token string, now time.Time) error {
	claims := proofClaims{Method: req.Method, URL: normalURL(req.URL), IssuedAt: now.Unix(), ID: rand.Text()}
	if token != "" {
		claims.TokenHash = hash(token)
		req.Header.Set("Authorization", "DPoP "+token)
	}
	proof := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims)
	proof.Header["typ"], proof.Header["jwk"] = proofType, PublicJWK(key.Public())
	signed, err := proof.SignedString(key)
	req.Header.Set(proofHeader, signed)
	return err
}

// TokenOf returns the one key-bound token of a request.
func TokenOf(r *http.Request) (string, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if len(r.Header.Values("Authorization")) != 1 || !strings.EqualFold(scheme, "DPoP") || token == "" {
		return "", errors.New("the request needs one Authorization header of the DPoP scheme")
	}
	return token, nil
}

// Proof is a valid proof. The caller must see that its ID is used only once until LastUse.
type Proof struct {
	Thumbprint, ID string
	LastUse        time.Time
}

// CheckProof verifies the request's proof. With a token, the proof must name that token and come from
// the key boundTo. The origin is from the configuration, never from a request's Host.
func CheckProof(r *http.Request, origin, token, boundTo string, now time.Time) (Proof, error) {
	if len(r.Header.Values(proofHeader)) != 1 {
		return Proof{}, errors.New("the request needs exactly one DPoP proof")
	}
	var claims proofClaims
	var key JWK
	err := parse(r.Header.Get(proofHeader), proofType, &claims, func(t *jwt.Token) (any, error) {
		fields, _ := t.Header["jwk"].(map[string]any)
		text := func(name string) string { s, _ := fields[name].(string); return s }
		key = JWK{Type: text("kty"), Curve: text("crv"), X: text("x")}
		public, err := base64.RawURLEncoding.Strict().DecodeString(key.X)
		if _, private := fields["d"]; private || err != nil || key.Type != "OKP" || key.Curve != "Ed25519" || len(public) != ed25519.PublicKeySize {
			return nil, errors.New("jwk is not a public Ed25519 key")
		}
		return ed25519.PublicKey(public), nil
	})
	if err != nil {
		return Proof{}, err
	}
	issued, thumbprint := time.Unix(claims.IssuedAt, 0), key.Thumbprint()
	target, urlErr := url.Parse(claims.URL)
	switch {
	case token != "" && thumbprint != boundTo:
		return Proof{}, ErrOtherKey
	case claims.Method != r.Method:
		return Proof{}, errors.New("htm is not the request's method")
	case urlErr != nil || normalURL(target) != origin+r.URL.Path:
		return Proof{}, errors.New("htu is not this route under " + origin)
	case issued.Before(now.Add(-proofMaxAge)) || issued.After(now.Add(Skew)):
		return Proof{}, ErrProofClock
	case token != "" && claims.TokenHash != hash(token):
		return Proof{}, errors.New("ath is not the hash of the token")
	case claims.ID == "":
		return Proof{}, errors.New("jti is missing")
	}
	return Proof{thumbprint, "proof " + thumbprint + " " + claims.ID, issued.Add(proofMaxAge)}, nil
}

func normalURL(u *url.URL) string {
	return baseurl.OriginOf(u) + new(url.URL).ResolveReference(u).Path
}
