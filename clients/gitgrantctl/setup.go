package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrantctl/setup"
)

func (c *ctl) setup() *cobra.Command {
	var o setup.Options
	cmd := &cobra.Command{
		Use:   "setup --url URL [--org ORG]",
		Short: "Create the GitHub App in your browser, and write its key and a Caddyfile",
		Example: "  gitgrantctl setup --url https://git.example.com --org acme --user ada --approver grace\n" +
			"  sudo gitgrantctl setup --system --url http://localhost:8417 --user ada",
		Args: cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.URL, o.CAFile = cmp.Or(c.url, os.Getenv("GITGRANT_URL")), c.caFile
			return setup.Run(cmd.Context(), o, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Org, "org", "", "the organisation that owns the App and the repositories (default: your own account)")
	flags.StringVar(&o.User, "user", "", "your name in the policy (default: your login on this machine)")
	flags.StringArrayVar(&o.Approvers, "approver", nil, "another person who approves (repeatable); without one, you approve your own agents' pushes")
	flags.StringVar(&o.Dir, "dir", "", "where to write Caddyfile and app.pem (default: the current folder)")
	flags.StringVar(&o.DataDir, "data-dir", "", "where the gateway keeps its store (default: data in --dir)")
	flags.StringVar(&o.Account, "account", "", "give the key and the data to this account, which runs the gateway")
	flags.BoolVar(&o.System, "system", false, "use the account and folders of the gitgrant-gateway package")
	flags.StringVar(&o.GitHub, "github", "https://github.com", "the URL of GitHub; --ca-file applies to it")
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:0", "the loopback address for the browser, to forward over SSH")
	flags.BoolVar(&o.Tools, "tools", false, "also ask for issues and pull requests, for agents' MCP tools")
	flags.BoolVar(&o.Workflows, "workflows", false, "also ask for leave to change workflows, each change held for a person")
	flags.BoolVar(&o.Properties, "properties", false, "also ask to read the organisation's custom properties, for roles")
	return cmd
}
