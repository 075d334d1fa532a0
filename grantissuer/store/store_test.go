package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/tests/postgres"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, at Location) *Store {
	t.Helper()
	s, err := Open(t.Context(), at)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// suite is every test of the store. Each gets a way to make an empty one.
var suite = map[string]func(*testing.T, func() Location){
	"a failed change leaves the rest of its batch": testBatch,
	"verify finds tampering":                       testTampering,
	"retention keeps the chain verifiable":         testRetention,
	"a newer store is refused untouched":           testNewer,
	"backup and restore keep everything":           testBackup,
	"two openers keep one chain and single use":    testTwoOpeners,
	"vouchers, tokens and people":                  testIdentity,
	"notices keep their order":                     testNotices,
	"keys take over and retire":                    testKeys,
	"a cancelled caller leaves a hung database":    testCancel,
	"requests are filtered before they are cut":    testLatestRequests,
}

func TestOnSQLite(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			test(t, func() Location { return Location{File: filepath.Join(t.TempDir(), "a folder?.db")} })
		})
	}
}

func TestOnPostgreSQL(t *testing.T) {
	server := postgres.ForTest(t)
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			test(t, func() Location {
				url, err := server.NewDatabase()
				must(t, err)
				return Location{Postgres: url}
			})
		})
	}
}

var fetch = api.Entry{Event: api.EventGrant, Op: grant.Fetch, User: "ada", Repo: "Acme/App"}

