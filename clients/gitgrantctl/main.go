// Command gitgrantctl administers a gateway and decides its requests.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/simcli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// ctl holds the flags that every command takes.
type ctl struct {
	url, tokenFile, caFile string
	json                   bool
}

func main() { cli.Main(rootCommand()) }

func rootCommand() *cobra.Command {
	c := new(ctl)
	root := &cobra.Command{
		Use:   "gitgrantctl",
		Short: "Administer a gitgrant gateway and decide its requests",
		Long:  "Administer a gitgrant gateway and decide its requests.\n\nThe token comes from --token-file, $GITGRANT_TOKEN, the file $GITGRANT_TOKEN_FILE or `gitgrantctl login`.",
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.url, "url", "", "the gateway (default $GITGRANT_URL)")
	flags.StringVar(&c.tokenFile, "token-file", "", "a file that holds your token")
	flags.StringVar(&c.caFile, "ca-file", "", "trust only these certificates for the gateway (default $GITGRANT_CA_FILE)")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	root.AddCommand(c.enroll(), c.machines(), c.renew(), c.revoke(), c.repos(), c.audit(), c.approvals(), c.tokens(),
		c.login(), c.logout(), c.link(), c.people(), c.keys(), c.setup(),
		simcli.Command(func(ctx context.Context, s api.Scenario) (api.Simulation, error) {
			return call(ctx, c, api.Simulate, s)
		}))
	return root
}

// target returns the gateway and its certificates. A stored login counts only for its own gateway.
func (c *ctl) target(named string) (login apiclient.Login, err error) {
	if login, err = apiclient.LoadLogin(); err != nil {
		return login, err
	}
	url := cmp.Or(named, c.url, os.Getenv("GITGRANT_URL"), login.Gateway)
	if url == "" {
		return login, errors.New("no gateway is named; run `gitgrantctl login URL`, set GITGRANT_URL, or pass --url")
	}
	if url, err = baseurl.ParseOrigin(url); err != nil || url != login.Gateway {
		login = apiclient.Login{Gateway: url}
	}
	ca, caErr := apiclient.ReadCA(cmp.Or(c.caFile, os.Getenv("GITGRANT_CA_FILE")))
	login.CA = cmp.Or(string(ca), login.CA)
	return login, cmp.Or(err, caErr)
}

func (c *ctl) client() (jsonhttp.Client, error) {
	login, err := c.target("")
	if err != nil {
		return jsonhttp.Client{}, err
	}
	token, tokenFile := os.Getenv("GITGRANT_TOKEN"), c.tokenFile
	if token == "" {
		tokenFile = cmp.Or(tokenFile, os.Getenv("GITGRANT_TOKEN_FILE"))
	}
	if tokenFile != "" {
		content, err := os.ReadFile(tokenFile)
		if err != nil {
			return jsonhttp.Client{}, fmt.Errorf("cannot read the token: %w", err)
		}
		token = string(content)
	}
	if token = cmp.Or(token, login.Token.Secret); token == "" {
		return jsonhttp.Client{}, errors.New("no token is given; run `gitgrantctl login`, set GITGRANT_TOKEN, or pass --token-file (the gateway logs the path of the first one)")
	}
	return apiclient.WithToken(login.Gateway, token, []byte(login.CA))
}

func call[In, Out any](ctx context.Context, c *ctl, route jsonhttp.Route[In, Out], in In) (none Out, _ error) {
	client, err := c.client()
	if err != nil {
		return none, err
	}
	defer client.HTTP.CloseIdleConnections()
	return route.Call(ctx, client, in)
}

// show makes a call, and prints the answer as JSON or else with forPeople.
func show[In, Out any](cmd *cobra.Command, c *ctl, route jsonhttp.Route[In, Out], in In, forPeople func(Out) error) error {
	out, err := call(cmd.Context(), c, route, in)
	switch {
	case err != nil:
		return err
	case c.json:
		return cli.JSON(cmd.OutOrStdout(), out)
	}
	return forPeople(out)
}

// completeFrom offers the ids that a listing returns. describe gives "" for an item to leave out.
func completeFrom[In, Item any](c *ctl, route jsonhttp.Route[In, []Item], describe func(Item) (id, note string)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		var in In
		items, _ := call(cmd.Context(), c, route, in) // a shell has no place for an error
		for _, item := range items {
			if id, note := describe(item); id != "" && len(args) == 0 {
				offers = append(offers, cobra.CompletionWithDesc(id, safetext.Line(note)))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// listing returns a command that prints a table of what a call returns.
func listing[Item any](c *ctl, use, short string, route jsonhttp.Route[jsonhttp.None, []Item], headings []string, row func(Item) []string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cli.Args(0), RunE: func(cmd *cobra.Command, _ []string) error {
		return show(cmd, c, route, jsonhttp.None{}, func(items []Item) error {
			table := cli.NewTable(cmd.OutOrStdout(), headings...)
			for _, item := range items {
				table.Row(row(item)...)
			}
			return table.Flush()
		})
	}}
}
