package keys

import (
	"encoding/json"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

// fleet is two replicas on one database, with a clock that only the test moves.
type fleet struct {
	*testing.T
	now   time.Time
	rings []*Ring
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	at := store.InFolder(t.TempDir())
	for range 2 {
		s, err := store.Open(t.Context(), at)
		f.must(err)
		t.Cleanup(func() { s.Close() })
		s.Now = func() time.Time { return f.now }
		ring, err := Open(t.Context(), s, s.Now)
		f.must(err)
		f.rings = append(f.rings, ring)
	}
	return f
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) sign(ring *Ring) string {
	token, err := ring.Signer().Sign("test", jwt.MapClaims{})
	f.must(err)
	return token
}

func verify(token string, ring *Ring) error {
	return grant.Parse(token, "test", jwt.MapClaims{}, ring.Key)
}

func (f *fleet) published(ring *Ring) []string {
	answer := httptest.NewRecorder()
	ring.ServeJWKS(answer, nil)
	var set struct{ Keys []grant.JWK }
	f.must(json.Unmarshal(answer.Body.Bytes(), &set))
	var ids []string
	for _, key := range set.Keys {
		ids = append(ids, key.ID)
	}
	return ids
}

// In every second of a rotation, each replica takes what the other signs, even if it has yet to read the keys again.
// Both publish the new key for a minute before either uses it, and the old one outlasts every session that it signed.
func TestReplicasRotateWithNoFailedRequest(t *testing.T) {
	f := newFleet(t)
	first, second := f.rings[0], f.rings[1]
	old := f.sign(first)
	f.now = f.now.Add(time.Hour)
	next, err := first.Rotate(t.Context(), "grace")
	f.must(err)

	var publishedSince time.Time
	for f.now.Before(next.Active.Add(11 * time.Minute)) {
		f.now = f.now.Add(time.Second)
		for _, ring := range f.rings {
			f.must(ring.Refresh(t.Context()))
			f.must(verify(f.sign(first), second))
			f.must(verify(f.sign(second), first))
			f.must(verify(old, ring))
		}
		onBoth := slices.Contains(f.published(first), next.ID) && slices.Contains(f.published(second), next.ID)
		if onBoth && publishedSince.IsZero() {
			publishedSince = f.now
		}
		for _, ring := range f.rings {
			signs := ring.Signer().KeyID == next.ID
			if signs == f.now.Before(next.Active) {
				t.Fatalf("%s after its time, the new key signs: %v", f.now.Sub(next.Active), signs)
			}
			if signs && (!onBoth || f.now.Sub(publishedSince) < time.Minute) {
				t.Fatalf("the new key signs at %s, and was published at %s", f.now, publishedSince)
			}
		}
	}

	f.now = f.now.Add(5 * time.Minute)
	for _, ring := range f.rings {
		f.must(ring.Refresh(t.Context()))
		if verify(old, ring) == nil || !slices.Equal(f.published(ring), []string{next.ID}) {
			t.Fatalf("the old key has not retired: %v", f.published(ring))
		}
	}
}

// Whether by age or by an admin, replicas that rotate together add one key.
func TestARotationAddsOneKey(t *testing.T) {
	f := newFleet(t)
	rotateAndCount := func(want int) {
		t.Helper()
		for _, ring := range f.rings {
			f.must(ring.RotateIfOld(t.Context()))
		}
		keys, err := f.rings[0].List(t.Context())
		if err != nil || len(keys) != want {
			t.Fatalf("want %d keys, got %+v, %v", want, keys, err)
		}
	}
	f.now = f.now.Add(lifetime - time.Second)
	rotateAndCount(1)
	f.now = f.now.Add(time.Second)
	rotateAndCount(2)
	_, err := f.rings[1].Rotate(t.Context(), "grace")
	f.must(err)
	rotateAndCount(2)
}
