package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// What gitgrant's other commands ask of the service.
var (
	GetStatus   = local.Call[local.None, Status]{Path: "/status"}
	Enrol       = local.Call[machine.Request, machine.Enrolled]{Path: "/enrol"}
	ListTools   = local.Call[local.None, []forge.Tool]{Path: "/tools"}
	CallTool    = local.Call[WithWait[api.ToolCall], json.RawMessage]{Path: "/tool"}
	GateCommand = local.Call[WithWait[api.Command], json.RawMessage]{Path: "/command"}
)

// caller is the program that makes a request.
type caller struct {
	service *service
	dir     string // of its account's enrolment
	harness string
}

func (c caller) account() (*account, error) { return c.service.account(c.dir) }

func (caller) ping(context.Context, local.None) (local.None, error) { return local.None{}, nil }

func (c caller) refresh(ctx context.Context, _ local.None) (local.None, error) {
	a, err := c.account()
	if err == nil {
		a.refresh(ctx)
	}
	return local.None{}, err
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
	// Cause and Fix are the two parts of a Problem that lies in this machine's setup.
	Cause string `json:"cause,omitempty"`
	Fix   string `json:"fix,omitempty"`
}

// Err returns why there is no session, or nil.
func (s Status) Err() error {
	switch {
	case s.Fix != "":
		return local.Problemf(s.Fix, "%s", s.Cause)
	case s.Problem != "":
		return errors.New(s.Problem)
	}
	return nil
}

// status tries the gateway now, rather than report how it last went.
func (c caller) status(ctx context.Context, _ local.None) (Status, error) {
	status := Status{Version: version.Build, Account: local.Self(), HostFile: machine.IncludedFile(c.service.home)}
	a, err := c.account()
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
	if problem, ok := errors.AsType[*local.Problem](err); ok {
		status.Cause, status.Fix = problem.Cause.Error(), problem.Fix
	}
	return status, nil
}

func (c caller) enrol(ctx context.Context, req machine.Request) (machine.Enrolled, error) {
	registered, err := machine.Enrol(ctx, c.dir, req)
	if err != nil {
		return registered, err
	}
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	return registered, machine.WriteHostFile(c.service.home)
}

func (c caller) listTools(ctx context.Context, _ local.None) ([]forge.Tool, error) {
	a, err := c.account()
	if err != nil {
		return nil, err
	}
	return apiclient.Call(ctx, a.gateway, api.ListTools, jsonhttp.None{})
}

// WithWait is a question, and how long its asker waits for an approval.
type WithWait[T any] struct {
	Question T             `json:"question"`
	Wait     time.Duration `json:"wait"`
}

func (c caller) callTool(ctx context.Context, in WithWait[api.ToolCall]) (json.RawMessage, error) {
	return askWithin(ctx, c, api.CallTool, &in, &in.Question.Asker)
}

func (c caller) gateCommand(ctx context.Context, in WithWait[api.Command]) (json.RawMessage, error) {
	return askWithin(ctx, c, api.GateCommand, &in, &in.Question.Asker)
}

// askWithin fills in asker, which is part of the question. Past the wait, a request stays open for a retry to join.
func askWithin[In any](
	ctx context.Context, c caller, route jsonhttp.Route[In, api.Answer], in *WithWait[In], asker *api.Asker,
) (json.RawMessage, error) {
	a, err := c.account()
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, in.Wait)
	defer cancel()
	ask := func(waited string) (json.RawMessage, *review.Hold, error) {
		asker.Harness, asker.Waited = c.harness, waited
		answer, err := apiclient.Call(ctx, a.gateway, route, in.Question)
		return answer.Result, answer.Hold, err
	}
	return askPastHolds(ask, func(hold *review.Hold) error {
		err := a.await(waiting, hold, io.Discard)
		if waiting.Err() != nil {
			return stillWaiting(hold)
		}
		return err
	})
}

func stillWaiting(hold *review.Hold) error {
	const format = "request %s is still waiting for approval by %s; " +
		"ask again with exactly the same input to go on waiting. %s"
	return errors.New(strings.TrimSpace(fmt.Sprintf(format, hold.Request, hold.Needs, hold.Message)))
}
