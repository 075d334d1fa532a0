// Package jsonhttp carries typed JSON calls over HTTP, for both ends.
package jsonhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// Every answer names the protocol that its server speaks. The number rises when
// clients come to need something that older servers lack.
const (
	ProtocolHeader = "Gitgrant-Protocol"
	Protocol       = 1
)

// Route is one call: a POST of In that is answered with Out.
type Route[In, Out any] struct {
	Path    string
	MaxBody int64 // default 64 KiB
}

// None is the body of a call that takes or gives nothing.
type None struct{}

// Logger is the part of zap's SugaredLogger that a Server uses. Clients import this package, and need not link zap.
type Logger interface {
	Errorw(message string, keysAndValues ...any)
}

// Server serves routes.
type Server struct {
	*http.ServeMux
	Log Logger
}

// Route returns the server's handler, or nil where it has no route for the request.
func (s Server) Route(r *http.Request) http.Handler {
	if _, pattern := s.Handler(r); pattern == "" {
		return nil
	}
	return s.ServeMux
}

// Handle serves a route. It authenticates before it reads the body.
func Handle[Caller, In, Out any](s Server, route Route[In, Out], authenticate func(*http.Request) (Caller, error), serve func(context.Context, Caller, In) (Out, error)) {
	call := func(w http.ResponseWriter, r *http.Request) (out Out, err error) {
		caller, err := authenticate(r)
		if err != nil {
			return out, err
		}
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, max(route.MaxBody, 64<<10))).Decode(&in); err != nil {
			return out, refusal.Invalid.Errorf("the request cannot be read: %v", err)
		}
		return serve(r.Context(), caller, in)
	}
	s.HandleFunc("POST "+route.Path, func(w http.ResponseWriter, r *http.Request) {
		out, err := call(w, r)
		if err == nil {
			write(w, http.StatusOK, out)
			return
		}
		worded, ok := refusal.As(err)
		if !ok {
			if r.Context().Err() == nil {
				s.Log.Errorw("call failed", "route", route.Path, "error", err)
			}
			worded = &refusal.Error{
				Message: "the gateway failed and granted nothing; try again, or ask its operator to read the log",
			}
		}
		write(w, Status(worded.Kind), worded)
	})
}

func write[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set(ProtocolHeader, strconv.Itoa(Protocol))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a caller that has left needs no answer
}

// Client calls routes on one server.
type Client struct {
	HTTP      *http.Client
	URL       string
	Authorize func(*http.Request) error
}

// Bearer authorizes requests with a plain secret.
func Bearer(secret string) func(*http.Request) error {
	return func(req *http.Request) error {
		req.Header.Set("Authorization", "Bearer "+secret)
		return nil
	}
}

// BearerOf returns the secret that Bearer sent.
func BearerOf(r *http.Request) string {
	if secret, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return secret
	}
	return ""
}

// Call makes the call.
func (route Route[In, Out]) Call(ctx context.Context, c Client, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+route.Path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := c.Authorize(req); err != nil {
		return out, err
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return out, Unreachable(c.URL, err)
	}
	defer resp.Body.Close()
	if protocol, _ := strconv.Atoi(resp.Header.Get(ProtocolHeader)); protocol < Protocol {
		if resp.StatusCode >= http.StatusInternalServerError {
			return out, Unreachable(c.URL, errors.New(resp.Status))
		}
		return out, fmt.Errorf("the gateway at %s is older than this client, or is no gitgrant gateway; check the URL, or ask its operator to upgrade it", c.URL)
	}
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return out, Unreachable(c.URL, err)
	}
	if resp.StatusCode == http.StatusOK {
		err := json.Unmarshal(data, &out)
		return out, err
	}
	worded := &refusal.Error{Kind: KindOf(resp.StatusCode)}
	if err := json.Unmarshal(data, worded); err != nil {
		return out, fmt.Errorf("the gateway at %s answered %s", c.URL, resp.Status)
	}
	return out, worded
}

// Unreachable words a failure of the network between a client and the gateway.
func Unreachable(gateway string, err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return fmt.Errorf("the gateway at %s cannot be reached (%w); check the network, then try again", gateway, err)
}
