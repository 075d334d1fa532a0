package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

func (c *ctl) enroll() *cobra.Command {
	var req api.InviteRequest
	cmd := &cobra.Command{
		Use:   "enroll USER",
		Short: "Print a one-time token that enrols one machine for a user",
		Args:  cli.Args(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			req.User = args[0]
			return show(cmd, c, api.Invite, req, func(invitation api.Invitation) error {
				fmt.Fprintf(cmd.ErrOrStderr(), "Before %s, run `gitgrant enroll %s` on the agent's machine and give it this token:\n",
					cli.Time(invitation.Expires), safetext.Line(invitation.Gateway))
				return cli.Say(cmd, "%s", invitation.Token)
			})
		},
	}
	cmd.Flags().DurationVar(&req.TTL, "ttl", time.Hour, "how long the token lasts")
	cmd.Flags().BoolVar(&req.NoExpiry, "no-expiry", false, noExpiryHelp)
	return cmd
}

const noExpiryHelp = "the machine runs the packaged service, so agents cannot read its key and it needs no renewal"

func (c *ctl) renew() *cobra.Command {
	var renewal api.Renewal
	cmd := &cobra.Command{
		Use:               "renew MACHINE-ID",
		Short:             "Give the key of your machine, or as an admin anyone's, a new lifetime",
		Args:              cli.Args(1),
		ValidArgsFunction: completeFrom(c, api.ListMachines, describeUnrevoked),
		RunE: func(cmd *cobra.Command, args []string) error {
			renewal.Machine = args[0]
			return show(cmd, c, api.RenewMachine, renewal, func(m api.Machine) error {
				until := cmp.Or(cli.Time(m.Expires), "it is revoked")
				return cli.Say(cmd, "Machine %s (%s on %s) lasts until %s.", m.ID, m.User, m.Name, until)
			})
		},
	}
	cmd.Flags().BoolVar(&renewal.NoExpiry, "no-expiry", false, noExpiryHelp)
	return cmd
}

func describeUnrevoked(m api.Machine) (id, note string) {
	if !m.Revoked.IsZero() {
		return "", ""
	}
	return m.ID, m.User + " on " + m.Name
}

func (c *ctl) machines() *cobra.Command {
	return listing(c, "machines", "List the enrolled machines", api.ListMachines, []string{"ID", "USER", "NAME", "ENROLLED", "LAST SEEN", "EXPIRES", "REVOKED"},
		func(m api.Machine) []string {
			return []string{m.ID, m.User, m.Name, cli.Time(m.Enrolled), cli.Time(m.LastSeen), cli.Time(m.Expires), cli.Time(m.Revoked)}
		})
}

func (c *ctl) revoke() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke MACHINE-ID",
		Short:             "End a machine's access and its open requests",
		Args:              cli.Args(1),
		ValidArgsFunction: completeFrom(c, api.ListMachines, describeUnrevoked),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, c, api.RevokeMachine, args[0], func(m api.Machine) error {
				return cli.Say(cmd, "Revoked machine %s (%s on %s).", m.ID, m.User, m.Name)
			})
		},
	}
}

func (c *ctl) repos() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use:   "repos",
		Short: "List the upstreams' repositories and the roles that cover them",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, c, api.ListRepos, user, func(repos []api.RepoAccess) error {
				table := cli.NewTable(cmd.OutOrStdout(), "REPOSITORY", "UPSTREAM", "FETCH", "PUSH", "PROPERTIES")
				for _, r := range repos {
					table.Row(string(r.Name), r.Upstream, strings.Join(r.Fetch, ","), strings.Join(r.Push, ","), strings.Trim(fmt.Sprint(r.Properties), "[]"))
				}
				return table.Flush()
			})
		},
	}
	cmd.Flags().StringVar(&user, "user", "", "only what this user's roles cover")
	return cmd
}
