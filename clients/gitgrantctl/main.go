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
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/safetext"
	"github.com/gitgrant/gitgrant/internal/simcli"
)

// ctl holds the flags that every command takes.
type ctl struct {
	url, tokenFile, caFile string
	json                   bool
}

func main() {
	c := new(ctl)
	root := &cobra.Command{
		Use:   "gitgrantctl",
		Short: "Administer a gitgrant gateway and decide its requests",
		Long:  "Administer a gitgrant gateway and decide its requests.\n\nThe token comes from --token-file, $GITGRANT_TOKEN or the file $GITGRANT_TOKEN_FILE.",
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.url, "url", "", "the gateway (default $GITGRANT_URL)")
	flags.StringVar(&c.tokenFile, "token-file", "", "a file that holds your token")
	flags.StringVar(&c.caFile, "ca-file", "", "trust only these certificates for the gateway (default $GITGRANT_CA_FILE)")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	root.AddCommand(c.enroll(), c.machines(), c.revoke(), c.repos(), c.audit(), c.approvals(), c.tokens(),
		simcli.Command(func(ctx context.Context, s api.Scenario) (api.Simulation, error) {
			return call(ctx, c, api.Simulate, s)
		}))
	cli.Main(root)
}

func (c *ctl) client() (jsonhttp.Client, error) {
	url, token, tokenFile := cmp.Or(c.url, os.Getenv("GITGRANT_URL")), os.Getenv("GITGRANT_TOKEN"), c.tokenFile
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
	switch {
	case url == "":
		return jsonhttp.Client{}, errors.New("no gateway is named; set GITGRANT_URL, or pass --url")
	case token == "":
		return jsonhttp.Client{}, errors.New("no token is given; set GITGRANT_TOKEN, or pass --token-file (the gateway logs the path of the first one)")
	}
	ca, err := apiclient.ReadCA(cmp.Or(c.caFile, os.Getenv("GITGRANT_CA_FILE")))
	if err != nil {
		return jsonhttp.Client{}, err
	}
	return apiclient.WithToken(url, token, ca)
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

// say prints one line for people.
func say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), safetext.Line(fmt.Sprintf(format, args...)))
	return err
}
