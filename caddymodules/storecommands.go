package caddymodules

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/identity"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/grantissuer/restore"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// onStore returns the body of a command that works on the configuration's store.
func (o *offline) onStore(run func(*cobra.Command, *App, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cmd.SilenceUsage = true
		app, err := o.load()
		if err != nil {
			return err
		}
		if app.Issuer != nil {
			return errors.New("this Caddy is only an endpoint, and has no store: run this on the issuer's host")
		}
		if err := app.locateStore(); err != nil {
			return err
		}
		return run(cmd, app, args)
	}
}

func reportCopy(cmd *cobra.Command, chain api.Chain, advice string) error {
	if chain.Broken != "" {
		return fmt.Errorf("everything was copied, but the audit chain is broken: %s. %s", chain.Broken, advice)
	}
	const copied = "Copied and verified %d audit records, head %s.\n%s\n"
	_, err := fmt.Fprintf(cmd.OutOrStdout(), copied, chain.Records, chain.Head, advice)
	return err
}

func (o *offline) backup() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store, also while it is in use, to a new file",
		Args:  cobra.ExactArgs(1),
		RunE: o.onStore(func(cmd *cobra.Command, app *App, args []string) error {
			chain, err := store.Backup(cmd.Context(), app.store, args[0])
			if err != nil {
				return err
			}
			return reportCopy(cmd, chain, "A backup holds the signing keys: keep it private.")
		}),
	}
}

// afterRestore says what is left to do, by what a restore has kept.
var afterRestore = map[restore.Keep]string{
	restore.KeepNoAccess: "Every machine, token, session, link and approval has ended, " +
		"since the backup cannot know " +
		"which were revoked or used.\nRun `caddy gitgrant admin-token` to get in, and enrol the machines again.",
	restore.KeepMachines: "Every token, session, link and approval has ended. Run `caddy gitgrant admin-token` " +
		"to get in,\nand revoke again each machine that was revoked or replaced since the backup.",
	restore.KeepEverything: "Machines, tokens, sessions and requests are as they were at the backup.",
}

func (o *offline) restore() *cobra.Command {
	var keep string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store, SQLite or PostgreSQL, from a backup",
		Long: "Fill an empty store, SQLite or PostgreSQL, from a backup.\n\n" +
			"A backup cannot know what was revoked or used after it, so every machine, token, session, link and\n" +
			"approval ends. A move from the stopped gateway's SQLite store to PostgreSQL keeps everything.",
		Args: cobra.ExactArgs(1),
		RunE: o.onStore(func(cmd *cobra.Command, app *App, args []string) error {
			r := restore.Restoration{File: args[0], Dir: app.issuerDir(), To: app.store}
			r.Keep = restore.Keep(strings.ToLower(keep))
			if afterRestore[r.Keep] == "" {
				return fmt.Errorf("--keep takes machines or everything, not %q", keep)
			}
			chain, kept, err := r.Run(cmd.Context())
			if err != nil {
				return err
			}
			return reportCopy(cmd, chain, afterRestore[kept])
		}),
	}
	const keepHelp = "keep the access of `machines|everything`, even if it was revoked since the backup"
	cmd.Flags().StringVar(&keep, "keep", "", keepHelp)
	return cmd
}

func (o *offline) adminToken() *cobra.Command {
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "admin-token",
		Short: "Print a new first admin token, which ends the last one and lasts until an admin signs in",
		Args:  cobra.NoArgs,
		RunE: o.onStore(func(cmd *cobra.Command, app *App, _ []string) error {
			token, err := identity.NewAdminToken(cmd.Context(), app.store, lifetime)
			if err != nil {
				return err
			}
			const advice = "This makes anyone's sign-in link for %s, or until an admin signs in. Keep it from agents:\n"
			fmt.Fprintf(cmd.ErrOrStderr(), advice, lifetime)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Secret)
			return err
		}),
	}
	cmd.Flags().DurationVar(&lifetime, "ttl", time.Hour, "how long the token lasts at most")
	return cmd
}
