// Package console is the web pages for approvers and admins. It only shows and asks: the issuer checks every right.
package console

import (
	"errors"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const policyHeader = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// visit is one request.
type visit struct {
	*Services
	chain  *chainCheck
	w      http.ResponseWriter
	r      *http.Request
	caller identity.Caller // zero before sign-in
	csrf   string
}

// New returns the handler of all that stands under api.ConsolePath.
func New(services Services) http.Handler {
	chain, mux := new(chainCheck), http.NewServeMux()
	route := func(pattern string, check, serve func(*visit) error) {
		mux.HandleFunc(strings.Replace(pattern, " /", " "+api.ConsolePath, 1), func(w http.ResponseWriter, r *http.Request) {
			v := &visit{Services: &services, chain: chain, w: w, r: r}
			r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
			err := check(v)
			if err == nil {
				err = serve(v)
			}
			if err != nil {
				v.fail(err)
			}
		})
	}
	stranger := func(v *visit) error { return v.Strangers.LimitStranger(v.r) }
	for pattern, serve := range map[string]func(*visit) error{
		"GET /sign-in":      (*visit).signInPage,
		"POST /sign-in":     (*visit).signInByLink,
		"GET /sso":          (*visit).startSSO,
		"GET /sso/callback": (*visit).finishSSO,
	} {
		route(pattern, stranger, serve)
	}
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                                         (*visit).inbox,
		"GET /requests/{id}":                               (*visit).request,
		"GET /requests/{id}/state":                         (*visit).requestState,
		"GET /requests/{id}/{ref}/{file}":                  (*visit).requestFile,
		"GET /requests/{id}/{ref}/commits/{commit}":        (*visit).requestCommit,
		"GET /requests/{id}/{ref}/commits/{commit}/{file}": (*visit).commitFile,
		"POST /requests/{id}":                              (*visit).decide,
		"GET /audit":                                       (*visit).audit,
		"GET /audit.jsonl":                                 (*visit).export,
		"GET /machines":                                    (*visit).machines,
		"POST /machines/{id}/revoke":                       (*visit).revoke,
		"POST /machines/{id}/renew":                        (*visit).renew,
		"GET /policy":                                      (*visit).policy,
		"GET /confirm/{purpose}":                           (*visit).confirmPage,
		"POST /confirm/{purpose}":                          (*visit).confirm,
		"POST /sign-out":                                   (*visit).signOut,
	} {
		route(pattern, (*visit).authenticate, serve)
	}
	mux.HandleFunc("GET "+api.ConsolePath+"static/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable") // pages name each file with a hash
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
	})
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policyHeader)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) fail(err error) {
	if errors.Is(err, errSignIn) {
		v.askToSignIn()
		return
	}
	worded, ok := refusal.As(err)
	if !ok {
		if v.r.Context().Err() == nil {
			v.Log.Error("a console page failed", zap.String("route", v.r.Pattern), zap.Error(err))
		}
		const failed = "the gateway failed and changed nothing; try again, or ask its operator to read the log"
		worded = &refusal.Error{Message: failed}
	}
	v.w.Header().Set("Content-Type", htmlType)
	v.w.WriteHeader(jsonhttp.Status(worded.Kind))
	_ = render(v, "error", http.StatusText(jsonhttp.Status(worded.Kind)), worded.Message) // nothing is left to try
}
