package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

func (c *ctl) tokens() *cobra.Command {
	var req api.TokenRequest
	var rights []string
	create := &cobra.Command{
		Use:   "create (--user USER | --name NAME --allow RIGHT,...)",
		Short: "Print a new token: a person's, which can approve, or one for automation, which cannot",
		Long: `Print a new token: a person's, which can approve, or one for automation, which cannot.

An automation token has only the rights that --allow names:

  audit    read, verify and checkpoint the audit chain
  list     list machines, people, tokens, keys, repositories and requests; simulate
  revoke   end machines and tokens
  keys     rotate the signing key
  enroll   enrol and renew machines, and so act as any user's agent
  forget   forget people, which frees their names`,
		Args: cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, right := range rights {
				req.Rights = append(req.Rights, api.Right(right))
			}
			return show(cmd, c, api.CreateToken, req, func(token api.Token) error {
				fmt.Fprintf(cmd.ErrOrStderr(), "Token %s lasts until %s and is shown once. Keep it where no agent can read it:\n",
					safetext.Line(token.ID), cli.Time(token.Expires))
				return cli.Say(cmd, "%s", token.Secret)
			})
		},
	}
	create.Flags().StringVar(&req.User, "user", "", "the person whose roles the token carries")
	create.Flags().StringVar(&req.Name, "name", "", "what the token is for")
	create.Flags().StringSliceVar(&rights, "allow", nil, "an automation token's rights, among "+api.AllRights.String())
	create.Flags().DurationVar(&req.TTL, "ttl", 30*24*time.Hour, "how long the token lasts")
	list := listing(c, "list", "List the tokens, logins and console sessions", api.ListTokens,
		[]string{"ID", "NAME", "KIND", "USER", "RIGHTS", "EXPIRES", "REVOKED"},
		func(t api.Token) []string {
			return []string{
				t.ID, t.Name, string(t.Kind), t.User, t.Rights.String(), cli.Time(t.Expires), cli.Time(t.Revoked),
			}
		})
	revoke := &cobra.Command{
		Use:               "revoke TOKEN-ID",
		Short:             "End a token",
		Args:              cli.Args(1),
		ValidArgsFunction: completeFrom(c, api.ListTokens, func(t api.Token) (string, string) { return t.ID, t.Name }),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, c, api.RevokeToken, args[0], func(t api.Token) error { return cli.Say(cmd, "Revoked token %s (%s).", t.ID, t.Name) })
		},
	}
	return cli.Group("tokens", "Manage the tokens of admins and approvers", create, list, revoke)
}
