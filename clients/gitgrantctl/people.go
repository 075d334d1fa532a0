package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func (c *ctl) people() *cobra.Command {
	list := listing(c, "list", "List those who have signed in through the identity provider", api.ListPeople,
		[]string{"NAME", "GROUPS", "CONFIRMED", "LAPSED"},
		func(p api.Person) []string {
			return []string{p.Name, strings.Join(p.Groups, ","), cli.Time(p.Confirmed), cli.Time(p.Lapsed)}
		})
	forget := &cobra.Command{
		Use:               "forget NAME",
		Short:             "End a person's machines, tokens and approvals now, and free their name",
		Args:              cli.Args(1),
		ValidArgsFunction: completeFrom(c, api.ListPeople, func(p api.Person) (string, string) { return p.Name, "" }),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, c, api.ForgetPerson, args[0], func(p api.Person) error {
				return cli.Say(cmd, "Forgot %s, and ended their machines, tokens and approvals. "+
					"The name keeps its roles while a `user` line or the identity provider gives them.", p.Name)
			})
		},
	}
	return cli.Group("people", "List the people of the identity provider, and forget anyone", list, forget)
}
