package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/tests/stack"
)

const apiPrefix = "/gitgrant/v1/"

// findInSource returns what a pattern's group matches in the product's Go files, with the count of a marker there.
func findInSource(t *testing.T, pattern, marker string, folders ...string) (found []string, markers int) {
	expression := regexp.MustCompile(pattern)
	for _, folder := range folders {
		must(t, filepath.WalkDir(filepath.Join("../..", folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source := read(t, path)
			markers += len(regexp.MustCompile(marker).FindAllString(source, -1))
			for _, match := range expression.FindAllStringSubmatch(source, -1) {
				found = append(found, match[1])
			}
			return nil
		}))
	}
	return found, markers
}

// apiRoutes reads the routes from the source, so that one which is added later is walked too.
func apiRoutes(t *testing.T) []string {
	const declaration = `jsonhttp\.Route\[.*\]\{`
	routes, declared := findInSource(t, declaration+`\s*Path: (?:prefix \+ "|"`+apiPrefix+`)([^"]+)"`, declaration,
		"internal", "grantissuer", "endpoint", "caddymodules")
	equal(t, "routes whose path could be read", len(routes), declared)
	equal(t, "a known route is among them", slices.Contains(routes, "admin/enroll"), true)
	return routes
}

func (w *world) automation(rights ...api.Right) stack.Env {
	w.t.Helper()
	token := ctl[api.Token](w, "tokens", "create", "--name", "ci", "--allow", api.Rights(rights).String())
	return w.Admin.With("GITGRANT_TOKEN=" + token.Secret)
}

// storedLogin logs a user in, and returns the secret that an agent can then read.
func (w *world) storedLogin(user string) string {
	w.t.Helper()
	config := w.Path("config-" + user)
	terminal := w.Base.With("XDG_CONFIG_HOME="+config, "GITGRANT_CA_FILE="+w.Path("ca.pem"))
	w.run(terminal, "gitgrantctl", "login", w.link(user))
	return decode[apiclient.Login](w.t, read(w.t, filepath.Join(config, "gitgrantctl", "login.json"))).Token.Secret
}

// access describes all in the store that gives or could give access.
func (w *world) access() string {
	var state string
	must(w.t, w.database().QueryRow(`SELECT json_array(
		(SELECT json_group_array(id) FROM tokens), (SELECT json_group_array(hash) FROM vouchers),
		(SELECT json_group_array(json_array(id, person, expires)) FROM machines),
		(SELECT json_group_array(name) FROM forgotten), (SELECT json_group_array(body) FROM requests))`).Scan(&state))
	return state
}

// The routes that each right opens. Every route that is not named for a credential must refuse it.
var (
	routesOfRight = map[api.Right][]string{
		api.RightAudit: {"admin/audit", "admin/audit/verify", "admin/audit/checkpoint"},
		api.RightList: {
			"approvals", "approvals/show", "admin/machines", "admin/repos", "admin/people", "admin/keys",
			"admin/simulate", "admin/tokens",
		},
		api.RightRevoke: {"admin/machines/revoke", "admin/tokens/revoke"},
		api.RightKeys:   {"admin/keys/rotate"},
		api.RightEnrol:  {"admin/enroll", "admin/machines/renew"},
		api.RightForget: {"admin/people/forget"},
	}
	routesOfASession = []string{"scope", "grant", "await", "tools", "tools/call", "command"}
)

// credential is a way to authorize a request, with the routes that it is meant to open.
type credential struct {
	name      string
	authorize func(*http.Request) error
	opens     []string
	endedBy   string // the route that would end it, which a walk leaves out
}

func bearer(name, secret string, rights ...api.Right) credential {
	c := credential{name: name, authorize: jsonhttp.Bearer(secret), endedBy: "logout"}
	for _, right := range rights {
		c.opens = append(c.opens, routesOfRight[right]...)
	}
	return c
}

// walk calls every route. Where bodies has none for a route, it sends null, which any route can read.
func (w *world) walk(c credential, routes []string, bodies map[string]string) {
	for _, route := range routes {
		if route == c.endedBy {
			continue
		}
		body := strings.NewReader(cmp.Or(bodies[route], "null"))
		req, err := http.NewRequestWithContext(w.t.Context(), http.MethodPost, w.Gateway.URL+apiPrefix+route, body)
		must(w.t, err)
		must(w.t, c.authorize(req))
		resp, err := w.HTTP.Do(req)
		must(w.t, err)
		answer, err := io.ReadAll(resp.Body)
		must(w.t, err)
		resp.Body.Close()
		// An answer without the header is Caddy's own, for a route that only an endpoint serves.
		served := resp.Header.Get(jsonhttp.ProtocolHeader) != ""
		refused := !served || resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
		if meant := route == "options" || slices.Contains(c.opens, route); refused == meant {
			w.t.Errorf("%s on %s: meant to open it: %v; got %s %s", c.name, route, meant, resp.Status, answer)
		}
	}
}

