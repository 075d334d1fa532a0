package e2e

import (
	"database/sql"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// Each wait line reaches git while the push is held, though Caddy is told to compress everything.
func TestWaitLinesGetThroughCompression(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Site += "\nencode gzip {\nmatch {\nheader Content-Type *\n}\n}" })
	clone := w.clone(payAPI)
	clone.commit("large", noise(20<<20))
	push := clone.background("push", "origin", "main")
	eventually(t, "a second wait line", func() bool { return strings.Count(push.output(), "s left (request") >= 2 })
	w.approve()
	push.succeeds()
}

// A request outlives the git that opened it, and the same push again joins it instead of opening another.
func TestRetryJoinsTheRequestOfAKilledGit(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	first := clone.background("push", "origin", "main")
	id := w.request().ID
	second := clone.background("push", "origin", "main")
	second.says(id)
	must(t, first.cmd.Process.Kill())
	eventually(t, "the gateway to notice", func() bool { return len(w.records(api.EventOutcome)) == 1 })
	equal(t, "the request", w.request().ID, id)
	w.approve()
	second.succeeds()
	equal(t, "main", w.upstream().ref("main"), tip)

	// With nobody waiting, the approval keeps until the retry.
	tip = clone.commit("b.txt", "b")
	first = clone.background("push", "origin", "main")
	first.says("waiting")
	must(t, first.cmd.Process.Kill())
	eventually(t, "the gateway to notice", func() bool { return len(w.records(api.EventOutcome)) == 3 })
	w.approve()
	equal(t, "uploaded before the retry", w.upstream().has(tip), false)
	clone.git("push", "origin", "main")

	// Of two that both wait, one uses the approval.
	clone.commit("c.txt", "c")
	first, second = clone.background("push", "origin", "main"), clone.background("push", "origin", "main")
	first.says("waiting")
	second.says("waiting")
	w.approve()
	if (first.wait() == nil) == (second.wait() == nil) {
		t.Fatalf("not exactly one succeeded:\n%s\n%s", first.output(), second.output())
	}
	contains(t, first.output()+second.output(), "another run of this push used the approval")
	equal(t, "pushes upstream", w.GitHub.Count("push"), 3)
}

// An approval is for exact updates, so it does not pass once the branch has moved.
func TestApprovalDoesNotFollowAMovedBranch(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	w.request()
	moved := w.grow(payAPI, 10)
	w.approve()
	push.fails("remote rejected")
	equal(t, "main", w.upstream().ref("main"), moved)
}

// A held push goes on waiting through a reload, and its request survives a stop of the gateway.
func TestHoldAcrossReloadAndStop(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	w.request()
	minted := len(w.GitHub.Mints())
	w.Gateway.Policy += "\nuser newcomer read"
	must(t, w.Gateway.Run("validate"))
	must(t, w.Gateway.Run("reload"))
	w.approve()
	push.succeeds()
	equal(t, "main", w.upstream().ref("main"), tip)
	equal(t, "pushes", w.GitHub.Count("push"), 1)
	equal(t, "tokens after the reload", len(w.GitHub.Mints()), minted)
	equal(t, "audited loads", len(w.records(api.EventPolicy)), 2)

	// A clone under way finishes, and the held push meets the new rule.
	w.grow("acme/pay-web", 100<<10)
	w.intercept(slowly(300 * time.Millisecond))
	packs := w.GitHub.Count("pack")
	slow := w.agent().background("clone", w.RepoURL("acme/pay-web"))
	clone.commit("b.txt", "b")
	push = clone.background("push", "origin", "main")
	held := w.request()
	eventually(t, "the clone to start", func() bool { return w.GitHub.Count("pack") > packs })
	w.Gateway.Policy = "rule frozen {\nbranches main\nusers ada\ndeny\n}\n" + stack.DemoPolicy
	must(t, w.Gateway.Run("reload"))
	// The reload has the push decided anew, which may come before the approval or after it. Neither lets it land.
	approval := w.start(w.Admin, "gitgrantctl", "approvals", "approve", held.ID)
	if err := approval.wait(); err != nil {
		contains(t, approval.output(), "already superseded")
	}
	push.fails("rule frozen does not allow")
	slow.succeeds()

	// A stop ends the wait with advice, and the request outlives it.
	w.Gateway.Policy = stack.DemoPolicy
	must(t, w.Gateway.Run("reload"))
	clone.commit("c.txt", "c")
	push = clone.background("push", "origin", "main")
	id := w.request().ID
	push.says(id)
	w.Gateway.Stop()
	push.fails("the gateway is stopping, and request " + id + " stays open")
	clone.fails("cannot be reached", "fetch")
	must(t, w.Gateway.Start())
	w.approve()
	clone.git("push", "origin", "main")
}

func TestRevocationEndsAHold(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	ctl[api.Machine](w, "revoke", w.request().Machine)
	push.fails("was revoked")
	equal(t, "uploaded", w.upstream().has(tip), false)
	equal(t, "open requests", len(ctl[[]api.Request](w, "approvals", "list")), 0)
}

