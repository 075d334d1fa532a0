package grantissuer

import (
	"context"
	"net/http"
	"strings"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/console"
	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/peer"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Route returns the handler for a request, or nil where the request is not the issuer's.
func (i *Issuer) Route(r *http.Request) http.Handler {
	if strings.HasPrefix(r.URL.Path+"/", api.ConsolePath) {
		return i.console
	}
	return i.routes.Route(r)
}

// route gives each call its guard and its handler.
func (i *Issuer) route() {
	i.console = console.New(console.Services{
		Strangers: i.state.rates, Tokens: i.tokens, People: i.people, Machines: i.machines, Approvals: i.approvals,
		Audit: i.state.audit, Simulator: i.reporter, SSO: i.config.SSO, Log: i.config.Log,
	})
	s := jsonhttp.Server{ServeMux: http.NewServeMux(), Log: i.config.Log.Sugar()}
	i.routes = s
	s.HandleFunc("GET "+grant.JWKSPath, i.state.keys.ServeJWKS)

	jsonhttp.Handle(s, api.SignInOptions, i.state.rates.ByStranger, i.options)
	jsonhttp.Handle(s, api.Login, i.state.rates.ByStranger, i.tokens.Login)
	jsonhttp.Handle(s, api.Enrol, i.machines.ByAnyKey, i.machines.Enrol)
	jsonhttp.Handle(s, api.RetireKey, i.machines.ByAnyKey, i.machines.RetireKey)

	jsonhttp.Handle(s, api.OpenSession, i.machines.ByKey, i.machines.OpenSession)
	jsonhttp.Handle(s, api.GetScope, i.machines.BySession, i.doors.Scope)
	jsonhttp.Handle(s, api.Grant, i.machines.BySession, i.doors.Grant)
	jsonhttp.Handle(s, api.Await, i.machines.BySession, i.doors.Await)
	jsonhttp.Handle(s, api.ListTools, i.machines.BySession, i.doors.ListTools)
	jsonhttp.Handle(s, api.CallTool, i.machines.BySession, i.doors.CallTool)
	jsonhttp.Handle(s, api.GateCommand, i.machines.BySession, i.doors.Command)

	viewer := asViewer(i.tokens.ByRight(api.RightList))
	jsonhttp.Handle(s, api.ListRequests, viewer, i.approvals.List)
	jsonhttp.Handle(s, api.ShowRequest, viewer, i.approvals.Show)
	jsonhttp.Handle(s, api.CastVote, viewer, i.approvals.Vote)
	jsonhttp.Handle(s, api.CreateLink, i.tokens.ByMinter, i.tokens.CreateLink)
	jsonhttp.Handle(s, api.RenewMachine, i.tokens.ByRight(api.RightEnrol), i.machines.Renew)
	jsonhttp.Handle(s, api.Logout, i.tokens.ByToken, i.tokens.Logout)

	admin := func(right api.Right) identity.Guard { return identity.AdminOnly(i.tokens.ByRight(right)) }
	jsonhttp.Handle(s, api.Invite, admin(api.RightEnrol), i.tokens.Invite)
	jsonhttp.Handle(s, api.ListMachines, admin(api.RightList), i.machines.List)
	jsonhttp.Handle(s, api.RevokeMachine, admin(api.RightRevoke), i.machines.Revoke)
	jsonhttp.Handle(s, api.ListRepos, admin(api.RightList), i.reporter.ListRepos)
	jsonhttp.Handle(s, api.ReadAudit, admin(api.RightAudit), i.state.audit.Read)
	jsonhttp.Handle(s, api.VerifyAudit, admin(api.RightAudit), i.state.audit.Verify)
	jsonhttp.Handle(s, api.SignAudit, admin(api.RightAudit), i.state.audit.Sign)
	jsonhttp.Handle(s, api.Simulate, admin(api.RightList), i.reporter.Simulate)
	jsonhttp.Handle(s, api.CreateToken, identity.AdminOnly(i.tokens.ByMinter), i.tokens.Create)
	jsonhttp.Handle(s, api.ListTokens, admin(api.RightList), i.tokens.List)
	jsonhttp.Handle(s, api.RevokeToken, admin(api.RightRevoke), i.tokens.Revoke)
	jsonhttp.Handle(s, api.ListPeople, admin(api.RightList), i.people.List)
	jsonhttp.Handle(s, api.ForgetPerson, admin(api.RightForget), i.people.Forget)
	jsonhttp.Handle(s, api.ListKeys, admin(api.RightList), i.listKeys)
	jsonhttp.Handle(s, api.RotateKey, admin(api.RightKeys), i.rotateKey)

	if i.config.PeerSecret != "" {
		peer.ServeIssuer(s, i.config.PeerSecret, i.state.Reviewer())
	}
}

// asViewer returns a guard for the routes of the approvals.
func asViewer(check identity.Guard) func(*http.Request) (approval.Viewer, error) {
	return func(r *http.Request) (approval.Viewer, error) {
		caller, err := check(r)
		return caller.Viewer(), err
	}
}

func (i *Issuer) options(context.Context, jsonhttp.None, jsonhttp.None) (api.Options, error) {
	return api.Options{SSO: i.config.SSO != nil}, nil
}

func (i *Issuer) listKeys(ctx context.Context, _ identity.Caller, _ jsonhttp.None) ([]api.SigningKey, error) {
	return i.state.keys.List(ctx)
}

func (i *Issuer) rotateKey(ctx context.Context, admin identity.Caller, _ jsonhttp.None) (api.SigningKey, error) {
	return i.state.keys.Rotate(ctx, admin.String())
}
