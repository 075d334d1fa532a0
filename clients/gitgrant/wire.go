package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
)

func envCommand() *cobra.Command {
	var shell string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "env",
		Short:   "Print the variables that send git through the gateway",
		Example: `  eval "$(gitgrant env)"`,
		Args:    cli.Args(0),
		RunE: inHome(func(cmd *cobra.Command, home local.Home, _ []string) error {
			variables, err := machine.WiringHere(home)
			if err != nil {
				return err
			}
			if asJSON {
				object := map[string]string{}
				for _, v := range variables {
					object[v.Name] = v.Value
				}
				return cli.JSON(cmd.OutOrStdout(), object)
			}
			script, err := machine.Script(strings.ToLower(shell), variables)
			fmt.Fprint(cmd.OutOrStdout(), script)
			return err
		}),
	}
	cmd.Flags().StringVar(&shell, "shell", "sh", "the syntax: sh, fish or powershell")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func runCommand() *cobra.Command {
	var harness string
	cmd := &cobra.Command{
		Use:     "run -- COMMAND [ARG...]",
		Short:   "Start an agent whose git goes through the gateway",
		Example: "  gitgrant run -- claude",
		RunE: inHome(func(cmd *cobra.Command, home local.Home, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			variables, err := machine.WiringHere(home)
			if err != nil {
				return err
			}
			if harness != "" {
				if !api.ValidHarness(harness) {
					return fmt.Errorf("--harness takes NAME/VERSION, such as claude-code/2.1.0, not %q", harness)
				}
				variables = append(variables, machine.Variable{Name: local.EnvHarness, Value: harness})
			}
			if repo := machine.GitHubRepo(home); repo != "" && os.Getenv("GH_REPO") == "" {
				variables = append(variables, machine.Variable{Name: "GH_REPO", Value: repo})
			}
			path, err := exec.LookPath(args[0])
			if err != nil {
				return fmt.Errorf("cannot run %q: %w", args[0], errors.Unwrap(err))
			}
			return become(path, args, machine.Environ(os.Environ(), variables))
		}),
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&harness, "harness", "", "what audit records and approvers see the agent as, in the form NAME/VERSION")
	return cmd
}