// Property 11: no credential that an agent can read by default makes a wider one, or approves, by any route.
func TestReadableCredentialsWidenNothing(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Options{Split: true}, nil) // the issuer then serves its peer's routes too
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	request, h := w.request(), w.holder()
	session, err := h.client.Renew(t.Context())
	must(t, err)
	proving := func(token string) func(*http.Request) error {
		return func(req *http.Request) error { return grant.Prove(req, h.key, token, time.Now()) }
	}
	admins, adas, fetchGrant := w.storedLogin("grace"), w.storedLogin("ada"), h.grant(grant.Fetch)
	credentials := []credential{
		bearer("an admin's stored login", admins, api.RightAudit, api.RightList, api.RightRevoke, api.RightKeys),
		{"a user's stored login", jsonhttp.Bearer(adas), []string{"approvals", "approvals/show"}, "logout"},
		{"a machine's key", proving(""), []string{"session"}, "retire"},
		{"a machine's session", proving(session.Token), append(routesOfASession, "session"), "retire"},
		{"a key with a grant", proving(fetchGrant), []string{"session"}, "retire"},
	}
	before, routes := w.access(), apiRoutes(t)
	for _, c := range credentials {
		w.walk(c, routes, wideningBodies(request, admins))
	}

	// The console takes none of them, as a cookie or as a header.
	pages, _ := findInSource(t, `"((?:GET|POST) /[^"]*)"`, "^$", "grantissuer/console")
	equal(t, "a known action is among them", slices.Contains(pages, "POST /confirm/{purpose}"), true)
	fill := strings.NewReplacer("{$}", "", "requests/{id}", "requests/"+request.ID, "{id}", request.Machine,
		"{purpose}", "enroll")
	for _, secret := range []string{admins, adas, session.Token, fetchGrant} {
		for _, page := range pages {
			method, path, _ := strings.Cut(fill.Replace(page), " /")
			var form url.Values
			if method == http.MethodPost {
				csrf := fmt.Sprintf("%x", sha256.Sum256([]byte("csrf "+secret)))
				form = url.Values{"csrf": {csrf}, "verdict": {"approve"}, "code": {"AAAABBBBCCCC"}, "link": {secret}}
			}
			resp, _ := w.visitor().visit(path, form,
				"Cookie", "__Host-gitgrant="+secret, "Authorization", "Bearer "+secret)
			if resp.StatusCode == http.StatusOK && resp.Request.URL.Path != api.ConsolePath+"sign-in" {
				t.Errorf("%s opens to a credential that an agent can read", page)
			}
		}
	}
	equal(t, "access", w.access(), before)
	w.approve()
	push.succeeds()
}

// wideningBodies are calls that would succeed for a caller with the right to make them.
func wideningBodies(request api.Request, secret string) map[string]string {
	const invitation = `{"user":"grace","ttl":60000000000}`
	return map[string]string{
		"admin/enroll":         invitation,
		"admin/link":           invitation,
		"admin/tokens/create":  invitation,
		"admin/people/forget":  `"ada"`,
		"admin/machines/renew": fmt.Sprintf(`{"machine":%q}`, request.Machine),
		"approvals/decide":     fmt.Sprintf(`{"request":%q,"approve":true}`, request.ID),
		"login":                fmt.Sprintf(`{"secret":%q,"purpose":"sign-in","approve":true}`, secret),
		"enroll":               fmt.Sprintf(`{"token":%q}`, secret),
	}
}

func TestAutomationTokenHasOnlyItsRights(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	clone.background("push", "origin", "main")
	request, routes := w.request(), apiRoutes(t)
	for _, right := range api.AllRights {
		secret := w.automation(right).Get("GITGRANT_TOKEN")
		bodies := wideningBodies(request, secret)
		bodies["admin/people/forget"] = `"nobody"`
		c := bearer("a token for "+string(right), secret, right)
		if right != api.RightList {
			bodies["approvals/decide"] = `{"request":"r-none"}` // it must not even learn which requests exist
		}
		w.walk(c, routes, bodies)
	}
	equal(t, "votes", len(w.request().Votes), 0)
}

func TestFirstAdminTokenEndsAtAnAdminsSignIn(t *testing.T) {
	provider := newProvider(t)
	w := newWorld(t, func(s *stack.Stack) {
		provider.configure("")(s)
		s.Gateway.Policy += "\ngroup operators admins"
	})
	const ended = "the first admin token has ended"
	fromHost := func(args ...string) stack.Env {
		token := w.run(w.Gateway.Env(), "caddy", append([]string{"gitgrant", "admin-token"}, args...)...)
		return w.Admin.With("GITGRANT_TOKEN=" + token)
	}
	w.signedIn("ada")
	w.run(w.FirstAdmin(), "gitgrantctl", "machines")
	w.signedIn("grace")
	w.fails(w.FirstAdmin(), ended, "gitgrantctl", "link", "grace")

	// Neither a restart nor an emptied file brings it back.
	file := w.FirstAdmin().Get("GITGRANT_TOKEN_FILE")
	write(t, file, "")
	w.Gateway.Stop()
	must(t, w.Gateway.Start())
	equal(t, "the file", read(t, file), "")

	// The host's token ends its predecessor, and ends itself at each kind of sign-in.
	replaced, current := fromHost(), fromHost()
	w.fails(replaced, ended, "gitgrantctl", "machines")
	must(t, w.Gateway.Run("reload", "--force"))
	terminal := w.Base.With("GITGRANT_CA_FILE=" + w.Path("ca.pem"))
	w.run(terminal, "gitgrantctl", "login", w.run(current, "gitgrantctl", "link", "grace"))
	w.fails(current, ended, "gitgrantctl", "machines")
	current = fromHost()
	provider.next("ops@example.com", "operators")
	w.visitor().page("sso")
	w.fails(current, ended, "gitgrantctl", "machines")

	expired := fromHost("--ttl", "1ms")
	must(t, w.Gateway.Run("reload", "--force"))
	w.fails(expired, ended, "gitgrantctl", "machines")
	equal(t, "the file", read(t, file), "")
}
