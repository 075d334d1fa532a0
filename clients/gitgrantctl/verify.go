package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

func (c *ctl) auditCheckpoint() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed statement of the chain's end, to keep outside the gateway",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			memory, err := c.checkpoints()
			if err != nil {
				return err
			}
			checkpoint, err := call(cmd.Context(), c, api.SignAudit, jsonhttp.None{})
			if err != nil {
				return err
			}
			warnIfForgetful(cmd, memory.add(checkpoint))
			return cli.JSON(cmd.OutOrStdout(), checkpoint)
		},
	}
}

// warnIfForgetful does not fail the command, whose answer is right even where nothing can be stored.
func warnIfForgetful(cmd *cobra.Command, err error) {
	if err != nil {
		const warning = "warning: the checkpoint is not remembered (%s); set %s to a folder that you can write\n"
		fmt.Fprintf(cmd.ErrOrStderr(), warning, safetext.Line(err.Error()), envCheckpoints)
	}
}

// readCheckpoint takes what `audit checkpoint` printed, or a line of the gateway's log.
func readCheckpoint(path string) (checkpoint api.Checkpoint, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return checkpoint, err
	}
	err = json.Unmarshal([]byte(apiclient.CleanToken(string(data))), &checkpoint)
	if err != nil || checkpoint.Token == "" {
		return checkpoint, fmt.Errorf("%s is not what `gitgrantctl audit checkpoint` printed", path)
	}
	return checkpoint, nil
}

// verification is one run of `audit verify`.
type verification struct {
	*ctl
	exportedFile string
	afterRestore bool
}

func (c *ctl) auditVerify() *cobra.Command {
	v := &verification{ctl: c}
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no audit record was changed, moved or taken out of the chain",
		Long: "Check that no audit record was changed, moved or taken out of the chain.\n\n" +
			"It remembers where the chain ended, so that the next run also finds a tail that was cut or rewritten.",
		Args: cli.Args(0),
		RunE: v.run,
	}
	cmd.Flags().StringVar(&v.exportedFile, "checkpoint", "", "also hold the chain against this exported checkpoint")
	cmd.Flags().BoolVar(&v.afterRestore, "after-restore", false,
		"accept that a deliberate restore or a new store has lost the remembered records")
	return cmd
}

func (v *verification) run(cmd *cobra.Command, _ []string) error {
	memory, err := v.checkpoints()
	if err != nil {
		return err
	}
	known, err := v.known(memory)
	if err != nil {
		return err
	}
	chain, err := call(cmd.Context(), v.ctl, api.VerifyAudit, known)
	if err != nil {
		return err
	}
	if v.json {
		if err := cli.JSON(cmd.OutOrStdout(), chain); err != nil {
			return err
		}
	}
	switch {
	case chain.Broken != "" && len(known.Remembered) > 0:
		return fmt.Errorf("the audit chain is broken: %s; if the store was restored or replaced on purpose, "+
			"run `gitgrantctl audit verify --after-restore`", chain.Broken)
	case chain.Broken != "":
		return fmt.Errorf("the audit chain is broken: %s", chain.Broken)
	case chain.Checkpoint.Token == "":
		return errors.New("the gateway is too old to compare remembered checkpoints; ask its operator to upgrade it")
	}
	warnIfForgetful(cmd, memory.replace(chain.Checkpoint))
	if v.json {
		return nil
	}
	return cli.Say(cmd, "%s", describeIntact(chain, known))
}

func (v *verification) known(memory *checkpoints) (known api.KnownCheckpoints, err error) {
	if v.exportedFile != "" {
		exported, err := readCheckpoint(v.exportedFile)
		if err != nil {
			return known, err
		}
		known.Exported = exported.Token
	}
	if !v.afterRestore {
		known.Remembered, err = memory.tokens()
	}
	return known, err
}

func describeIntact(chain api.Chain, known api.KnownCheckpoints) string {
	text := fmt.Sprintf("The chain is intact: %d records, head %s.", chain.Records, chain.Head)
	if chain.Pruned > 0 {
		text += fmt.Sprintf(" Retention has removed the %d before them.", chain.Pruned)
	}
	switch {
	case chain.Compared > 0:
		text += " It continues the chain that was last seen here."
	case known.Exported != "":
	case len(known.Remembered) > 0:
		text += " The records last seen here were among those, so a cut tail would not show this time."
	default:
		text += " No earlier checkpoint was at hand, so a cut tail shows only from the next run on."
	}
	return text
}
