package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

func (c *ctl) login() *cobra.Command {
	var approve bool
	cmd := &cobra.Command{
		Use:   "login [URL | LINK]",
		Short: "Sign in through the browser or with a one-time link, and store the login",
		Long: "Sign in through the browser or with a one-time link, and store the login.\n\n" +
			"An agent that runs as you can read the stored file, so the login cannot approve,\n" +
			"enrol or otherwise give anyone access, unless you pass --approve.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			url, secret, isLink := strings.Cut(apiclient.CleanToken(strings.Join(args, "")), "#")
			url, _, _ = strings.Cut(url+"/", api.ConsolePath)
			login, err := c.target(strings.TrimRight(url, "/"))
			if err != nil {
				return err
			}
			client, err := apiclient.WithToken(login.Gateway, "", []byte(login.CA))
			if err != nil {
				return err
			}
			host, _ := os.Hostname() // a name is only a courtesy
			req := api.LoginRequest{Purpose: api.ForSignIn, Approve: approve, Name: "gitgrantctl on " + host}
			exchange := func(secret string) (api.Token, error) {
				req.Secret = secret
				return api.Login.Call(cmd.Context(), client, req)
			}
			if isLink {
				login.Token, err = exchange(secret)
			} else {
				req.Purpose = map[bool]api.Purpose{false: api.ForLogin, true: api.ForApprovingLogin}[approve]
				login.Token, err = apiclient.Confirmed(cmd.Context(), cmd.ErrOrStderr(), login.Gateway, req.Purpose, exchange)
			}
			if err != nil {
				return err
			}
			if err := login.Save(); err != nil {
				return err
			}
			rights := "It cannot approve or enrol; the console can."
			if approve {
				rights = "It can approve, and so can any agent that reads your files; `gitgrantctl logout` ends it."
			}
			return cli.Say(cmd, "Logged in as %s until %s. %s", login.Token.User, cli.Time(login.Token.Expires), rights)
		},
	}
	cmd.Flags().BoolVar(&approve, "approve", false, "let the login approve, enrol and make tokens, for 12 hours")
	return cmd
}

func (c *ctl) logout() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Revoke and remove the stored login",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			login, err := apiclient.LoadLogin()
			if err != nil {
				return err
			}
			if login.Gateway == "" {
				return cli.Say(cmd, "No login is stored.")
			}
			client, err := apiclient.WithToken(login.Gateway, login.Token.Secret, []byte(login.CA))
			if err == nil {
				_, err = api.Logout.Call(cmd.Context(), client, jsonhttp.None{})
			}
			path, _ := apiclient.LoginPath() // it has just been read
			if err := os.Remove(path); err != nil {
				return err
			}
			if worded, ok := refusal.As(err); err != nil && (!ok || worded.Kind != refusal.Unauthenticated) {
				return fmt.Errorf("the file is removed, but token %s is not revoked: %w", login.Token.ID, err)
			}
			return cli.Say(cmd, "Logged out.")
		},
	}
}

func (c *ctl) link() *cobra.Command {
	var req api.InviteRequest
	cmd := &cobra.Command{
		Use:   "link [USER]",
		Short: "Print a one-time link that signs a person in to the console, or to `gitgrantctl login LINK`",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			req.User = strings.Join(args, "")
			return show(cmd, c, api.CreateLink, req, func(link api.Link) error {
				fmt.Fprintf(cmd.ErrOrStderr(), "This signs in %s once, until %s. Keep it from agents:\n", safetext.Line(link.User), cli.Time(link.Expires))
				return cli.Say(cmd, "%s", link.URL)
			})
		},
	}
	cmd.Flags().DurationVar(&req.TTL, "ttl", 15*time.Minute, "how long the link lasts")
	return cmd
}
