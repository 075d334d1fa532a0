package caddymodules

import (
	"testing"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/tests/reference"
)

// The page and the manpages call Caddy by the name that it has in the package.
func TestCommandReference(t *testing.T) {
	cmd := &cobra.Command{Use: subcommand.Name, Short: subcommand.Short}
	cmd.Long = cmd.Short + ".\n\nThe package names the program `gitgrant-caddy`. In your own build it is `caddy`."
	subcommand.CobraFunc(cmd)
	caddy := &cobra.Command{Use: "gitgrant-caddy"}
	caddy.AddCommand(cmd)
	reference.CheckCommands(t, cmd, "../docs/commands/caddy.md")
}
