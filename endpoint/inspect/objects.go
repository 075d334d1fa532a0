package inspect

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// maxText bounds one commit or tag object.
const maxText = 4 << 20

// object is one answer of git cat-file. Its content can be read until the next one.
type object struct {
	id      gitwire.OID
	kind    string // "missing" where the repository lacks it
	size    int64
	content io.Reader
}

// objects reads through one git cat-file process.
type objects struct{ *gitcmd.Process }

func readObjects(ctx context.Context, repo gitcmd.Repo) (objects, error) {
	process, err := repo.Start(ctx, nil, inSmallWindows("cat-file", "--batch")...)
	return objects{process}, err
}

// each calls read for every id in turn. After an error the process is of no more use.
func (o objects) each(ids []gitwire.OID, read func(object) error) error {
	go func() {
		w := bufio.NewWriter(o.In)
		for _, id := range ids {
			_, _ = w.WriteString(string(id) + "\n") // a failure shows as missing output
		}
		_ = w.Flush()
	}()
	for _, id := range ids {
		header, err := o.Out.ReadString('\n')
		if err != nil {
			return o.failure(err)
		}
		fields := strings.Fields(header)
		if len(fields) < 2 || fields[0] != string(id) {
			return fmt.Errorf("git cat-file answered %q for %s", header, id)
		}
		obj, content := object{id: id, kind: fields[1]}, &io.LimitedReader{R: o.Out}
		if len(fields) == 3 {
			if obj.size, err = strconv.ParseInt(fields[2], 10, 64); err != nil {
				return err
			}
		}
		content.N, obj.content = obj.size, content
		if err := read(obj); errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			return o.failure(err)
		} else if err != nil {
			return err
		}
		if len(fields) == 3 {
			if _, err := o.Out.Discard(int(content.N) + 1); err != nil {
				return o.failure(err)
			}
		}
	}
	return nil
}

// failure prefers what git said to the broken pipe that followed.
func (o objects) failure(err error) error { return errors.Join(o.Wait(), err) }

// missingFromMirror is an error of git's kind, so that the mirror is checked for damage.
func missingFromMirror(id gitwire.OID) error {
	return &gitcmd.Error{Command: "cat-file", Err: fmt.Errorf("the mirror lacks %s", id)}
}

// sizesOf returns the size of each object, without reading any.
func (in *Inspection) sizesOf(ctx context.Context, ids []gitwire.OID) (map[gitwire.OID]int64, error) {
	sizes := map[gitwire.OID]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	err := in.git.Records(ctx, gitcmd.Revs(ids), '\n', func(line string) (err error) {
		id, size, _ := strings.Cut(line, " ")
		sizes[gitwire.OID(id)], err = strconv.ParseInt(size, 10, 64)
		if err != nil {
			return missingFromMirror(gitwire.OID(id))
		}
		return nil
	}, "cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer")
	return sizes, err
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

func (obj object) text() (string, error) {
	if obj.size > maxText {
		return "", refusal.Denied.Errorf("the message of %s is over %d MiB; shorten it and push again", obj.id.Short(), maxText>>20)
	}
	buf := make([]byte, obj.size)
	_, err := io.ReadFull(obj.content, buf)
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
