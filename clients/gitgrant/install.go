package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/doctor"
	"github.com/gitgrant/gitgrant/clients/gitgrant/install"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// installOptions describes an installation by this program. A managed one is for the machine's service.
func installOptions(o install.Options, home local.Home) (_ install.Options, err error) {
	if o.Home = home; o.Managed && os.Getenv(local.EnvHome) == "" {
		o.Home = local.SystemHome()
	}
	o.Harness = strings.ToLower(o.Harness)
	o.Program, err = os.Executable()
	return o, err
}

func harnessCommand(use, short string, run func(*cobra.Command, install.Options) error) (*cobra.Command, *install.Options) {
	o := new(install.Options)
	cmd := &cobra.Command{
		Use: use + " " + strings.Join(install.Harnesses, " | "), Short: short, Args: cli.Args(1), ValidArgs: install.Harnesses,
		RunE: inHome(func(cmd *cobra.Command, home local.Home, args []string) error {
			o.Harness = args[0]
			options, err := installOptions(*o, home)
			if err == nil {
				err = run(cmd, options)
			}
			if errors.Is(err, fs.ErrPermission) && o.Managed {
				err = fmt.Errorf("%w; run this as an administrator", err)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&o.Managed, "managed", false, "use the machine-wide settings, for every account")
	return cmd, o
}

func report(cmd *cobra.Command, verb string, paths []string, notes ...string) (err error) {
	if paths == nil {
		err = cli.Say(cmd, "Nothing had to change.")
	}
	for _, path := range paths {
		err = cli.Say(cmd, "%s %s", verb, path)
	}
	for _, note := range notes {
		err = cli.Say(cmd, "%s", note)
	}
	return err
}

func installCommand() *cobra.Command {
	cmd, o := harnessCommand("install", "Send a harness's git through the gateway, and give it the GitHub tools", func(cmd *cobra.Command, o install.Options) error {
		if o.Managed && !o.Home.Shared() {
			return errors.New("--managed needs the machine's service, which every account can reach; install the package, and start its service")
		}
		if err := machine.CheckHostFile(o.Home); err != nil {
			return err
		}
		// A launcher adds the helper's folder to PATH. A table of variables could only replace PATH.
		if _, err := exec.LookPath(machine.HelperName); err != nil && o.Harness != "gemini" {
			return fmt.Errorf("%s is not on PATH, so git could not start it; add %s to PATH", machine.HelperName, filepath.Dir(o.Program))
		}
		paths, notes, err := install.Install(o)
		if err != nil {
			return err
		}
		return report(cmd, "Wrote", paths, append(notes, "Restart the harness. `gitgrant doctor` checks the result.")...)
	})
	cmd.Flags().BoolVar(&o.Hook, "hook", false, "also have each shell command judged before it runs")
	cmd.Flags().BoolVar(&o.NoMCP, "no-mcp", false, "do not register the GitHub tools")
	return cmd
}

func uninstallCommand() *cobra.Command {
	cmd, _ := harnessCommand("uninstall", "Restore a harness's settings", func(cmd *cobra.Command, o install.Options) error {
		paths, err := install.Uninstall(o)
		if err != nil {
			return err
		}
		return report(cmd, "Restored", paths)
	})
	return cmd
}

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what keeps git from the gateway, or lets an agent go around it",
		Args:  cli.Args(0),
		RunE: inHome(func(cmd *cobra.Command, home local.Home, _ []string) (err error) {
			findings := doctor.Examine(cmd.Context(), home, func(o install.Options) (install.Options, error) { return installOptions(o, home) })
			if asJSON {
				err = cli.JSON(cmd.OutOrStdout(), findings)
			} else {
				table := cli.NewTable(cmd.OutOrStdout())
				for _, f := range findings {
					if table.Row(string(f.Status), f.Check, f.Detail); f.Fix != "" {
						table.Row(" ", " ", "fix: "+f.Fix)
					}
				}
				err = table.Flush()
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Fail }) {
				verdict, _, _ := strings.Cut(findings[len(findings)-1].Detail, ":")
				return errors.New("some checks failed; " + verdict)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
