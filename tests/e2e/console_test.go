package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

const retryCode = `package client

import "time"

// Charge sends one payment.
func Charge(amount int) error {
	return send(amount, 10*time.Second)
}
`

func TestApproverDecidesInTheBrowser(t *testing.T) {
	provider := newProvider(t)
	w := newWorld(t, provider.configure(""))
	clone, b := w.clone(payAPI), w.browser()
	w.at(w.Direct, clone.dir).commit("client/charge.go", retryCode)
	w.at(w.Direct, clone.dir).git("push", "origin", "main")
	clone.write("client/charge.go", strings.Replace(retryCode, "\treturn send(amount, 10*time.Second)\n",
		"\tvar err error\n\tfor range 3 {\n\t\tif err = send(amount, 10*time.Second); !temporary(err) {\n\t\t\tbreak\n\t\t}\n\t}\n\treturn err\n", 1))
	clone.git("commit", "-am", "Retry a payment that times out")
	push := w.at(w.Agent.With("GITGRANT_HARNESS=claude-code/2.1.0"), clone.dir).background("push", "origin", "main")

	b.open("")
	b.shows("Sign in with your organisation")
	b.look("sign-in")

	// The link in a message leads through the provider to the request.
	provider.next("grace@example.com", "Release")
	b.open(w.Gateway.URL + w.request().Path())
	for _, want := range []string{"acme/pay-api", "claude-code/2.1.0", "hold-main", "Retry a payment that times out", "client/charge.go", "for range 3", " left"} {
		b.shows(want)
	}
	equal(t, "highlighted", evaluate[string](b, `document.querySelector(".diff .add .k").innerText`), "var")
	b.look("request")
	b.click("#approve")
	push.succeeds()
	equal(t, "main", w.upstream().ref("main"), clone.ref("HEAD"))
	equal(t, "approver", w.records(api.EventApproval)[0].By, "grace@example.com")

	// The inbox is live, and a denial needs only the keyboard.
	b.open("")
	b.shows("Nothing is waiting")
	clone.commit("b.txt", "b")
	push = clone.background("push", "origin", "main")
	b.shows(" left")
	b.look("inbox")
	b.click("#open a")
	b.shows("Change b.txt")
	b.write("#comment", "Not on a Friday")
	b.do(chromedp.KeyEvent("\t\r"))
	push.fails("grace@example.com denied request")
	contains(t, push.output(), "Not on a Friday")
	b.shows("denied")

	admin := w.browser()
	admin.signInAsGrace()
	admin.open("audit")
	admin.shows("The chain is intact")
	admin.look("audit")
	admin.open("policy?op=push&user=ada&repo=acme/pay-api&ref=main&change=force")
	admin.shows("does not allow a force push to branch main")
	admin.look("policy")
	admin.open("machines")
	admin.shows("Revoke")
	admin.look("machines")
	admin.open("confirm/enroll")
	admin.look("confirm")
	admin.open("requests/r-none")
	admin.look("error")
}

