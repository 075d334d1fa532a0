package grant

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/golang-jwt/jwt/v5"
)

// Unvalidated lets a struct be jwt.Claims. The library's claim checks are looser than the
// format (fractional times, a list as aud), so each token type declares and checks its own.
type Unvalidated struct{ jwt.RegisteredClaims }

var parser = jwt.NewParser(
	jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}),
	jwt.WithoutClaimsValidation(),
	jwt.WithStrictDecoding(),
)

// Parse checks the header and signature of an issuer's token and fills claims.
func Parse(token, typ string, claims jwt.Claims, keys jwt.Keyfunc) error {
	return parse(token, typ, claims, func(t *jwt.Token) (any, error) {
		if kid, _ := t.Header["kid"].(string); kid == "" {
			return nil, errors.New("kid is missing")
		}
		key, err := keys(t)
		if err != nil {
			return nil, errors.New("kid is not a key of the issuer")
		}
		return key, nil
	})
}

func parse(token, typ string, claims jwt.Claims, keys jwt.Keyfunc) error {
	if len(token) > maxSize {
		return fmt.Errorf("the token is over %d bytes", maxSize)
	}
	var headerErr error
	_, err := parser.ParseWithClaims(token, claims, func(t *jwt.Token) (key any, _ error) {
		key, headerErr = keys(t)
		if _, critical := t.Header["crit"]; headerErr == nil && critical {
			headerErr = errors.New("crit is not allowed")
		}
		if got, _ := t.Header["typ"].(string); headerErr == nil && got != typ {
			headerErr = fmt.Errorf("typ is not %s", typ)
		}
		return key, headerErr
	})
	switch {
	case headerErr != nil:
		return headerErr
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return errors.New("signature does not verify")
	case err != nil:
		return errors.New("the token or one of its claims is malformed")
	}
	return nil
}

// JWK is an Ed25519 public key as JSON.
type JWK struct {
	Type  string `json:"kty"`
	Curve string `json:"crv"`
	X     string `json:"x"`
	ID    string `json:"kid,omitempty"`
	Alg   string `json:"alg,omitempty"`
	Use   string `json:"use,omitempty"`
}

// PublicJWK returns a key as JSON.
func PublicJWK(key crypto.PublicKey) JWK {
	return JWK{Type: "OKP", Curve: "Ed25519", X: base64.RawURLEncoding.EncodeToString(key.(ed25519.PublicKey))}
}

// Thumbprint returns the key's RFC 7638 thumbprint.
func (k JWK) Thumbprint() string {
	return hash(`{"crv":"` + k.Curve + `","kty":"` + k.Type + `","x":"` + k.X + `"}`)
}

func hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