func (w *world) database() *sql.DB {
	db, err := sql.Open("sqlite", "file:"+w.Path("gateway", "issuer", "gitgrant.db")+"?_pragma=busy_timeout(10000)")
	must(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	return db
}

func TestAuditRecordsJoinTheLog(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	// Killed at once, the gateway has still lost nothing.
	w.Gateway.Kill()
	must(t, w.Gateway.Start())
	machine := ctl[[]api.Machine](w, "machines")[0].ID
	grants := w.records(api.EventGrant)
	equal(t, "grants", len(grants), 3)
	for _, r := range slices.Concat(grants[2:], w.records(api.EventDecision), w.records(api.EventOutcome)) {
		equal(t, "who and what", strings.Join([]string{r.User, r.Machine, string(r.Repo), r.Grant.ID, r.Grant.Audience, r.Updates[0].String()}, " "),
			strings.Join([]string{"ada", machine, payAPI, grants[2].Grant.ID, w.Gateway.URL, create("refs/heads/agent/x", tip).String()}, " "))
		equal(t, "expiry", r.Grant.Expires.Sub(grants[2].Time).Round(10*time.Second), 2*time.Minute)
	}
	equal(t, "rule", w.records(api.EventDecision)[0].Updates[0].Rules[0], "own-branches")
	contains(t, w.log(), `"grant_id":"`+grants[0].Grant.ID)
	contains(t, w.log(), `"grant_id":"`+grants[1].Grant.ID)

	_, err := w.database().Exec(`UPDATE audit SET entry = replace(entry, 'agent/x', 'agent/y') WHERE seq = ?`, grants[2].Seq)
	must(t, err)
	if _, err = w.Admin.Run(w.Dir, "gitgrantctl", "audit", "verify"); err == nil {
		t.Fatal("an edited chain verifies")
	}
	contains(t, err.Error(), "was changed")
}

// Nothing is granted while the audit record cannot be written (property 4).
func TestNoAuditRecordNoGrant(t *testing.T) {
	w := newWorld(t, nil)
	clone, db := w.clone(payAPI), w.database()
	tip := clone.commit("a.txt", "a")
	for event, command := range map[string][]string{"grant": {"fetch"}, "decision": {"push", "origin", "HEAD:agent/x"}} {
		_, err := db.Exec(`CREATE TRIGGER full BEFORE INSERT ON audit WHEN NEW.entry LIKE '%"event":"` + event + `"%' BEGIN SELECT RAISE(FAIL, 'disk full'); END`)
		must(t, err)
		clone.fails("the gateway failed", command...)
		_, err = db.Exec(`DROP TRIGGER full`)
		must(t, err)
	}
	equal(t, "uploaded", w.upstream().has(tip), false)
	equal(t, "damage", ctl[api.Chain](w, "audit", "verify").Broken, "")
}

// Property 4: an inspection that does not finish passes nothing.
func TestUnfinishedInspectionRefuses(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Site = "git_grant_issuer\ngit_endpoint {\ninspect_timeout 1ns\n}" })
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	clone.fails("took longer than the gateway's limit", "push", "origin", "HEAD:agent/x")
	equal(t, "pushes", w.GitHub.Count("push"), 0)
}

func TestOlderServiceAndGateway(t *testing.T) {
	w := newWorld(t, nil)
	url := w.RepoURL(payAPI)
	w.Gateway.Site = "respond 404"
	must(t, w.Gateway.Run("reload"))
	eventually(t, "the old connection to close", func() bool { _, err := w.Agent.Run(w.Dir, "gitgrant", "status"); return err != nil })
	w.agent().fails("is older than this client, or is no gitgrant gateway", "ls-remote", url)

	w.Service.Stop()
	w.agent().fails("the gitgrant service is not running", "ls-remote", url)
	listener, err := local.Listen(local.Home(w.Agent.Get("GITGRANT_HOME")))
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = pktline.NewReader(conn).Next() // as a service that knows no HTTP
			conn.Close()
		}
	}()
	w.agent().fails("the running gitgrant service is older", "ls-remote", url)
}

func TestServiceKeepsOneWarmConnection(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Site += "\nlog" })
	clone := w.clone(payAPI)
	before := len(w.log())
	clone.git("fetch")
	clone.git("push", "origin", "HEAD:agent/x")
	connections := map[string]bool{}
	for line := range strings.Lines(w.log()[before:]) {
		var entry struct {
			Request struct {
				Port  string `json:"remote_port"`
				Proto string `json:"proto"`
			}
			Status int
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Status == http.StatusOK {
			equal(t, "protocol", entry.Request.Proto, "HTTP/2.0")
			connections[entry.Request.Port] = true
		}
	}
	equal(t, "connections", len(connections), 1)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	env := stack.Env{"PATH=" + binDir + ":" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}
	out, err := env.Run("", "gitgrant-demo", "tour")
	must(t, err)
	for _, want := range []string{"(forced update)", "does not allow a force push to branch main", "secret found", "+retries = 3", "landed", "The chain is intact"} {
		contains(t, out, want)
	}
	left, err := os.ReadDir(env.Get("TMPDIR"))
	must(t, err)
	equal(t, "files left", len(left), 0)

	// A second run in the same folder keeps the repositories.
	dir := filepath.Join(t.TempDir(), "a folder")
	for _, script := range []string{
		". ./agent.env; git clone $DEMO_GIT/acme/pay-api.git && git -C pay-api push origin HEAD:agent/x && . ./admin.env && gitgrantctl audit verify",
		". ./direct.env; git ls-remote --exit-code $DEMO_GIT/acme/pay-api.git agent/x && git ls-remote $DEMO_GIT/acme/payroll.git",
	} {
		up := env.Command(t.Context(), "", "gitgrant-demo", "up", dir, "--upstream-rtt", "5ms")
		must(t, up.Start())
		eventually(t, "agent.env", func() bool { _, err := os.Stat(filepath.Join(dir, "agent.env")); return err == nil })
		_, err = env.Run(dir, "sh", "-c", script)
		must(t, up.Process.Signal(os.Interrupt))
		must(t, up.Wait())
		must(t, err)
	}
}
