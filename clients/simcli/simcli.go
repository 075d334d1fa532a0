// Package simcli is the simulate command, which gitgrantctl runs on a gateway and Caddy on a file.
package simcli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

var effects = []string{string(api.Allow), string(api.Hold), string(api.Ticket), string(api.Deny)}

type flags struct {
	api.Scenario
	tag, size, expect, expectRule string
	properties                    []string
	fetch, json                   bool
}

// Command returns the command, which decides with simulate.
func Command(simulate func(context.Context, api.Scenario) (api.Simulation, error)) *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "simulate (--user USER --repo OWNER/NAME (--ref BRANCH | --tag TAG | --fetch | --tool TOOL) | [--user USER] --command COMMAND)",
		Short: "Say which role and rule would decide a push, fetch, tool call or shell command",
		Example: "  simulate --user ada --repo acme/pay-api --ref main --change force\n" +
			"  simulate --user ada --repo acme/pay-api --ref agent/x --path .github/workflows/ci.yml --expect hold",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceUsage = true
			if err := f.complete(); err != nil {
				return err
			}
			result, err := simulate(cmd.Context(), f.Scenario)
			if err != nil {
				return err
			}
			if err := f.print(cmd.OutOrStdout(), result); err != nil {
				return err
			}
			return f.check(result)
		},
	}
	set := cmd.Flags()
	set.StringVar(&f.User, "user", "", "the user whose agent acts")
	set.StringArrayVar(&f.Groups, "group", nil, "a group of the user's at the identity provider (repeatable)")
	set.StringVar((*string)(&f.Tool), "tool", "", "simulate a call of this tool; pr_merge takes its base as --ref")
	set.StringVar(&f.Command, "command", "", "simulate this shell command")
	set.StringVar((*string)(&f.Repo), "repo", "", "the repository")
	set.StringVar(&f.Upstream, "upstream", "", "the upstream's name, where there are several")
	set.StringArrayVar(&f.properties, "property", nil, "a custom property of the repository, as NAME=VALUE (repeatable)")
	set.BoolVar(&f.fetch, "fetch", false, "simulate a fetch")
	set.StringVar((*string)(&f.Ref), "ref", "", "the branch, or full ref, that is pushed")
	set.StringVar(&f.tag, "tag", "", "the tag that is pushed")
	set.StringVar((*string)(&f.Change), "change", "", "create, update, force or delete (default: update, or create for --tag)")
	set.StringArrayVar(&f.Paths, "path", nil, "a changed path (repeatable)")
	set.StringVar(&f.size, "size", "", "the size of each changed file, such as 20MiB")
	set.StringVar(&f.Author, "author", "", "the commit author's email")
	set.StringVar(&f.Message, "message", "", "the commit message")
	set.StringVar(&f.Secret, "secret", "", "a detector that finds a secret in each path, such as github-pat")
	set.StringVar(&f.expect, "expect", "", "fail unless the effect is this: "+strings.Join(effects, ", "))
	set.StringVar(&f.expectRule, "expect-rule", "", "fail unless this rule decides")
	set.BoolVar(&f.json, "json", false, "print JSON")
	cmd.MarkFlagsOneRequired("ref", "tag", "fetch", "tool", "command")
	cmd.MarkFlagsOneRequired("repo", "command")
	cmd.MarkFlagsMutuallyExclusive("ref", "tag", "fetch", "command")
	cmd.MarkFlagsMutuallyExclusive("tool", "tag", "fetch", "command")
	cmd.MarkFlagsOneRequired("user", "command")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("expect", cobra.FixedCompletions(effects, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (f *flags) complete() error {
	f.Op, f.Change, f.expect = grant.Push, review.Change(strings.ToLower(string(f.Change))), strings.ToLower(f.expect)
	if f.Tool = forge.Tool(strings.ToLower(string(f.Tool))); f.Tool != "" {
		f.Op = api.OpTool
	}
	switch {
	case f.Command != "":
		f.Op = api.OpCommand
	case f.fetch:
		f.Op = grant.Fetch
	case f.tag != "":
		f.Ref, f.Change = gitwire.RefName(gitwire.TagPrefix+strings.TrimPrefix(f.tag, gitwire.TagPrefix)), cmp.Or(f.Change, review.Create)
	default:
		f.Ref = gitwire.FullRef(string(f.Ref))
	}
	if f.expect == "approve" { // the rule's own word for it
		f.expect = string(api.Hold)
	}
	if f.expect != "" && !slices.Contains(effects, f.expect) {
		return fmt.Errorf("--expect takes %s, not %q", strings.Join(effects, ", "), f.expect)
	}
	for _, typed := range f.properties {
		property, err := review.ParseProperty(typed)
		if err != nil {
			return err
		}
		f.Properties = append(f.Properties, property)
	}
	size, err := humanize.ParseBytes(cmp.Or(f.size, "0"))
	if f.Size = int64(size); err != nil {
		return fmt.Errorf("--size takes a size such as 20MiB, not %q", f.size)
	}
	return nil
}

func (f *flags) print(w io.Writer, result api.Simulation) error {
	if f.json {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	record, err := json.Marshal(result.Record)
	for _, row := range [][2]string{
		{"effect", string(result.Effect)},
		{"role", cmp.Or(result.Role, "none")},
		{"rule", cmp.Or(strings.Join(result.Rules, ", "), "none")},
		{"needs", result.Needs},
		{"reason", result.Reason},
		{"record", string(record)},
	} {
		if row[1] != "" {
			fmt.Fprintf(w, "%-8s%s\n", row[0]+":", safetext.Line(row[1]))
		}
	}
	return err
}

func (f *flags) check(result api.Simulation) error {
	if f.expect != "" && f.expect != string(result.Effect) {
		return fmt.Errorf("expected %s, but the effect is %s", f.expect, result.Effect)
	}
	if f.expectRule != "" && !slices.Contains(result.Rules, strings.ToLower(f.expectRule)) {
		return fmt.Errorf("expected rule %s to decide, but it does not", f.expectRule)
	}
	return nil
}