// filled returns a store in which 100 changes were made at once, and every second one failed.
func filled(t *testing.T, at Location) *Store {
	s := open(t, at)
	must(t, s.Write(t.Context(), func(tx *Tx) error { _, err := tx.AddKey(time.Now().Add(-time.Hour)); return err }))
	var writers sync.WaitGroup
	for n := range 100 {
		writers.Go(func() {
			want := []error{nil, os.ErrInvalid}[n%2]
			change := func(tx *Tx) error { return errors.Join(tx.Audit(fetch), want) }
			if err := s.Write(t.Context(), change); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
	writers.Wait()
	return s
}

func sign(t *testing.T, s *Store) (c api.Checkpoint) {
	must(t, s.Write(t.Context(), func(tx *Tx) (err error) { c, err = tx.Checkpoint(); return err }))
	return c
}

func wantChain(t *testing.T, s *Store, exported string, records int64, broken string) {
	t.Helper()
	chain, err := s.VerifyChain(t.Context(), api.KnownCheckpoints{Exported: exported})
	if err != nil || !strings.Contains(chain.Broken, broken) || broken == "" && (chain.Broken != "" || chain.Records != records) {
		t.Fatalf("want %d records or %q, got %+v, %v", records, broken, chain, err)
	}
}

func testBatch(t *testing.T, empty func() Location) {
	s := filled(t, empty())
	wantChain(t, s, "", 50, "")
	query := api.AuditQuery{Limit: 2, Repo: "acme/APP", Event: api.EventGrant, Before: 50}
	last, err := s.Read(t.Context()).Records(query)
	if err != nil || len(last) != 2 || last[0].Seq != 48 || last[1].Seq != 49 {
		t.Fatalf("got %+v, %v", last, err)
	}
	for _, q := range []api.AuditQuery{{User: "a\x00\xff' OR 1=1"}, {Since: time.Now().Add(time.Hour)}, {Until: time.Now().Add(-time.Hour)}} {
		q.Limit = 10
		if none, err := s.Read(t.Context()).Records(q); err != nil || len(none) > 0 {
			t.Fatalf("%+v gave %v, %v", q, none, err)
		}
	}
	hours, err := s.Read(t.Context()).Activity("ada", time.Time{})
	total := 0
	for _, hour := range hours {
		total += hour.Total
	}
	if err != nil || total != 50 {
		t.Fatalf("got %+v, %v", hours, err)
	}
}

func testTampering(t *testing.T, empty func() Location) {
	for statement, want := range map[string]string{
		`UPDATE audit SET entry = replace(entry, 'grant', 'refusal') WHERE seq = 7`:                      "record 7 was changed",
		`UPDATE audit SET person = 'bo' WHERE seq = 7`:                                                   "record 7 was changed",
		`DELETE FROM audit WHERE seq = 7`:                                                                "record 7 is missing",
		`DELETE FROM audit WHERE seq = 1`:                                                                "record 1 is missing",
		`UPDATE audit SET seq = -seq WHERE seq IN (7, 8); UPDATE audit SET seq = 15 + seq WHERE seq < 0`: "record 7 was changed or moved",
		`DELETE FROM audit WHERE seq > 45`:                                                               "it ends at record 45",
		`UPDATE checkpoints SET token = token || 'A'`:                                                    "a stored checkpoint is not one",
	} {
		s := filled(t, empty())
		sign(t, s)
		_, err := s.statements.db.Exec(statement)
		must(t, err)
		wantChain(t, s, "", 0, want)
	}
	// Without the stored checkpoints, only an exported one shows a tail that was cut, or cut and written anew.
	s := filled(t, empty())
	exported := sign(t, s).Token
	_, err := s.statements.db.Exec(`DELETE FROM audit WHERE seq > 48; DELETE FROM checkpoints`)
	must(t, err)
	wantChain(t, s, "", 48, "")
	wantChain(t, s, exported, 0, "it ends at record 48")
	must(t, s.Audit(t.Context(), fetch))
	must(t, s.Audit(t.Context(), fetch))
	must(t, s.Audit(t.Context(), fetch))
	wantChain(t, s, exported, 0, "were rewritten")
}

func testRetention(t *testing.T, empty func() Location) {
	s := filled(t, empty())
	passed := sign(t, s).Token
	must(t, s.Audit(t.Context(), fetch))
	time.Sleep(2 * time.Millisecond)
	cut := time.Now()
	must(t, s.Audit(t.Context(), fetch))
	must(t, s.Audit(t.Context(), fetch))
	exported := sign(t, s).Token
	must(t, s.Write(t.Context(), func(tx *Tx) error { _, err := tx.Prune(cut); return err }))
	must(t, s.Audit(t.Context(), fetch))
	wantChain(t, s, exported, 3, "")
	// A remembered checkpoint that retention has passed is no damage, and is not counted as compared.
	chain, err := s.VerifyChain(t.Context(), api.KnownCheckpoints{Remembered: []string{passed, exported}})
	if err != nil || chain.Broken != "" || chain.Compared != 1 || chain.Checkpoint.Seq != 54 {
		t.Fatalf("got %+v, %v", chain, err)
	}
	_, err = s.statements.db.Exec(`DELETE FROM audit WHERE seq = 52`)
	must(t, err)
	wantChain(t, s, "", 0, "record 52 is missing")
	if s.Write(t.Context(), func(tx *Tx) error { _, err := tx.Prune(time.Now().Add(time.Hour)); return err }) == nil {
		t.Fatal("retention hid the damage")
	}
}

func testNewer(t *testing.T, empty func() Location) {
	at := empty()
	s := filled(t, at)
	_, err := s.statements.db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	must(t, err)
	if _, err := Open(t.Context(), at); err == nil || !strings.Contains(err.Error(), "run the newer gitgrant") {
		t.Fatalf("got %v", err)
	}
	wantChain(t, s, "", 50, "")
}

func testBackup(t *testing.T, empty func() Location) {
	from, to, file := empty(), empty(), filepath.Join(t.TempDir(), "backup")
	exported := sign(t, filled(t, from)).Token
	_, err := Backup(t.Context(), from, file)
	must(t, err)
	draft, err := OpenDraft(t.Context(), file)
	must(t, err)
	defer draft.Discard()
	_, err = draft.CopyTo(t.Context(), to)
	must(t, err)
	wantChain(t, open(t, to), exported, 50, "")
	if _, err := draft.CopyTo(t.Context(), to); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("a second restore gave %v", err)
	}
	if _, err := Backup(t.Context(), from, file); err == nil {
		t.Fatal("a backup replaced a file")
	}
	var schema []byte
	files, err := migrations.ReadDir("migrations")
	must(t, err)
	for _, file := range files {
		text, err := migrations.ReadFile("migrations/" + file.Name())
		must(t, err)
		schema = append(schema, text...)
	}
	if count := strings.Count(string(schema), "CREATE TABLE"); count != len(tables) {
		t.Fatalf("the schema has %d tables, and a backup %d", count, len(tables))
	}
}

func testTwoOpeners(t *testing.T, empty func() Location) {
	at := empty()
	stores := []*Store{filled(t, at), open(t, at)}
	voucher := Voucher{Purpose: api.ForEnrolment, User: "ada", Expires: time.Now().Add(time.Hour)}
	must(t, stores[0].Write(t.Context(), func(tx *Tx) error { return tx.AddVoucher("secret", voucher) }))
	var firsts, redeemed atomic.Int64
	var callers sync.WaitGroup
	for n := range 40 {
		callers.Go(func() {
			s := stores[n%2]
			first, err := s.Read(t.Context()).Use("proof", time.Now().Add(time.Minute))
			auditErr := s.Audit(t.Context(), fetch)
			if err := errors.Join(err, auditErr); err != nil {
				t.Error(err)
			}
			if first {
				firsts.Add(1)
			}
			if s.Redeem(t.Context(), api.ForEnrolment, "secret", func(*Tx, Voucher) error { return nil }) == nil {
				redeemed.Add(1)
			}
		})
	}
	callers.Wait()
	if wantChain(t, stores[1], "", 90, ""); firsts.Load() != 1 || redeemed.Load() != 1 {
		t.Fatalf("%d first uses, %d redemptions", firsts.Load(), redeemed.Load())
	}
}

func testIdentity(t *testing.T, empty func() Location) {
	s, later := open(t, empty()), time.Now().Add(time.Hour)
	code, person := api.ForLogin.Code("made up"), Person{Person: api.Person{Name: "ada", Groups: []string{"a"}}}
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		_, err := tx.SavePerson(person)
		if err != nil {
			return err
		}
		if err := tx.AddConfirmation(code, Voucher{Purpose: api.ForLogin, User: "ada", Expires: later}); err != nil {
			return err
		}
		if err := tx.AddMachine(api.Machine{ID: "m", User: "ada"}, "key"); err != nil {
			return err
		}
		if err := tx.AddToken(api.Token{ID: "t", User: "ada", Secret: "live", Expires: later}); err != nil {
			return err
		}
		if err := tx.AddToken(api.Token{ID: "u", Secret: "old", Expires: time.Now()}); err != nil {
			return err
		}
		return tx.Tidy()
	}))
	redeem := func(purpose api.Purpose, secret string) error {
		return s.Redeem(t.Context(), purpose, secret, func(*Tx, Voucher) error { return nil })
	}
	if redeem(api.ForLogin, code) == nil || redeem(api.ForLogin, "code "+code) == nil || redeem(api.ForApprovingLogin, "made up") == nil || redeem(api.ForLogin, "made up") != nil {
		t.Fatal("a confirmation opens to other than its secret and purpose")
	}
	if _, err := s.Read(t.Context()).LiveToken("old"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("an expired token: %v", err)
	}
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		if changed, err := tx.SavePerson(person); changed || err != nil {
			return fmt.Errorf("saving the same groups: %v, %w", changed, err)
		}
		return tx.ForgetName("ada")
	}))
	machine, _ := s.Read(t.Context()).MachineByKey("key")
	version, _ := s.Read(t.Context()).PeopleVersion()
	if _, err := s.Read(t.Context()).LiveToken("live"); err == nil || machine.Revoked.IsZero() || version != 2 {
		t.Fatalf("after forgetting: %v, %+v, version %d", err, machine, version)
	}
}

