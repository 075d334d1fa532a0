package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func (c *ctl) approvals() *cobra.Command {
	openRequests := completeFrom(c, api.ListRequests, func(r api.Request) (string, string) { return r.ID, r.User + ": " + r.Subject() })
	var query api.RequestQuery
	list := &cobra.Command{
		Use:   "list",
		Short: "List the open requests",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, c, api.ListRequests, query, func(requests []api.Request) error {
				table := cli.NewTable(cmd.OutOrStdout(), "ID", "STATE", "USER", "REPOSITORY", "ASKS FOR", "NEEDS", "LEFT")
				for _, r := range requests {
					table.Row(r.ID, string(r.State), r.User, string(r.Repo), r.Asks(), r.Needs.String(), timeLeft(r))
				}
				return table.Flush()
			})
		},
	}
	list.Flags().BoolVar(&query.All, "all", false, "list the latest requests in any state")
	showCmd := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a request with its commits and diff",
		Args:              cli.Args(1),
		ValidArgsFunction: openRequests,
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, c, api.ShowRequest, args[0], func(r api.Request) error { return printRequest(cmd.OutOrStdout(), r) })
		},
	}
	decide := func(verb, short string, approve bool) *cobra.Command {
		decision := api.Ballot{Approve: approve}
		cmd := &cobra.Command{
			Use:               verb + " ID",
			Short:             short,
			Args:              cli.Args(1),
			ValidArgsFunction: openRequests,
			RunE: func(cmd *cobra.Command, args []string) error {
				decision.Request = args[0]
				return show(cmd, c, api.CastVote, decision, func(r api.Request) error {
					if r.State == api.Open {
						return cli.Say(cmd, "Your approval of request %s is recorded; it needs %s in all.", r.ID, r.Needs)
					}
					return cli.Say(cmd, "Request %s is %s.", r.ID, r.State)
				})
			},
		}
		cmd.Flags().StringVarP(&decision.Comment, "comment", "m", "", "a comment for the audit record; git shows that of a denial")
		if approve {
			const usage = "approve although the diff is cut or is kept from you"
			cmd.Flags().BoolVar(&decision.Unseen, "unseen", false, usage)
		}
		return cmd
	}
	return cli.Group("approvals", "See and decide held pushes, fetches, tool calls and commands",
		list, showCmd, decide("approve", "Approve a request", true), decide("deny", "Deny a request", false))
}

func timeLeft(r api.Request) string {
	if r.State != api.Open && r.State != api.Approved {
		return ""
	}
	return max(time.Until(r.Expires), 0).Round(time.Second).String()
}
