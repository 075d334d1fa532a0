package grant

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

var (
	issuerKey  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{0x0a}, 32))
	machineKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{0x07}, 32))
	now        = time.Unix(1_800_000_000, 0)
)

func wantError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestPublicVectors(t *testing.T) {
	dir := os.Getenv("GITGRANT_GRANT_VECTORS")
	if dir == "" {
		t.Skip("GITGRANT_GRANT_VECTORS does not name the folder of the format's public test vectors")
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	if len(paths) == 0 {
		t.Fatalf("%s holds no vectors", dir)
	}
	for _, path := range paths {
		var vector struct {
			At            time.Time
			Verifier      struct{ Issuer, Audience string }
			Key           json.RawMessage
			Grant, Reason string
			Claims        Claims
		}
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &vector)
		}
		keys, keyErr := keyfunc.NewJWKJSON(vector.Key)
		if err != nil || keyErr != nil {
			t.Fatal(path, err, keyErr)
		}
		claims, err := Verifier{vector.Verifier.Issuer, vector.Verifier.Audience, keys.Keyfunc}.Verify(vector.Grant, vector.At)
		if wantError(t, filepath.Base(path), err, vector.Reason); err != nil {
			continue
		}
		req := httptest.NewRequest(http.MethodGet, claims.Audience+"/git/acme/billing.git/info/refs?service=git-upload-pack", nil)
		wantError(t, "proving", Prove(req, machineKey, vector.Grant, vector.At), "")
		_, err = CheckProof(req, claims.Audience, vector.Grant, claims.Key.Thumbprint, vector.At)
		wantError(t, "the proof for "+path, err, "")
		if claims.ID != vector.Claims.ID || claims.Refs != nil && !claims.Names(vector.Claims.Refs) {
			t.Errorf("%s: got %+v", path, claims)
		}
	}
}

type fields = map[string]any