func testNotices(t *testing.T, empty func() Location) {
	s := open(t, empty())
	for _, id := range []string{"first", "second"} {
		request := api.Request{ID: id, Machine: "m", State: api.Open, Expires: time.Now().Add(time.Hour)}
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			if err := tx.AddRequest(request, id, nil); err != nil {
				return err
			}
			if err := tx.Audit(fetch); err != nil {
				return err
			}
			if err := tx.AddNotice(request); err != nil {
				return err
			}
			return tx.AddressNotices([]string{"a", "b"})
		}))
	}
	n, err := s.Read(t.Context()).DueNotice("a")
	open, _ := s.Read(t.Context()).CountOpenRequests("m", time.Now())
	if err != nil || n.Request.ID != "first" || open != 2 {
		t.Fatalf("got %+v, %v, %d open", n, err, open)
	}
	n.Due = time.Now().Add(time.Hour)
	must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.PostponeNotice(n) }))
	if _, err := s.Read(t.Context()).DueNotice("a"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("the second overtook the first: %v", err)
	}
	must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.RemoveNotice(n) }))
	if n, err := s.Read(t.Context()).DueNotice("a"); err != nil || n.Request.ID != "second" {
		t.Fatalf("got %+v, %v", n, err)
	}
}

func testKeys(t *testing.T, empty func() Location) {
	s := filled(t, empty())
	exported := sign(t, s).Token
	var current, next api.SigningKey
	must(t, s.Write(t.Context(), func(tx *Tx) (err error) {
		current, _ = tx.AddKey(time.Now().Add(-30 * time.Minute))
		next, err = tx.AddKey(time.Now().Add(time.Minute))
		if err != nil {
			return err
		}
		return tx.Tidy()
	}))
	keys, err := s.Read(t.Context()).Keys()
	must(t, err)
	live, signer := keys.Live(time.Now()), keys.Signer(time.Now())
	if len(live) != 2 || live[1].ID != next.ID || signer.KeyID != current.ID || len(keys[0].seed) > 0 {
		t.Fatalf("got %+v, %v", keys, err)
	}
	wantChain(t, s, exported, 50, "")
}
