package caddymodules

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/simcli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

func init() { caddycmd.RegisterCommand(subcommand) }

var subcommand = caddycmd.Command{
	Name:  "gitgrant",
	Short: "Simulates gitgrant's policy, backs up and restores its store, and makes an admin token",
	CobraFunc: func(cmd *cobra.Command) {
		var o offline
		cmd.PersistentFlags().StringVarP(&o.file, "config", "c", "", "configuration file (default: ./Caddyfile)")
		cmd.PersistentFlags().StringVarP(&o.adapter, "adapter", "a", "", "name of the config adapter")
		cmd.Version = version.Build
		cmd.SetVersionTemplate("gitgrant gateway version {{.Version}}\n")
		cmd.AddCommand(simcli.Command(o.simulate), o.backup(), o.restore(), o.adminToken())
	},
}

// offline reads a configuration without provisioning it, so it needs no key and no network.
type offline struct{ file, adapter string }

func (o *offline) load() (*App, error) {
	data, _, _, err := caddycmd.LoadConfig(o.file, o.adapter)
	if err != nil {
		return nil, err
	}
	var config struct {
		Apps struct {
			Gitgrant json.RawMessage `json:"gitgrant"`
		} `json:"apps"`
	}
	if len(data) == 0 {
		return nil, errors.New("found no configuration: name the file with --config")
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if config.Apps.Gitgrant == nil {
		return nil, errors.New("the configuration has no gitgrant app: name the gateway's file with --config")
	}
	// Caddy refuses an unknown field. A misspelt condition that was passed over here would widen its rule.
	app := new(App)
	if err := caddy.StrictUnmarshalJSON(config.Apps.Gitgrant, app); err != nil {
		return nil, fmt.Errorf("read the gitgrant app: %w", err)
	}
	app.policy, err = app.check()
	return app, err
}

func (o *offline) simulate(_ context.Context, scenario api.Scenario) (api.Simulation, error) {
	app, err := o.load()
	if err != nil {
		return api.Simulation{}, err
	}
	// With no network, an App is taken to have the permission. So is an endpoint's credential that stands elsewhere.
	for _, u := range app.Upstreams {
		var credential struct{ Type string }
		isToken := json.Unmarshal(u.CredentialRaw, &credential) == nil && credential.Type == "token"
		if !isToken && (scenario.Upstream == "" || scenario.Upstream == u.Name) {
			scenario.Workflows = review.WorkflowsGranted
		}
	}
	return app.policy.Simulate(scenario)
}
