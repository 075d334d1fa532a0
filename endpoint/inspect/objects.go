package inspect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/review"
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

func (obj object) text() (string, error) {
	if obj.size > maxText {
		return "", refusef("the message of %s is over %d MiB; shorten it and push again", obj.id.Short(), maxText>>20)
	}
	buf := make([]byte, obj.size)
	_, err := io.ReadFull(obj.content, buf)
	return string(buf), err
}

func parseCommit(id gitwire.OID, text string) review.Commit {
	headers, message, _ := strings.Cut(text, "\n\n")
	commit := review.Commit{ID: id, Message: strings.TrimRight(message, "\n")}
	_, author, _ := strings.Cut(headers, "\nauthor ")
	name, rest, _ := strings.Cut(author, "<")
	commit.Author = strings.TrimSpace(name)
	commit.Email, _, _ = strings.Cut(rest, ">")
	return commit
}

// messageLine turns a line of a commit or tag object into a line of its message. Headers are line 0.
func messageLine(text string, line int) int {
	headers, _, _ := strings.Cut(text, "\n\n")
	return max(line-strings.Count(headers, "\n")-2, 0)
}
