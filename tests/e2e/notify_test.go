package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/gitgrant/gitgrant/tests/stack"
)

func TestNotificationsRetryAndNeverBlock(t *testing.T) {
	const secret = "a-signing-key-of-enough-length"
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	must(t, err)
	var down atomic.Bool
	var failures atomic.Int64
	received := map[string]chan string{"/slack": make(chan string, 10), "/hook": make(chan string, 10)}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/stalls":
			<-r.Context().Done()
		case down.Load():
			failures.Add(1)
			rw.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/hook" && verifier.Verify(body, r.Header) != nil:
			received[r.URL.Path] <- "a bad signature"
		default:
			received[r.URL.Path] <- string(body)
		}
	}))
	t.Cleanup(server.Close)
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = "rule odd {\nbranches odd/**\napprove release-approvers\n}\n" + stack.DemoPolicy +
			fmt.Sprintf("notify slack %s/stalls\nnotify slack %[1]s/slack?key=%s\nnotify webhook %[1]s/hook {\nsecret %[2]s\n}", server.URL, secret)
	})
	down.Store(true)
	clone := w.clone(payAPI)
	clone.commit("a.txt", "the content")
	push := clone.background("push", "origin", "HEAD:refs/heads/odd/<!channel>")
	link := w.Gateway.URL + w.request().Path()
	w.approve()
	push.succeeds()
	eventually(t, "attempts", func() bool { return failures.Load() >= 2 })
	must(t, w.Gateway.Run("reload", "--force"))
	down.Store(false)

	for path, wants := range map[string][]string{"/slack": {"asks for `create odd/&lt;!channel&gt;`", "is approved by `grace`"}, "/hook": {"request.opened", "request.ended"}} {
		for _, want := range wants {
			eventually(t, "a message", func() bool { return len(received[path]) > 0 })
			body := <-received[path]
			contains(t, cmp.Or(decode[struct{ Text string }](t, body).Text, body), want)
			contains(t, body, link)
			lacks(t, body, "the content")
		}
	}
	lacks(t, w.log(), secret)
}

func TestMetricsAndHealth(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Site += "\nmetrics /metrics" })
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	clone.fails("no rule allows", "push", "origin", "HEAD:release")
	push := clone.background("push", "origin", "main")
	w.request()
	must(t, w.Gateway.Run("reload", "--force"))
	for _, want := range []string{
		`gitgrant_audit_records_total{event="refusal",op="push",verdict="refused"} 1`, `gitgrant_audit_records_total{event="hold",op="push",verdict="held"} 1`,
		"gitgrant_open_requests 1", `gitgrant_git_request_duration_seconds_count{failed="false",op="fetch"}`,
	} {
		contains(t, w.get(w.Gateway.URL+"/metrics"), want)
	}
	equal(t, "health", w.get(w.Gateway.URL+"/gitgrant/health")+w.get(w.Gateway.URL+"/gitgrant/ready"), "ok\nok\n")
	w.approve()
	push.succeeds()
}
