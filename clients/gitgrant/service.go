package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/background"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/clients/gitgrant/service"
	"github.com/gitgrant/gitgrant/internal/contract/local"
)

func serviceCommand() *cobra.Command {
	var system, stdio bool
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Run the service that git talks to, in the foreground",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := local.FindHome()
			if system && os.Getenv(local.EnvHome) == "" {
				home, err = local.SystemHome(), nil
			}
			switch {
			case err != nil:
				return err
			case stdio:
				service.RunOnce(cmd.Context(), home, os.Stdin, os.Stdout)
				return nil
			}
			run := func(ctx context.Context, log io.Writer) error {
				return service.Run(ctx, home, system, service.NewLog(log))
			}
			if system {
				return asSystemService(cmd.Context(), cmd.ErrOrStderr(), run)
			}
			return run(cmd.Context(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().BoolVar(&system, "system", false, "serve every account of the machine; the packages run this under an account of its own")
	cmd.Flags().BoolVar(&stdio, "stdio", false, "serve the one program that started this")
	cmd.Flags().Lookup("stdio").Hidden = true
	cmd.AddCommand(
		&cobra.Command{Use: "start", Short: "Start your own service in the background", Args: cli.Args(0), RunE: inHome(startService)},
		&cobra.Command{Use: "stop", Short: "Stop your own service", Args: cli.Args(0), RunE: inHome(func(_ *cobra.Command, home local.Home, _ []string) error {
			if home.Shared() {
				return errors.New("the machine's service is an admin's to stop")
			}
			return serviceJob(home).Stop()
		})})
	return cmd
}

func serviceJob(home local.Home) background.Job {
	return background.Job{Name: "gitgrant", Args: []string{"--home", string(home), "service"}, LockFile: service.LockFile(home)}
}

func startService(cmd *cobra.Command, home local.Home, _ []string) error {
	answers := func() error {
		_, err := local.Ping.Do(cmd.Context(), "", local.None{})
		return err
	}
	if err := answers(); err == nil {
		return cli.Say(cmd, "The service is ready.")
	} else if home.Shared() || !errors.Is(err, local.ErrNotRunning) {
		return err
	}
	if err := local.MakeFolder(string(home), false); err != nil {
		return err
	}
	how, err := serviceJob(home).Start(answers)
	if err != nil {
		return err
	}
	return cli.Say(cmd, "The service runs %s.", how)
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the service, its gateway and the hosts that it serves",
		Args:  cli.Args(0),
		RunE: inHome(func(cmd *cobra.Command, home local.Home, _ []string) error {
			status, err := service.GetStatus.Do(cmd.Context(), "", local.None{})
			if err != nil {
				if _, loadErr := machine.Load(string(home)); loadErr != nil && !home.Shared() {
					return loadErr
				}
				return err
			}
			if asJSON {
				err = cli.JSON(cmd.OutOrStdout(), status)
			} else {
				state := "running"
				if home.SocketFree() {
					state = "none needed (no socket)"
				}
				table := cli.NewTable(cmd.OutOrStdout())
				table.Row("service:", state+", version "+status.Version)
				table.Row("gateway:", status.Gateway)
				table.Row("user:", status.User)
				table.Row("machine:", status.Machine)
				if status.Problem == "" {
					lasts, advice := status.KeyLifetime()
					table.Row("key:", strings.TrimSuffix(lasts+"; "+advice, "; "))
				}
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
