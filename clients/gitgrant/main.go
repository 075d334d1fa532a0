// Command gitgrant enrols an agent's machine, runs its service, wires agents to it and gives them their tools.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/local"
)

func main() { cli.Main(rootCommand()) }

func rootCommand() *cobra.Command {
	var home string
	root := &cobra.Command{
		Use:   "gitgrant",
		Short: "Let agents on this machine run plain git through a gitgrant gateway",
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if home == "" {
				return nil
			}
			return os.Setenv(local.EnvHome, home)
		},
	}
	root.PersistentFlags().StringVar(&home, "home", "", "the service's folder (default: $"+local.EnvHome+", your own enrolment's, or the machine service's)")
	root.AddCommand(enrolCommand(), serviceCommand(), statusCommand(), envCommand(), runCommand(),
		installCommand(), uninstallCommand(), doctorCommand(), mcpCommand(), hookCommand(), brokerCommand())
	return root
}

// inHome adapts a command that works on the service's folder.
func inHome(run func(cmd *cobra.Command, home local.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := local.FindHome()
		if err != nil {
			return err
		}
		return run(cmd, home, args)
	}
}
