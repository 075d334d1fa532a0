package main

import (
	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

func (c *ctl) keys() *cobra.Command {
	list := listing(c, "list", "List the published signing keys", api.ListKeys, []string{"ID", "SIGNS FROM", "PUBLISHED UNTIL"},
		func(k api.SigningKey) []string { return []string{k.ID, cli.Time(k.Active), cli.Time(k.Retires)} })
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Publish a new signing key, which takes over a minute later",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, c, api.RotateKey, jsonhttp.None{}, func(k api.SigningKey) error { return cli.Say(cmd, "Key %s signs from %s.", k.ID, cli.Time(k.Active)) })
		},
	}
	return cli.Group("keys", "Manage the keys that sign grants", list, rotate)
}
