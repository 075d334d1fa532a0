package caddymodules

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/simcli"
	"github.com/gitgrant/gitgrant/internal/version"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "gitgrant",
		Short: "Simulates gitgrant's policy, and backs up and restores its store",
		CobraFunc: func(cmd *cobra.Command) {
			var o offline
			cmd.PersistentFlags().StringVarP(&o.file, "config", "c", "", "configuration file (default: ./Caddyfile)")
			cmd.PersistentFlags().StringVarP(&o.adapter, "adapter", "a", "", "name of the config adapter")
			cmd.Version = version.Build
			cmd.SetVersionTemplate("gitgrant gateway version {{.Version}}\n")
			cmd.AddCommand(simcli.Command(o.simulate),
				o.onStore("backup FILE", "Copy the store, also while it is in use, to a new file", store.Backup),
				o.onStore("restore FILE", "Fill an empty store, SQLite or PostgreSQL, from a backup", store.Restore))
		},
	})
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
			Gitgrant *App `json:"gitgrant"`
		} `json:"apps"`
	}
	if json.Unmarshal(data, &config) != nil || config.Apps.Gitgrant == nil {
		return nil, errors.New("found no valid gitgrant configuration: name the file with --config")
	}
	app := config.Apps.Gitgrant
	app.policy, err = app.check()
	return app, err
}

func (o *offline) simulate(_ context.Context, scenario api.Scenario) (api.Simulation, error) {
	app, err := o.load()
	if err != nil {
		return api.Simulation{}, err
	}
	return app.policy.Simulate(scenario)
}

func (o *offline) onStore(use, short string, do func(context.Context, store.Location, string) (api.Chain, error)) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		cmd.SilenceUsage = true
		app, err := o.load()
		if err != nil {
			return err
		}
		if err := app.locateStore(); err != nil {
			return err
		}
		chain, err := do(cmd.Context(), app.store, args[0])
		if err != nil {
			return err
		}
		if chain.Broken != "" {
			return fmt.Errorf("everything was copied, but the audit chain is broken: %s", chain.Broken)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copied and verified %d audit records, head %s. A backup holds the signing keys: keep it private.\n", chain.Records, chain.Head)
		return err
	}}
}
