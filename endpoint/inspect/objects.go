package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// maxText bounds one commit or tag object.
const maxText = 4 << 20

// missingFromMirror is an error of git's kind, so that the mirror is checked for damage.
func missingFromMirror(id gitwire.OID) error {
	return &gitcmd.Error{Command: "cat-file", Err: fmt.Errorf("the mirror lacks %s", id)}
}

// sizesOf returns the size of each object, all of which the repository must have.
func (in *Inspection) sizesOf(ctx context.Context, ids []gitwire.OID) (map[gitwire.OID]int64, error) {
	sizes, err := in.reader.Sizes(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if _, found := sizes[id]; !found {
			return nil, missingFromMirror(id)
		}
	}
	return sizes, nil
}

// writeCommit stores a commit in the quarantine. No ref reaches it, so it goes nowhere.
func (in *Inspection) writeCommit(ctx context.Context, c draftCommit) (gitwire.OID, error) {
	text := "tree " + string(c.tree) + "\n"
	for _, parent := range c.parents {
		text += "parent " + string(parent) + "\n"
	}
	author := cmp.Or(c.author, "gitgrant <> 0 +0000")
	text += fmt.Sprintf("author %s\ncommitter %[1]s\n\n%s\n", author, c.message)
	args := []string{"hash-object", "-t", "commit", "-w", "--literally", "--stdin"}
	id, err := in.git.Output(ctx, strings.NewReader(text), args...)
	return gitwire.OID(strings.TrimSpace(id)), err
}

// draftCommit is the parts of a commit. Its author is a whole header: name, address and time.
type draftCommit struct {
	tree            gitwire.OID
	parents         []gitwire.OID
	author, message string
}

func parseDraft(text string) (c draftCommit) {
	headers, message, _ := strings.Cut(text, "\n\n")
	c.message = strings.TrimRight(message, "\n")
	for line := range strings.SplitSeq(headers, "\n") {
		switch name, value, _ := strings.Cut(line, " "); {
		case c.author != "":
			return c
		case name == "tree":
			c.tree = gitwire.OID(value)
		case name == "parent":
			c.parents = append(c.parents, gitwire.OID(value))
		case name == "author":
			c.author = value
		}
	}
	return c
}

func readText(obj objects.Object) (string, error) {
	if obj.Size > maxText {
		return "", refusal.Denied.Errorf("the message of %s is over %d MiB; shorten it and push again", obj.ID.Short(),
			maxText>>20)
	}
	buf := make([]byte, obj.Size)
	_, err := io.ReadFull(obj.Content, buf)
	return string(buf), err
}

func parseCommit(id gitwire.OID, text string) review.Commit {
	return parseDraft(text).facts(id)
}

func (c draftCommit) facts(id gitwire.OID) review.Commit {
	commit := review.Commit{ID: id, Message: c.message}
	name, rest, _ := strings.Cut(c.author, "<")
	commit.Author = strings.TrimSpace(name)
	commit.Email, _, _ = strings.Cut(rest, ">")
	return commit
}

// messageLine turns a line of a commit or tag object into a line of its message. Headers are line 0.
func messageLine(text string, line int) int {
	headers, _, _ := strings.Cut(text, "\n\n")
	return max(line-strings.Count(headers, "\n")-2, 0)
}
