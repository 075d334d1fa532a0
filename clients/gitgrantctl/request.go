package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// printRequest indents all that the agent wrote, so that none of it can pose as a heading.
func printRequest(out io.Writer, r api.Request) error {
	w := bufio.NewWriter(out)
	table := cli.NewTable(w)
	state := string(r.State)
	if left := timeLeft(r); left != "" {
		state += ", " + left + " left"
	}
	table.Row("request:", r.ID+" ("+state+")")
	table.Row("asks for:", r.Asks())
	if r.Repo != "" {
		table.Row("repository:", string(r.Repo)+" on "+r.Upstream)
	}
	table.Row("user:", r.User)
	table.Row("machine:", strings.TrimSpace(r.Host+" ("+r.Machine+") "+r.Harness))
	for _, need := range r.Needs {
		table.Row("rule:", need.Rule+", which needs "+api.Needs{need}.String())
	}
	if r.Message != "" {
		table.Row("message:", r.Message)
	}
	if r.Op == grant.Fetch {
		table.Row("covers:", "every fetch of this repository by this user for "+r.ValidFor.String())
	}
	for _, vote := range r.Votes {
		table.Row(map[bool]string{true: "approved:", false: "denied:"}[vote.Approve], strings.TrimSpace(vote.User+" at "+cli.Time(vote.Time)+" "+vote.Comment))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if r.Text != "" {
		fmt.Fprintf(w, "\n%s\n", indent(r.Text))
	}
	if r.Withheld() {
		fmt.Fprintln(w, "\nOnly the people who may decide this request see its commits and diff, "+
			"and its own user only with a role that may fetch the repository.")
	}
	for _, detail := range r.Details {
		printDetail(w, detail)
	}
	return w.Flush()
}

func printDetail(w io.Writer, d review.Detail) {
	fmt.Fprintf(w, "\n%s %s %s..%s\n", d.Change.Label(), safetext.Line(string(d.Ref)), d.Old.Short(), d.New.Short())
	printListing(w, "Findings", review.Listing[review.Finding]{Items: d.Findings, Total: len(d.Findings)}, func(f review.Finding) string {
		return safetext.Line(f.String())
	})
	printListing(w, "Commits added", d.Added, func(c review.CommitBrief) string { return addedCommit(c, d.Diff) })
	if d.Merged > 0 {
		fmt.Fprintf(w, "\nCommits taken from the default branch: %d\n", d.Merged)
	}
	printListing(w, "Commits dropped", d.Dropped, func(c review.CommitBrief) string {
		return safetext.Line(c.ID.Short()+" "+c.Author) + "\n" + indent(c.Message)
	})
	fromDefault := map[string]string{}
	for _, path := range d.FromDefault {
		fromDefault[path] = "unchanged from the default branch: "
	}
	printListing(w, "Files", d.Files, func(path string) string { return fromDefault[path] + safetext.Line(path) })
	if d.Diff != "" {
		fmt.Fprintf(w, "\nDiff:\n%s\n", indent(d.Diff))
	}
	if d.DiffCut {
		fmt.Fprintln(w, "\nThe diff is cut: the request does not store all that would land.",
			"Approving it takes --unseen.")
	}
}

// addedCommit prints a commit with its own diff, unless that is the diff of the whole ref.
func addedCommit(c review.CommitBrief, whole string) string {
	text := c.ID.Short() + " "
	if origin := c.Origin(); origin != "" {
		text += "(" + origin + ") "
	}
	text += safetext.Line(c.Author) + "\n" + indent(c.Message)
	switch c.Diff {
	case "":
		return text
	case whole:
		return text + "\n  Its diff is the whole diff below."
	}
	return text + "\n  Its diff:\n" + indent(c.Diff)
}

func printListing[T any](w io.Writer, heading string, listing review.Listing[T], line func(T) string) {
	if listing.Total == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s: %d\n", heading, listing.Total)
	for _, item := range listing.Items {
		fmt.Fprintln(w, "  "+line(item))
	}
	if rest := listing.Total - len(listing.Items); rest > 0 {
		fmt.Fprintf(w, "  … and %d more, which the request does not store\n", rest)
	}
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(safetext.Block(strings.TrimSuffix(text, "\n")), "\n", "\n    ")
}
