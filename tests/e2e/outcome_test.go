package e2e

import (
	"context"
	"database/sql"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// age moves the awaited decisions' last sign of life into the past, as if the upstream had been asked since.
func age(t testing.TB, db *sql.DB, by time.Duration) {
	_, err := db.Exec(`UPDATE awaited SET seen = seen - $1, due = $2`, by.Milliseconds(), time.Now().UnixMilli())
	must(t, err)
}

// killAt kills a Caddy while the stand-in has a request of its, after serving that or without, and starts it again.
func (w *world) killAt(victim *stack.Caddy, suffix string, serve bool, cause func()) {
	w.t.Helper()
	arrived, killed := make(chan struct{}), make(chan struct{})
	w.intercept(times(1, suffix, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		if serve {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		close(arrived)
		<-killed
		panic(http.ErrAbortHandler)
	}))
	cause()
	receive(w.t, "a request at the upstream", arrived)
	victim.Kill()
	close(killed)
	must(w.t, victim.Start())
}

// lateOutcome returns the one outcome that is recorded once the decisions have been silent for so long.
func (w *world) lateOutcome(silence time.Duration) api.Record {
	w.t.Helper()
	before := len(w.records(api.EventOutcome))
	age(w.t, w.database(), silence)
	eventually(w.t, "an outcome", func() bool { return len(w.records(api.EventOutcome)) > before })
	outcomes := w.records(api.EventOutcome)
	equal(w.t, "outcomes", len(outcomes), before+1)
	return outcomes[before]
}

func togetherAndApart(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for name, options := range map[string]stack.Options{"together": {}, "apart": {Split: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t, options, nil))
		})
	}
}

func TestOutcomeOfAKilledPushIsReadBack(t *testing.T) {
	togetherAndApart(t, func(t *testing.T, w *world) {
		clone := w.clone(payAPI)
		tip := clone.commit("a.txt", "a")
		killed := func(branch string, serve bool) {
			w.killAt(w.Endpoint, "/git-receive-pack", serve, func() {
				clone.background("push", "origin", "HEAD:refs/heads/"+branch)
			})
		}
		killed("agent/landed", true)
		outcome := w.lateOutcome(0)
		equal(t, "update", outcome.Updates[0].Update, create("refs/heads/agent/landed", tip))
		equal(t, "result", outcome.Updates[0].Result, review.Landed)
		equal(t, "grant", outcome.Grant.ID, w.records(api.EventDecision)[0].Grant.ID)
		contains(t, outcome.Note, "read back")

		killed("agent/lost", false)
		equal(t, "result", w.lateOutcome(2 * time.Minute).Updates[0].Result, review.Unchanged)

		killed("agent/moved", true)
		w.upstream().git("update-ref", "refs/heads/agent/moved", "main")
		equal(t, "result", w.lateOutcome(2 * time.Minute).Updates[0].Result, review.Unknown)

		killed("agent/unreachable", true)
		w.intercept(times(1000, "/git-upload-pack", hangUp))
		equal(t, "result", w.lateOutcome(2 * time.Hour).Updates[0].Result, review.Unknown)
	})
}

func TestOutcomeOfAKilledToolCallIsReadBack(t *testing.T) {
	togetherAndApart(t, func(t *testing.T, w *world) {
		clone, tools := w.clone(payAPI), w.mcp(w.Agent, "gitgrant", "mcp")
		clone.commit("a.txt", "a")
		clone.git("push", "origin", "HEAD:refs/heads/agent/x")
		open := func() { tools.send("pr_create", inPayAPI+`,"head":"agent/x","title":"A"`) }
		w.killAt(w.Gateway, "/pulls", true, open)
		tools.answer(true, "cannot be reached")
		contains(t, w.lateOutcome(2*time.Minute).Note, "unknown")

		merge := func() {
			tools.send("pr_merge", firstPull)
			w.approve()
		}
		w.killAt(w.Gateway, "/merge", false, merge)
		tools.answer(true, "cannot be reached")
		equal(t, "result", w.lateOutcome(2 * time.Minute).Updates[0].Result, review.Unchanged)

		w.killAt(w.Gateway, "/merge", true, merge)
		tools.answer(true, "cannot be reached")
		landed := w.lateOutcome(0).Updates[0]
		equal(t, "result", landed.Result, review.Landed)
		equal(t, "the new value", string(landed.New), w.upstream().ref("main"))
		equal(t, "the old value", string(landed.Old), w.upstream().ref("main^"))

		// A call that ends by itself leaves nothing to read back.
		tools.call("pr_comment", firstPull+`,"body":"Done"`, "url")
		var awaited int
		must(t, w.database().QueryRow(`SELECT COUNT(*) FROM awaited`).Scan(&awaited))
		equal(t, "awaited decisions", awaited, 0)
	})
}

// A replica that starts, or looks around, must not settle a push that another is still sending.
func TestFleetLeavesARunningPushAlone(t *testing.T) {
	inFleets(t, func(w *world, _, _ []*stack.Caddy) {
		db, err := sql.Open("pgx", w.Postgres)
		must(w.t, err)
		defer db.Close()
		clone := w.clone(payAPI)
		clone.commit("a.txt", "a")
		release, stop := context.WithCancel(w.t.Context())
		defer stop()
		w.intercept(times(1, "/git-receive-pack", func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			<-release.Done()
			next.ServeHTTP(rw, r)
		}))
		push := clone.background("push", "origin", "HEAD:refs/heads/agent/x")
		seen := func() (at int64) {
			must(w.t, db.QueryRow(`SELECT COALESCE(MAX(seen), 0) FROM awaited`).Scan(&at))
			return at
		}
		eventually(w.t, "the decision", func() bool { return seen() > 0 })

		// After an outage of the store the lease has long run out, and the first look finds the ref unchanged.
		decided := seen()
		_, err = db.Exec(`UPDATE awaited SET seen = seen - 600000, due = due - 600000`)
		must(w.t, err)
		eventually(w.t, "a sign of life", func() bool { return seen() > decided })
		equal(w.t, "outcomes", len(w.records(api.EventOutcome)), 0)
		stop()
		push.succeeds()
		equal(w.t, "outcomes", len(w.records(api.EventOutcome)), 1)
		equal(w.t, "still awaited", seen(), 0)
	})
}
