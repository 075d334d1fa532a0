package caddymodules

import (
	"context"
	"encoding/json"
	"errors"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/simcli"
	"github.com/gitgrant/gitgrant/internal/version"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "gitgrant",
		Short: "Works with gitgrant's policy offline",
		CobraFunc: func(cmd *cobra.Command) {
			var file, adapter string
			simulate := simcli.Command(func(_ context.Context, scenario api.Scenario) (api.Simulation, error) {
				return simulateOffline(file, adapter, scenario)
			})
			simulate.Flags().StringVarP(&file, "config", "c", "", "configuration file (default: ./Caddyfile)")
			simulate.Flags().StringVarP(&adapter, "adapter", "a", "", "name of the config adapter")
			cmd.Version = version.Build
			cmd.AddCommand(simulate)
		},
	})
}

// simulateOffline reads the policy without provisioning, so it needs no key and no network.
func simulateOffline(file, adapter string, scenario api.Scenario) (api.Simulation, error) {
	data, _, _, err := caddycmd.LoadConfig(file, adapter)
	if err != nil {
		return api.Simulation{}, err
	}
	var config struct {
		Apps struct {
			Gitgrant *App `json:"gitgrant"`
		} `json:"apps"`
	}
	if json.Unmarshal(data, &config) != nil || config.Apps.Gitgrant == nil {
		return api.Simulation{}, errors.New("found no valid gitgrant configuration: name the file with --config")
	}
	compiled, err := config.Apps.Gitgrant.check()
	if err != nil {
		return api.Simulation{}, err
	}
	return compiled.Simulate(scenario)
}
