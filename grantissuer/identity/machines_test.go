package identity

import (
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

func TestAnInvitationWorksOnceAndInTime(t *testing.T) {
	g := newGateway(t, nil)
	first, late := g.invite("Ada"), g.invite("ada")
	machine, err := g.machines.Enrol(t.Context(), "one", first)
	if err != nil || machine.User != "ada" {
		t.Fatalf("got %+v, %v", machine, err)
	}
	_, err = g.machines.Enrol(t.Context(), "two", first)
	g.refused(err, "wrong, used or expired")
	g.pass(time.Hour)
	_, err = g.machines.Enrol(t.Context(), "two", late)
	g.refused(err, "wrong, used or expired")
}

func TestAKeyRunsOutUntilRenewedAndRevocationIsFinal(t *testing.T) {
	g := newGateway(t, nil)
	machine, key := g.enrol("ada")
	renew := func(c Caller, noExpiry bool) error {
		_, err := g.machines.Renew(t.Context(), c, api.Renewal{Machine: machine.ID, NoExpiry: noExpiry})
		return err
	}
	g.pass(defaultMachineLifetime)
	g.must(g.access(key))
	g.pass(time.Second)
	g.refused(g.access(key), "has run out")
	g.refused(renew(Caller{Token: api.Token{User: "bo"}}, false), "no machine has the id")
	g.refused(renew(ada, true), "only an admin")
	g.must(renew(ada, false))
	g.must(g.access(key))
	_, err := g.machines.Revoke(t.Context(), ada, machine.ID)
	g.must(err)
	g.refused(g.access(key), "was revoked")
	g.refused(renew(grace, false), "which is final")
}

func TestASessionNeedsItsKeyAndAFreshProof(t *testing.T) {
	g := newGateway(t, nil)
	_, key := g.enrol("ada")
	_, otherKey := g.enrol("ada")
	agent, err := g.machines.ByKey(g.call(key, ""))
	g.must(err)
	session, err := g.machines.OpenSession(t.Context(), agent, jsonhttp.None{})
	g.must(err)

	call := g.call(key, session.Token)
	_, err = g.machines.BySession(call)
	g.must(err)
	_, err = g.machines.BySession(call)
	g.refused(err, "already used")
	_, err = g.machines.BySession(g.call(otherKey, session.Token))
	g.refused(err, "refused the machine's proof")
	g.pass(sessionLifetime)
	_, err = g.machines.BySession(g.call(key, session.Token))
	g.refused(err, "the session has ended")
}

func TestALoopIsLimitedAloneAndRecordedOnceAMinute(t *testing.T) {
	g := newGateway(t, nil)
	_, looping := g.enrol("ada")
	_, quiet := g.enrol("ada")
	for minute := 1; minute <= 2; minute++ {
		for range 10 * g.machines.Rate {
			g.must(g.access(looping))
		}
		for range 3 {
			g.refused(g.access(looping), "more than 2 calls a second")
		}
		g.must(g.access(quiet))
		records, err := g.store.Read(t.Context()).Records(api.AuditQuery{Event: api.EventRefusal, Limit: 10})
		if err != nil || len(records) != minute {
			t.Fatalf("in minute %d: %d records, %v", minute, len(records), err)
		}
		g.pass(61 * time.Second)
	}
}
