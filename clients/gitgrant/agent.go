package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/hook"
	"github.com/gitgrant/gitgrant/clients/gitgrant/tools"
)

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the GitHub tools to an agent, over MCP on standard input and output",
		Args:  cli.Args(0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return tools.Serve(cmd.Context()) },
	}
}

func hookCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "hook [claude-code | codex | gemini]",
		Short: "Judge a shell command for a harness, as its pre-tool hook",
		Args:  cobra.ArbitraryArgs,
		Run: func(cmd *cobra.Command, args []string) {
			os.Exit(hook.Run(cmd.Context(), strings.Join(args, " "), timeout, os.Stdin, os.Stdout, os.Stderr))
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 25*time.Second, "deny after this long; keep it below the harness's own limit, which would allow")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		fmt.Fprintln(os.Stderr, "gitgrant:", err)
		os.Exit(hook.ExitBlock)
		return nil
	})
	return cmd
}