// sign builds a token from defaults and changes, in which nil removes a field.
func sign(t *testing.T, key ed25519.PrivateKey, header, claims, headerChanges, claimChanges fields) string {
	merge := func(base, changes fields) fields {
		merged := maps.Clone(base)
		maps.Copy(merged, changes)
		maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
		return merged
	}
	token := &jwt.Token{Method: jwt.SigningMethodEdDSA, Header: merge(header, headerChanges), Claims: jwt.MapClaims(merge(claims, claimChanges))}
	signed, err := token.SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func TestEveryCheckOfAGrant(t *testing.T) {
	at, id := now.Unix(), strings.Repeat("a", 40)
	header := fields{"alg": "EdDSA", "typ": Type, "kid": "k"}
	claims := fields{
		"iss": "https://issuer", "aud": "https://endpoint", "sub": "ada", "srv": "forge", "act": fields{"ses": "s", "kind": "agent"},
		"iat": at, "exp": at + 120, "jti": "0b7c6f0e-1d2a-4c3b-8e5f-6a7b8c9d0e01", "cnf": fields{"jkt": PublicJWK(machineKey.Public()).Thumbprint()},
		"obj": fields{"type": "repo", "value": "acme/x", "id": "1"}, "op": "push", "dec": "d",
	}
	verifier := Verifier{"https://issuer", "https://endpoint", func(t *jwt.Token) (any, error) {
		if t.Header["kid"] != "k" {
			return nil, os.ErrNotExist
		}
		return issuerKey.Public(), nil
	}}
	check := func(want string, headerChanges, claimChanges fields) {
		t.Helper()
		_, err := verifier.Verify(sign(t, issuerKey, header, claims, headerChanges, claimChanges), now)
		wantError(t, "grant", err, want)
	}
	check("", nil, fields{"unknown": "ignored", "nbf": "not even a time"})
	check("kid is missing", fields{"kid": nil}, nil)
	check("kid is not", fields{"kid": "other", "typ": "JWT"}, nil)
	check("typ is not", fields{"typ": nil}, nil)
	check("crit", fields{"crit": []string{"exp"}}, nil)
	check("signature", fields{"alg": "none"}, nil)
	check("signature", fields{"alg": "HS256"}, nil)
	check("over 8000 bytes", nil, fields{"padding": strings.Repeat("x", 6000)})
	for name := range claims {
		check("claim ", nil, fields{name: nil})
	}
	check("malformed", nil, fields{"aud": []string{"https://endpoint"}})
	check("malformed", nil, fields{"iat": float64(at) + 0.5})
	check("claim act", nil, fields{"act": fields{"ses": "s", "kind": "robot"}})
	check("claim jti", nil, fields{"jti": "1"})
	check("claim obj", nil, fields{"obj": fields{"type": "repo", "value": "acme/..", "id": "1"}})
	check("claim obj", nil, fields{"obj": fields{"type": "repo", "value": "acme/x"}})
	check("claim refs", nil, fields{"refs": []fields{}})
	check("claim refs", nil, fields{"refs": []fields{{"ref": "refs/heads/x", "old": id, "new": strings.ToUpper(id)}}})
	check("refs on a fetch", nil, fields{"op": "fetch", "gitgrant_updates": "x"})
	check("iss is not", nil, fields{"iss": "https://issuer/"})
	check("aud is not", nil, fields{"aud": "https://Endpoint"})
	check("", nil, fields{"exp": at + 300})
	check("over 300 seconds", nil, fields{"exp": at + 301})
	check("", nil, fields{"iat": at + 60})
	check("in the future", nil, fields{"iat": at + 61})
	check("", nil, fields{"iat": at - 180, "exp": at - 60})
	check("expired", nil, fields{"iat": at - 180, "exp": at - 61})
}

func TestEveryCheckOfAProof(t *testing.T) {
	const url = "https://endpoint/git/acme/x.git/git-upload-pack"
	public := PublicJWK(machineKey.Public())
	header := fields{"alg": "EdDSA", "typ": "dpop+jwt", "jwk": public}
	claims := fields{"htm": "POST", "htu": url, "iat": now.Unix(), "jti": "1", "ath": hash("token")}
	check := func(want string, key ed25519.PrivateKey, headerChanges, claimChanges fields, extra ...string) {
		t.Helper()
		req := httptest.NewRequest(http.MethodPost, url, nil)
		req.Header["Dpop"] = append(extra, sign(t, key, header, claims, headerChanges, claimChanges))
		_, err := CheckProof(req, "https://endpoint", "token", public.Thumbprint(), now)
		wantError(t, "proof", err, want)
	}
	check("", machineKey, nil, nil)
	check("exactly one", machineKey, nil, nil, "another")
	check("typ is not", machineKey, fields{"typ": "JWT"}, nil)
	check("signature", issuerKey, nil, nil)
	check("another key", issuerKey, fields{"jwk": PublicJWK(issuerKey.Public())}, nil)
	check("not a public", machineKey, fields{"jwk": fields{"kty": "OKP", "crv": "Ed25519", "x": public.X, "d": "private"}}, nil)
	check("not a public", machineKey, fields{"jwk": nil}, nil)
	check("htm", machineKey, nil, fields{"htm": "GET"})
	check("", machineKey, nil, fields{"htu": "HTTPS://Endpoint:443/git/other/../acme/%78.git/git-upload-pack?q#f"})
	check("htu", machineKey, nil, fields{"htu": strings.Replace(url, "upload", "receive", 1)})
	check("htu", machineKey, nil, fields{"htu": strings.Replace(url, "endpoint", "other", 1)})
	check("", machineKey, nil, fields{"iat": now.Unix() - 120})
	check("clock", machineKey, nil, fields{"iat": now.Unix() - 121})
	check("", machineKey, nil, fields{"iat": now.Unix() + 60})
	check("clock", machineKey, nil, fields{"iat": now.Unix() + 61})
	check("ath", machineKey, nil, fields{"ath": nil})
	check("ath", machineKey, nil, fields{"ath": hash("other")})
	check("jti", machineKey, nil, fields{"jti": nil})
}

func TestDigestNamesExactlyASet(t *testing.T) {
	a, b := gitwire.Update{Ref: "refs/heads/a", Old: "1", New: "2"}, gitwire.Update{Ref: "refs/heads/b", Old: "1", New: "2"}
	claims := Claims{Updates: Digest([]gitwire.Update{a, b})}
	if !claims.Names([]gitwire.Update{b, a}) {
		t.Error("order matters")
	}
	for _, other := range [][]gitwire.Update{{a}, {a, b, b}, {a, {Ref: b.Ref, Old: "2", New: "1"}}, nil} {
		if claims.Names(other) {
			t.Errorf("the digest also names %v", other)
		}
	}
}

func FuzzProof(f *testing.F) {
	const origin = "https://gateway.test"
	signed := httptest.NewRequest(http.MethodPost, origin+"/git/x", nil)
	if err := Prove(signed, machineKey, "token", now); err != nil {
		f.Fatal(err)
	}
	if _, err := CheckProof(signed, origin, "token", PublicJWK(machineKey.Public()).Thumbprint(), now); err != nil {
		f.Fatalf("the seed is refused: %v", err)
	}
	f.Add(signed.Header.Get(proofHeader))
	f.Fuzz(func(t *testing.T, proof string) {
		req := signed.Clone(t.Context())
		req.Header.Set(proofHeader, proof)
		got, err := CheckProof(req, origin, "token", PublicJWK(machineKey.Public()).Thumbprint(), now)
		if err == nil && (got.ID == "" || strings.Count(proof, ".") != 2) {
			t.Fatalf("%q passes as %+v", proof, got)
		}
	})
}

// The claims are signed after the fuzzer has changed them, so that it reaches the checks behind the signature.
func FuzzGrant(f *testing.F) {
	seed := `{"iss":"i","aud":"a","sub":"u","srv":"s","act":{"ses":"s","kind":"agent"},` +
		`"iat":1800000000,"exp":1800000120,"jti":"00000000-0000-4000-8000-000000000000",` +
		`"cnf":{"jkt":"` + hash("") + `"},"obj":{"type":"repo","value":"a/b","id":"1"},"op":"push","dec":"d"}`
	f.Add(seed)
	verifier := Verifier{"i", "a", func(*jwt.Token) (any, error) { return issuerKey.Public(), nil }}
	f.Fuzz(func(t *testing.T, claims string) {
		encode := base64.RawURLEncoding.EncodeToString
		text := encode([]byte(`{"alg":"EdDSA","kid":"k","typ":"`+Type+`"}`)) + "." + encode([]byte(claims))
		c, err := verifier.Verify(text+"."+encode(ed25519.Sign(issuerKey, []byte(text))), now)
		if err != nil && claims == seed {
			t.Fatalf("the seed is refused: %v", err)
		}
		if err == nil && (c.Audience != "a" || c.Expires > now.Unix()+360 || c.Expires < now.Unix()-60 || c.Op != Push && c.Op != Fetch) {
			t.Fatalf("%s passes as %+v", claims, c)
		}
	})
}