// Nothing that an agent writes becomes markup or script in the console (property 9).
func TestConsoleShowsHostileTextAsText(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = "rule odd {\nbranches odd/**\nchanges create force delete\napprove release-approvers\n}\n" + stack.DemoPolicy
	})
	const markup, ref = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`, `odd/<img/src='x'/onerror='window.ran=1'>`
	clone, b := w.clone(payAPI), w.browser()
	clone.commit("old.txt", "old")
	w.at(w.Direct, clone.dir).git("push", "origin", "HEAD:odd/rewritten", "HEAD:odd/gone")
	clone.git("reset", "--hard", "origin/main")
	must(t, os.WriteFile(w.Path("outside"), []byte("outside the repository"), 0o644))
	must(t, os.Symlink(w.Path("outside"), filepath.Join(clone.dir, "link")))
	clone.write(markup+".html", markup+"\nadmin\u202e = false\n\x1b[2J\ndiff --git a/fake b/fake\n")
	clone.git("add", ".")
	clone.git("commit", "-m", markup)
	push := clone.background("push", "--force", "origin", "HEAD:refs/heads/"+ref, "HEAD:odd/rewritten", ":odd/gone")
	request := w.request()

	b.signInAsGrace()
	for _, path := range []string{"", "audit", "requests/" + request.ID} {
		b.open(path)
		b.shows(ref)
		equal(t, "scripts that ran", evaluate[bool](b, `"ran" in window || document.querySelector("main img, main script") != null`), false)
	}
	for _, want := range []string{markup + ".html", `admin\u202e = false`, `\x1b[2J`, "FORCE", "It rewrites this branch and drops 1 commit", "DELETE", "symbolic link", w.Path("outside")} {
		b.shows(want)
	}
	equal(t, "the link's target is shown", strings.Contains(b.text(), "outside the repository"), false)
	equal(t, "files", evaluate[int](b, `document.querySelectorAll("details.file .path").length`), 5)
	b.look("hostile")
	b.click("#deny")
	push.fails("denied")
}

func TestConsoleOpensAPushOf5000Files(t *testing.T) {
	w := newWorld(t, nil)
	clone, b := w.clone(payAPI), w.browser()
	for n := range 5000 {
		clone.write(fmt.Sprintf("pkg%d/file%04d.go", n%50, n), fmt.Sprintf("package pkg\n\nconst number = %d\n", n))
	}
	clone.commit("last.txt", "last")
	push := clone.background("push", "origin", "main")
	b.signInAsGrace()
	b.open("requests/" + w.request().ID)
	b.shows("5,001 files changed")
	b.do(chromedp.SendKeys(chromedp.CSS(".filter"), "file4999"))
	b.click("details.file:not([hidden]) summary")
	b.shows("const number = 4999")
	b.look("large")
	b.click("#approve")
	push.succeeds()
}

func TestConsoleGuards(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy += "\nuser outsider read\nuser auditor admins" })
	clone := w.clone(payAPI)
	clone.commit("a.txt", "the content")
	push := clone.background("push", "origin", "main")
	path, grace := "requests/"+w.request().ID, w.signedIn("grace")
	approval := url.Values{"verdict": {"approve"}, "csrf": {grace.csrf()}}
	refused := func(v visitor, status int, path string, form url.Values, headers ...string) {
		t.Helper()
		resp, _ := v.visit(path, form, headers...)
		equal(t, "status", resp.StatusCode, status)
	}

	grace.page(path + "?" + approval.Encode())
	refused(grace, 403, path, url.Values{"verdict": {"approve"}})
	refused(grace, 403, path, url.Values{"verdict": {"approve"}, "csrf": {w.signedIn("grace").csrf()}})
	refused(grace, 403, path, approval, "Sec-Fetch-Site", "cross-site")
	_, body := w.visitor().visit(path, approval)
	contains(t, body, "Sign in")
	ada, outsider, auditor := w.signedIn("ada"), w.signedIn("outsider"), w.signedIn("auditor")
	refused(ada, 403, path, url.Values{"verdict": {"approve"}, "csrf": {ada.csrf()}})
	equal(t, "votes", len(w.request().Votes), 0)

	// People see what their roles allow.
	contains(t, grace.page(path+"/0/0"), "the content")
	refused(outsider, 404, path, nil)
	refused(auditor, 404, path+"/0/0", nil)
	lacks(t, outsider.page("policy?op=fetch&user=ada&repo=acme/pay-api"), `id="result"`)
	refused(outsider, 404, "machines/"+w.request().Machine+"/revoke", url.Values{"csrf": {outsider.csrf()}})
	lacks(t, auditor.page(path), "the content")
	for _, page := range []string{"", "audit?user=ada", "audit.jsonl?user=ada", "machines", "policy"} {
		lacks(t, outsider.page(page), "acme/pay-api")
	}

	// A link works once, and only leads into the console.
	link, stranger := url.Values{"link": {w.link("grace")}, "next": {"//elsewhere.test/"}}, w.visitor()
	stranger.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, _ := stranger.visit("sign-in", link)
	equal(t, "redirect", resp.Header.Get("Location"), "/console/")
	contains(t, resp.Header.Get("Set-Cookie"), "HttpOnly; Secure; SameSite=Lax")
	contains(t, resp.Header.Get("Content-Security-Policy"), "default-src 'none'")
	refused(w.visitor(), 403, "sign-in", link)
	w.fails(w.FirstAdmin().With("GITGRANT_TOKEN="+resp.Cookies()[0].Value), "wrong, expired or revoked", "gitgrantctl", "machines")

	grace.visit(path, approval)
	push.succeeds()
	for range 55 {
		clone.git("ls-remote")
	}
	contains(t, grace.page("audit"), `id="older"`)
	var exported []api.Record
	for line := range strings.Lines(grace.page("audit.jsonl?event=grant&repo=Acme/Pay-API.git")) {
		exported = append(exported, decode[api.Record](t, line))
	}
	equal(t, "exported records", len(exported), len(w.records(api.EventGrant)))

	ada.visit("machines/"+exported[0].Machine+"/revoke", url.Values{"csrf": {ada.csrf()}})
	clone.fails("was revoked", "fetch")
	grace.visit("sign-out", url.Values{"csrf": {grace.csrf()}})
	contains(t, grace.page(path), "Sign in")
}
