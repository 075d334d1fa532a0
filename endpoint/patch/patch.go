// Package patch writes the diffs that approvers read, in git's patch format.
//
// Git's own diffs would let a pusher hide a change: one zero byte makes a file binary, and a large file that sorts
// first uses up any limit. So each file is read, compared and masked by itself, and a Budget is shared among them.
package patch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// ErrTooLarge means that a file's change cannot be shown at all.
var ErrTooLarge = errors.New("the file is too large to compare")

// Mode is a tree entry's mode, in octal.
type Mode string

// The modes that matter here.
const (
	Plain     Mode = "100644"
	Absent    Mode = "000000"
	Symlink   Mode = "120000"
	Submodule Mode = "160000"
)

// Version is one side of a change.
type Version struct {
	Path string
	Mode Mode
	ID   gitwire.OID
}

// Header returns the lines that name a change.
func Header(before, after Version) string {
	var h strings.Builder
	fmt.Fprintf(&h, "diff --git %s %s\n", quote("a/"+before.Path), quote("b/"+after.Path))
	mode := ""
	switch {
	case before.Mode == Absent:
		fmt.Fprintf(&h, "new file mode %s\n", after.Mode)
	case after.Mode == Absent:
		fmt.Fprintf(&h, "deleted file mode %s\n", before.Mode)
	case before.Mode != after.Mode:
		fmt.Fprintf(&h, "old mode %s\nnew mode %s\n", before.Mode, after.Mode)
	default:
		mode = " " + string(after.Mode)
	}
	if before.Path != after.Path {
		fmt.Fprintf(&h, "rename from %s\nrename to %s\n", quote(before.Path), quote(after.Path))
	}
	if before.ID != after.ID {
		fmt.Fprintf(&h, "index %s..%s%s\n", before.ID.Short(), after.ID.Short(), mode)
	}
	return h.String()
}

// Names returns the lines between a Header and its hunks.
func Names(before, after Version, binary, hasHunks bool) string {
	from, to := before.name("a/"), after.name("b/")
	names := ""
	if binary {
		names = fmt.Sprintf("Binary files %s and %s differ\n", from, to)
	}
	if hasHunks {
		names += fmt.Sprintf("--- %s\n+++ %s\n", from, to)
	}
	return names
}

func (v Version) name(prefix string) string {
	if v.Mode == Absent {
		return "/dev/null"
	}
	return quote(prefix + v.Path)
}

func quote(path string) string {
	if quoted := strconv.Quote(path); quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}

// Hunks compares two views of the file at a path. It masks the secrets that this file holds, and no others.
func Hunks(ctx context.Context, path string, before, after View) (string, error) {
	if before.TooLarge || after.TooLarge {
		return "", ErrTooLarge
	}
	_, hunks, differ := strings.Cut(string(diff.Diff("a", before.Text, "b", after.Text)), "+++ b\n")
	if !differ {
		return "", nil
	}
	oldPart, newPart := aroundChanges(before.Text, after.Text)
	found, err := secrets.Find(ctx, path, oldPart, newPart)
	if errors.Is(err, secrets.ErrTooMany) {
		return "", ErrTooLarge
	}
	if err != nil || len(found) == 0 {
		return hunks, err
	}
	mask := secrets.NewMask(found)
	var masked strings.Builder
	for line := range strings.Lines(hunks) {
		if marker := line[:1]; marker != "@" {
			line = marker + mask.Replace(line[1:])
		}
		masked.WriteString(line)
	}
	return masked.String(), nil
}

// aroundChanges drops the start and end that the texts share, as far as no secret there can reach into a hunk.
func aroundChanges(before, after []byte) (oldPart, newPart []byte) {
	const contextLines = 3
	shorter := min(len(before), len(after))
	head, tail := 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for tail < shorter-head && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	for range contextLines + 2 {
		head = max(bytes.LastIndexByte(after[:head], '\n'), 0)
		if end := slices.Index(after[len(after)-tail:], '\n'); end >= 0 {
			tail -= end + 1
		} else {
			tail = 0
		}
	}
	head, tail = max(head-secrets.Reach, 0), max(tail-secrets.Reach, 0)
	return before[head : len(before)-tail], after[head : len(after)-tail]
}
