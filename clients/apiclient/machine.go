// Package apiclient calls a gateway, as an agent's machine or as a person or admin.
package apiclient

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/transport"
)

// callTimeout bounds one call to the issuer, which may have to list a large organisation.
const callTimeout = 90 * time.Second

// Machine calls the gateway with a machine's key.
type Machine struct {
	// Now is the machine's own clock.
	Now func() time.Time

	url     string
	key     ed25519.PrivateKey
	http    *http.Client
	session atomic.Pointer[api.Session]
	close   func()
	offset  atomic.Int64 // the gateway's clock less ours
}

// NewMachine returns a client. With ca it trusts those certificates alone.
func NewMachine(gateway string, key ed25519.PrivateKey, ca []byte) (*Machine, error) {
	client, err := transport.NewClient(ca)
	if err != nil {
		return nil, err
	}
	m := &Machine{Now: time.Now, url: gateway, key: key, http: client}
	m.close = (&http.Client{Transport: client.Transport}).CloseIdleConnections
	client.Transport = clockWatcher{client.Transport, m}
	return m, nil
}

// clockWatcher follows the gateway's clock, so that a machine that slept or drifts still makes valid proofs.
type clockWatcher struct {
	next    http.RoundTripper
	machine *Machine
}

func (w clockWatcher) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		if theirs, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
			w.machine.offset.Store(int64(theirs.Sub(w.machine.Now())))
		}
	}
	return resp, err
}

func (m *Machine) prove(req *http.Request, token string) error {
	return grant.Prove(req, m.key, token, m.Now().Add(time.Duration(m.offset.Load())))
}

// Do sends a request to the endpoint under a grant.
func (m *Machine) Do(req *http.Request, grantToken string) (*http.Response, error) {
	if err := m.prove(req, grantToken); err != nil {
		return nil, err
	}
	resp, err := m.http.Do(req)
	if err != nil {
		return nil, jsonhttp.Unreachable(req.URL.Scheme+"://"+req.URL.Host, err)
	}
	return resp, nil
}

func withKey[In, Out any](ctx context.Context, m *Machine, token string, route jsonhttp.Route[In, Out], in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client := jsonhttp.Client{HTTP: m.http, URL: m.url, Authorize: func(req *http.Request) error { return m.prove(req, token) }}
	out, err := route.Call(ctx, client, in)
	if refusal.Is(err, api.CodeClock) {
		return route.Call(ctx, client, in)
	}
	return out, err
}

// Close ends the idle connections.
func (m *Machine) Close() { m.close() }

// Enrol registers the key.
func (m *Machine) Enrol(ctx context.Context, token, name string) (api.Machine, error) {
	return m.Register(ctx, api.EnrolRequest{Token: token, Name: name})
}

// Register is Enrol with all that a request can say.
func (m *Machine) Register(ctx context.Context, req api.EnrolRequest) (api.Machine, error) {
	return withKey(ctx, m, "", api.Enrol, req)
}

// Retire revokes the key, and reports whether the gateway knew it.
func (m *Machine) Retire(ctx context.Context) (known bool, _ error) {
	retired, err := withKey(ctx, m, "", api.RetireKey, jsonhttp.None{})
	return retired.ID != "", err
}

// Renew opens a new session.
func (m *Machine) Renew(ctx context.Context) (*api.Session, error) {
	session, err := withKey(ctx, m, "", api.OpenSession, jsonhttp.None{})
	if err != nil {
		return nil, err
	}
	m.session.Store(&session)
	return &session, nil
}

// Call makes a call in the machine's session, and opens one where there is none.
func Call[In, Out any](ctx context.Context, m *Machine, route jsonhttp.Route[In, Out], in In) (out Out, err error) {
	if session := m.session.Load(); session != nil {
		if out, err = withKey(ctx, m, session.Token, route, in); !refusal.Is(err, api.CodeSession) {
			return out, err
		}
	}
	session, err := m.Renew(ctx)
	if err != nil {
		return out, err
	}
	return withKey(ctx, m, session.Token, route, in)
}
