// Command gitgrant enrols an agent's machine, runs its service and wires agents to it.
package main

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/clients/gitgrant/service"
	"github.com/gitgrant/gitgrant/internal/local"
)

func main() {
	root := &cobra.Command{
		Use:   "gitgrant",
		Short: "Let agents on this machine run plain git through a gitgrant gateway",
		Long: "Let agents on this machine run plain git through a gitgrant gateway.\n\n" +
			"Its files stand in $" + local.EnvHome + ", by default gitgrant in your configuration folder.",
	}
	root.AddCommand(enrollCommand(), serviceCommand(), statusCommand(), envCommand(), runCommand())
	cli.Main(root)
}

// inHome adapts a command that works on the machine's folder.
func inHome(run func(cmd *cobra.Command, home string, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := local.Home()
		if err != nil {
			return err
		}
		return run(cmd, home, args)
	}
}

func serviceCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "service",
		Short: "Run the service that git talks to, in the foreground",
		Args:  cli.Args(0),
		RunE: inHome(func(cmd *cobra.Command, home string, _ []string) error {
			return service.Run(cmd.Context(), home, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		}),
	}
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the service, its gateway and the hosts that it serves",
		Args:  cli.Args(0),
		RunE: inHome(func(cmd *cobra.Command, home string, _ []string) error {
			conn, err := local.Greet(local.Hello{})
			if err != nil {
				if _, loadErr := machine.Load(home); loadErr != nil {
					return loadErr
				}
				return err
			}
			defer conn.Close()
			status := conn.Welcome.Status
			if asJSON {
				err = cli.JSON(cmd.OutOrStdout(), status)
			} else {
				table := cli.NewTable(cmd.OutOrStdout())
				table.Row("service:", "running, version "+status.Version)
				table.Row("gateway:", status.Gateway)
				table.Row("user:", status.User)
				table.Row("machine:", status.Machine)
				table.Row("hosts:", strings.Join(status.Hosts, " "))
				table.Row("host file:", status.HostFile)
				err = table.Flush()
			}
			if status.Problem != "" {
				return errors.New(status.Problem)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
