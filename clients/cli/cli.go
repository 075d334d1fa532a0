// Package cli is what the command-line programs share.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// Main runs a program. A signal ends the commands' context; a second one ends the process.
func Main(root *cobra.Command) {
	root.Version, root.SilenceErrors, root.SilenceUsage = version.Build, true, true
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), safetext.Block(err.Error()))
		os.Exit(1)
	}
}

// Args requires exactly n arguments, and shows the usage line otherwise.
func Args(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// Group returns a command that only holds others, and refuses an unknown one.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	group.AddCommand(commands...)
	return group
}

// JSON prints a value for programs.
func JSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Table prints aligned rows for people. Every cell stays text.
type Table struct{ w *tabwriter.Writer }

// NewTable starts a table with a row of headings, where there are any.
func NewTable(w io.Writer, headings ...string) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.Row(headings...)
	}
	return t
}

// Row adds a row.
func (t Table) Row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = safetext.Line(cell); cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

// Flush prints the table.
func (t Table) Flush() error { return t.w.Flush() }

// Time shows a moment in the local zone, or nothing for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// Say prints one line for people.
func Say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), safetext.Line(fmt.Sprintf(format, args...)))
	return err
}
