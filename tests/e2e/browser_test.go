package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// browser is one person's headless Chromium, which can reach nothing but loopback.
type browser struct {
	*world
	ctx context.Context
}

func (w *world) browser() browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need(w.t, "chromium")), chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	limited, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	allocator, stop := chromedp.NewExecAllocator(limited, options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	w.t.Cleanup(func() { closeTab(); stop(); cancel() })
	b := browser{w, ctx}
	b.do(chromedp.EmulateViewport(1100, 800))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// open takes a URL, or a path in the console.
func (b browser) open(target string) {
	b.t.Helper()
	if !strings.Contains(target, "://") {
		target = b.Gateway.URL + api.ConsolePath + target
	}
	b.do(chromedp.Navigate(target))
}

// evaluate returns the zero value while the page is changing.
func evaluate[T any](b browser, script string) T {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	return value
}

func (b browser) text() string {
	return evaluate[string](b, `document.readyState == "complete" ? document.body.innerText : ""`)
}

func (b browser) shows(want string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(b.text(), want) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	contains(b.t, b.text(), want)
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) write(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// signInAsGrace uses a one-time link.
func (b browser) signInAsGrace() {
	b.t.Helper()
	b.open(b.link("grace"))
	b.shows("Sign in with the link")
	b.click("#use-link")
	b.shows("Waiting for a decision")
}

// look checks the page as a phone and a laptop show it. With $GITGRANT_SCREENSHOTS, it saves both to that folder.
func (b browser) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{390, "dark"}, {1100, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 800))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
		must(b.t, err)
		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > screen.width {
			b.t.Errorf("%s is %d wide on a screen of %d", name, width, screen.width)
		}
		if dir := os.Getenv("GITGRANT_SCREENSHOTS"); dir != "" {
			b.do(chromedp.EmulateViewport(screen.width, min(max(evaluate[int64](b, "document.body.scrollHeight"), 400), 1500)))
			image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(name, "-", screen.width, ".png")), image, 0o644))
		}
	}
}

func (w *world) link(user string) string {
	w.t.Helper()
	link, err := w.Administer("link", user)
	must(w.t, err)
	return link
}

// visitor is a plain HTTP client of the console, for what a browser would not send.
type visitor struct {
	*world
	client *http.Client
}

func (w *world) visitor() visitor {
	jar, err := cookiejar.New(nil)
	must(w.t, err)
	return visitor{w, &http.Client{Transport: w.HTTP.Transport, Jar: jar}}
}

// visit posts a form where there is one. Headers are pairs of name and value.
func (v visitor) visit(path string, form url.Values, headers ...string) (*http.Response, string) {
	v.t.Helper()
	method := http.MethodPost
	if form == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequest(method, v.Gateway.URL+api.ConsolePath+path, strings.NewReader(form.Encode()))
	must(v.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := v.client.Do(req)
	must(v.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(v.t, err)
	return resp, string(body)
}

func (v visitor) page(path string) string {
	v.t.Helper()
	_, body := v.visit(path, nil)
	return body
}

func (v visitor) csrf() string {
	v.t.Helper()
	_, rest, _ := strings.Cut(v.page(""), `name="csrf" value="`)
	token, _, _ := strings.Cut(rest, `"`)
	return token
}

func (w *world) signedIn(user string) visitor {
	w.t.Helper()
	v := w.visitor()
	_, body := v.visit("sign-in", url.Values{"link": {w.link(user)}})
	contains(w.t, body, "Waiting for a decision")
	return v
}

var shownCode = regexp.MustCompile(`/console/(\S+) and type the code (\S+)`)

// confirm types in the code that a program shows.
func (v visitor) confirm(program *running) {
	v.t.Helper()
	program.says("type the code")
	shown := shownCode.FindStringSubmatch(program.output())
	_, body := v.visit(shown[1], url.Values{"csrf": {v.csrf()}, "code": {strings.ToLower(shown[2])}})
	contains(v.t, body, "Confirmed")
	program.succeeds()
}
