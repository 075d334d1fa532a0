package main

import (
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func (c *ctl) audit() *cobra.Command {
	return cli.Group("audit", "Read and check the audit chain", c.auditTail(), c.auditVerify(), c.auditCheckpoint())
}

func (c *ctl) auditTail() *cobra.Command {
	var query api.AuditQuery
	var follow bool
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Show the latest audit records",
		Long:  "Show the latest audit records.\n\n--json prints an array; with --follow, one object a line.",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if follow {
				return c.followAudit(cmd, query)
			}
			return show(cmd, c, api.ReadAudit, query, func(records []api.Record) error { return printRecords(cmd.OutOrStdout(), records, true) })
		},
	}
	cmd.Flags().IntVarP(&query.Limit, "lines", "n", 50, "how many records")
	cmd.Flags().StringVar(&query.User, "user", "", "only this user's")
	cmd.Flags().StringVar((*string)(&query.Repo), "repo", "", "only this repository's")
	cmd.Flags().StringVar((*string)(&query.Event), "event", "", "only this kind, such as refusal")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new records")
	return cmd
}

func (c *ctl) followAudit(cmd *cobra.Command, query api.AuditQuery) error {
	ctx, out, last := cmd.Context(), cmd.OutOrStdout(), int64(0)
	for {
		records, err := call(ctx, c, api.ReadAudit, query)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ctrl-C is how following ends
		}
		for _, record := range records {
			last = record.Seq
			if c.json && err == nil {
				err = json.NewEncoder(out).Encode(record)
			}
		}
		if err == nil && !c.json {
			err = printRecords(out, records, query.After == nil)
		}
		if err != nil {
			return err
		}
		query.After, query.Limit = &last, 10_000
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func printRecords(w io.Writer, records []api.Record, headings bool) error {
	table := cli.NewTable(w)
	if headings {
		table.Row("SEQ", "TIME", "EVENT", "USER", "OP", "REPOSITORY", "DETAIL")
	}
	for _, r := range records {
		table.Row(strconv.FormatInt(r.Seq, 10), cli.Time(r.Time), string(r.Event), r.User, string(r.Op), string(r.Repo), r.Summary())
	}
	return table.Flush()
}
