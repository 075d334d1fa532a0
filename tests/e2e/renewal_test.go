package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"net/url"
	"testing"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// enrolReadable enrols, or enrols anew, a machine whose key its agent can read.
func (w *world) enrolReadable(env stack.Env, gateway *stack.Caddy, token string) string {
	w.t.Helper()
	const script = `echo "$0" | gitgrant enroll --replace --no-socket --ca-file ca.pem "$1" 2>&1`
	return w.run(env, "sh", "-c", script, token, gateway.URL)
}

func TestReplacingAnEnrolmentEndsItsKey(t *testing.T) {
	w := newWorld(t, nil)
	invite := func(user string) string { return ctl[api.Invitation](w, "enroll", user).Token }
	home := w.Base.With("GITGRANT_HOME=" + w.Path("laptop"))
	copyKey := func() *apiclient.Machine {
		enrolment, err := machine.Load(w.Path("laptop"))
		must(t, err)
		client, err := enrolment.Client()
		must(t, err)
		return client
	}
	refusalOf := func(key *apiclient.Machine) string {
		_, err := key.Renew(t.Context())
		return fmt.Sprint(err)
	}
	w.enrolReadable(home, w.Gateway, invite("ada"))
	copied := copyKey()

	// A replacement that fails loses nothing.
	withWrongToken := "echo x | gitgrant enroll --replace --ca-file ca.pem " + w.Gateway.URL
	w.fails(home, "wrong, used or expired", "sh", "-c", withWrongToken)
	equal(t, "refusal", refusalOf(copied), "<nil>")

	contains(t, w.enrolReadable(home, w.Gateway, invite("grace")), "has ended")
	contains(t, refusalOf(copied), "was revoked")
	copied = copyKey()
	equal(t, "refusal", refusalOf(copied), "<nil>")

	// It also ends at a gateway that the machine leaves for another.
	other, err := w.NewCaddy("other")
	must(t, err)
	other.Policy = stack.DemoPolicy
	must(t, other.Start())
	atOther := w.FirstAdmin().With("GITGRANT_URL="+other.URL, "GITGRANT_TOKEN_FILE=other/issuer/admin.token")
	token := w.run(atOther, "gitgrantctl", "enroll", "ada")
	w.enrolReadable(home, other, token)
	contains(t, refusalOf(copied), "was revoked")

	// Where it cannot be ended, the person hears so.
	other.Stop()
	contains(t, w.enrolReadable(home, w.Gateway, invite("ada")), "the old key may still work")
	write(t, w.Path("laptop", "enrolment.json"), "{")
	contains(t, w.enrolReadable(home, w.Gateway, invite("ada")), "a copy of its key may still work")
}

func TestKeyRunsOutUntilItsPersonRenewsIt(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy += "\nuser outsider read" })
	clone, id := w.clone(payAPI), ctl[[]api.Machine](w, "machines")[0].ID
	advice := "gitgrantctl renew " + id
	doctor := func() string {
		report, _ := w.Agent.Run(w.Dir, "gitgrant", "doctor") // other findings may fail it
		return report
	}
	contains(t, w.run(w.Agent, "gitgrant", "status"), "runs out at")
	lacks(t, w.run(w.Agent, "gitgrant", "status")+doctor(), advice)

	// A shorter lifetime reaches the keys that are enrolled.
	policy := w.Gateway.Policy
	withLifetime := func(lifetime string) {
		w.Gateway.Policy = policy + "\nmachine_lifetime " + lifetime
		must(t, w.Gateway.Run("reload"))
	}
	withLifetime("3d")
	contains(t, w.run(w.Agent, "gitgrant", "status"), advice)
	contains(t, doctor(), advice)
	withLifetime("1ms")
	withLifetime("30d")
	clone.fails("has run out; its person renews it at "+w.Gateway.URL, "fetch")
	w.fails(w.Agent, advice, "gitgrant", "status")
	contains(t, doctor(), advice)

	ada, err := w.Person("ada")
	must(t, err)
	outsider, err := w.Person("outsider")
	must(t, err)
	w.fails(outsider, "no machine has the id", "gitgrantctl", "renew", id)
	w.fails(ada.With("GITGRANT_TOKEN="+w.storedLogin("ada")), "a stored login cannot", "gitgrantctl", "renew", id)
	w.fails(ada, "only an admin", "gitgrantctl", "renew", id, "--no-expiry")
	clone.fails("has run out", "ls-remote")

	console := w.signedIn("ada")
	contains(t, console.page("machines"), "expired")
	console.visit("machines/"+id+"/renew", url.Values{"csrf": {console.csrf()}})
	clone.git("fetch")
	contains(t, w.run(ada, "gitgrantctl", "renew", id), "lasts until 2")

	ctl[api.Machine](w, "renew", id, "--no-expiry")
	withLifetime("1ms")
	contains(t, w.run(w.Agent, "gitgrant", "status"), "needs no renewal")
	ctl[api.Machine](w, "revoke", id)
	w.fails(ada, "which is final", "gitgrantctl", "renew", id)
}

func TestOnlyAPersonLetsAKeyLast(t *testing.T) {
	w := newWorld(t, nil)
	lasts := func(token string, claimsHidden bool) bool {
		_, key, err := ed25519.GenerateKey(nil)
		must(t, err)
		client, err := apiclient.NewMachine(w.Gateway.URL, key, []byte(read(t, w.Path("ca.pem"))))
		must(t, err)
		defer client.Close()
		enrolled, err := client.Register(t.Context(), api.EnrolRequest{Token: token, KeyHidden: claimsHidden})
		must(t, err)
		return enrolled.Expires.IsZero()
	}
	invite := func(flags ...string) string {
		return ctl[api.Invitation](w, append([]string{"enroll", "ada"}, flags...)...).Token
	}
	ada := w.signedIn("ada")
	confirm := func(box string) string {
		secret := rand.Text()
		code := api.ForEnrolment.Code(secret)
		ada.visit("confirm/enroll", url.Values{"csrf": {ada.csrf()}, "code": {code}, "no_expiry": {box}})
		return secret
	}
	equal(t, "on the machine's word", lasts(invite(), true), false)
	equal(t, "on the machine's word, with a code", lasts(confirm(""), true), false)
	equal(t, "on the admin's word too", lasts(invite("--no-expiry"), true), true)
	equal(t, "on the person's word too", lasts(confirm("on"), true), true)
	home := w.Base.With("GITGRANT_HOME=" + w.Path("laptop"))
	contains(t, w.enrolReadable(home, w.Gateway, invite("--no-expiry")), "key lasts until")
}
