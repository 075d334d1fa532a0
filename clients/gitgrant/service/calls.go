package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// Call is something that gitgrant's other commands ask of the service.
type Call[In, Out any] struct{ name string }

// The calls.
var (
	GetStatus   = define("status", caller.status)
	Enrol       = define("enrol", caller.enrol)
	ListTools   = define("tools", caller.listTools)
	CallTool    = define("tool", caller.callTool)
	GateCommand = define("command", caller.gateCommand)
)

const maxCall = 2 << 20

// caller is the program that makes a call.
type caller struct {
	*service
	dir, harness string
}

type reply[Out any] struct {
	Result Out            `json:"result"`
	Error  *refusal.Error `json:"error,omitempty"`
}

var handlers = map[string]func(caller, context.Context, json.RawMessage, *json.Encoder) error{}

func define[In, Out any](name string, serve func(caller, context.Context, In) (Out, error)) Call[In, Out] {
	handlers[name] = func(c caller, ctx context.Context, text json.RawMessage, out *json.Encoder) error {
		var in In
		var r reply[Out]
		err := json.Unmarshal(text, &in)
		if err == nil {
			r.Result, err = serve(c, ctx, in)
		}
		if r.Error, _ = refusal.As(err); r.Error == nil && err != nil {
			r.Error = &refusal.Error{Message: err.Error()}
		}
		return out.Encode(r)
	}
	return Call[In, Out]{name}
}

func (c caller) answer(ctx context.Context, name string, in io.Reader, out io.Writer) {
	var text json.RawMessage
	err := json.NewDecoder(io.LimitReader(in, maxCall)).Decode(&text)
	handler := handlers[name]
	if handler == nil || err != nil {
		_ = json.NewEncoder(out).Encode(reply[bool]{Error: &refusal.Error{Message: "the call is too large, or the running gitgrant service is older than this program"}})
		return
	}
	// A caller that has left must not use up an approval.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { _, _ = io.Copy(io.Discard, in); cancel() }()
	_ = handler(c, ctx, text, json.NewEncoder(out)) // only that caller could hear of a failure
}

// Do makes the call. The harness may be left to the environment.
func (call Call[In, Out]) Do(ctx context.Context, harness string, in In) (Out, error) {
	var r reply[Out]
	conn, err := local.Greet(local.Hello{Call: call.name, Harness: harness})
	if err != nil {
		return r.Result, err
	}
	hangUp := sync.OnceFunc(func() { conn.Close() })
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	_ = json.NewEncoder(conn).Encode(in) // the answer says why the service stopped reading
	if err := json.NewDecoder(conn.Packets).Decode(&r); err != nil && r.Error == nil {
		return r.Result, cmp.Or(context.Cause(ctx), fmt.Errorf("the gitgrant service broke off (%w); check `gitgrant status`", err))
	}
	if r.Error != nil {
		return r.Result, r.Error
	}
	return r.Result, nil
}

// Status describes a running service, as one account sees it.
type Status struct {
	Version     string          `json:"version"`
	Account     string          `json:"service_account"`
	Gateway     string          `json:"gateway"`
	User        string          `json:"user"`
	Machine     string          `json:"machine"` // empty without an enrolment
	Hosts       []string        `json:"hosts"`
	HostFile    string          `json:"host_file"`
	GatewayHost api.GatewayHost `json:"gateway_host,omitzero"`
	// RenewBy is when the key runs out, unless its person renews it.
	RenewBy time.Time `json:"renew_by,omitzero"`
	// ClockAhead is how far this machine's clock is ahead of the gateway's.
	ClockAhead time.Duration `json:"clock_ahead"`
	Problem    string        `json:"problem,omitempty"` // why there is no session
}

// status tries the gateway now, rather than report how it last went.
func (c caller) status(ctx context.Context, _ jsonhttp.None) (Status, error) {
	status := Status{Version: version.Build, Account: local.Self(), HostFile: machine.IncludedFile(c.home)}
	a, err := c.account(c.dir)
	if err == nil {
		status.Gateway, status.User, status.Machine = a.enrolment.Gateway, a.enrolment.User, a.enrolment.Machine
		var session *api.Session
		var scope api.Scope
		session, scope, err = a.renew(ctx)
		if session != nil {
			status.Hosts, status.ClockAhead = session.Hosts, time.Since(session.Time).Round(time.Second)
			status.RenewBy = session.RenewBy
		}
		status.GatewayHost = scope.Host
		if stored, loadErr := machine.Load(c.dir); err != nil && loadErr == nil {
			status.GatewayHost = stored.GatewayHost
		}
	}
	if err != nil {
		status.Problem = err.Error()
	}
	return status, nil
}

func (c caller) enrol(ctx context.Context, req machine.Request) (machine.Enrolled, error) {
	registered, err := machine.Enrol(ctx, c.dir, req)
	if err != nil {
		return registered, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return registered, machine.WriteHostFile(c.home)
}

func (c caller) listTools(ctx context.Context, none jsonhttp.None) ([]forge.Tool, error) {
	a, err := c.account(c.dir)
	if err != nil {
		return nil, err
	}
	return apiclient.Call(ctx, a.gateway, api.ListTools, none)
}

// Patient is a question whose asker waits for an approval, for a while.
type Patient[T any] struct {
	Question T             `json:"question"`
	Wait     time.Duration `json:"wait"`
}

func (c caller) callTool(ctx context.Context, p Patient[api.ToolCall]) (json.RawMessage, error) {
	return askPatiently(ctx, c, api.CallTool, &p.Question, &p.Question.Asker, p.Wait)
}

func (c caller) gateCommand(ctx context.Context, p Patient[api.Command]) (json.RawMessage, error) {
	return askPatiently(ctx, c, api.GateCommand, &p.Question, &p.Question.Asker, p.Wait)
}

// askPatiently asks again when a hold ends. Past the wait, the request stays open for a retry to join.
func askPatiently[In any](ctx context.Context, c caller, route jsonhttp.Route[In, api.Answer], in *In, asker *api.Asker, wait time.Duration) (json.RawMessage, error) {
	a, err := c.account(c.dir)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for asker.Harness = c.harness; ; {
		answer, err := apiclient.Call(ctx, a.gateway, route, *in)
		hold := answer.Hold
		if err != nil || hold == nil {
			return answer.Result, err
		}
		asker.Waited = hold.Request
		if err := hold.Wait(waiting, io.Discard, a.stillOpen); waiting.Err() != nil {
			return nil, errors.New(strings.TrimSpace(fmt.Sprintf("request %s is still waiting for approval by %s; ask again with exactly the same input to go on waiting. %s", hold.Request, hold.Needs, hold.Message)))
		} else if err != nil {
			return nil, err
		}
	}
}

func (a *account) stillOpen(ctx context.Context, request string) (bool, error) {
	return apiclient.Call(ctx, a.gateway, api.Await, request)
}
