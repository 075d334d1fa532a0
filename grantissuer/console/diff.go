package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Past these, a file is shown without colours for its syntax.
const (
	maxHighlighted = 96 << 10
	highlightTime  = 300 * time.Millisecond
)

// fileDiff is one file of a stored diff. That may be masked and cut anywhere, which a patch parser would refuse.
type fileDiff struct {
	Path, From  string // From is set for a rename
	Notes       []string
	Plus, Minus int
	Cut         bool
	binary      bool
	URL         string
	Lines       []diffLine // once rendered
	text        string     // the hunks
}

type diffLine struct {
	Kind     string // add, del, hunk or empty
	Old, New int
	Spans    []span
}

type span struct{ Class, Text string }

// splitDiff relies on git's marker before each line of content, so that no content can pose as a heading.
func splitDiff(diff string) (files []fileDiff) {
	for _, section := range strings.Split("\n"+diff, "\ndiff --git ")[1:] {
		header, hunks := cutHeader(section)
		lines := strings.Split(header, "\n")
		// The first line names the path twice, unless a rename follows.
		file := fileDiff{Path: strings.TrimPrefix(unquote(lines[0][min(len(lines[0])/2+1, len(lines[0])):]), "b/")}
		for _, line := range lines[1:] {
			file.readHeader(line)
		}
		if file.binary && hunks == "" {
			file.Notes = append(file.Notes, "binary, not shown")
		} else if file.binary {
			file.Notes = append(file.Notes, "binary, only its text is shown")
		}
		if hunks != "" {
			file.text = strings.TrimSuffix(hunks, "\n")
			file.Plus, file.Minus = strings.Count(file.text, "\n+"), strings.Count(file.text, "\n-")
			file.Cut = strings.Contains("\n"+file.text, "\n"+review.CutMark)
		}
		files = append(files, file)
	}
	return files
}

// cutHeader parts a file's header from its hunks. A diff that is cut may have only the mark that says so.
func cutHeader(section string) (header, hunks string) {
	for _, start := range []string{"\n@", "\n" + review.CutMark} {
		if at := strings.Index(section, start); at >= 0 {
			return section[:at], section[at+1:]
		}
	}
	return section, ""
}

func unquote(path string) string {
	if plain, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return plain
	}
	return path
}

var modes = map[string]string{"100755": "executable", "120000": "symbolic link", "160000": "submodule"}

func (f *fileDiff) readHeader(line string) {
	note := ""
	switch {
	case strings.HasPrefix(line, "rename from "):
		f.From = unquote(strings.TrimPrefix(line, "rename from "))
		return
	case strings.HasPrefix(line, "rename to "):
		f.Path = unquote(strings.TrimPrefix(line, "rename to "))
		return
	case strings.HasPrefix(line, "new file mode "):
		note = "new"
	case strings.HasPrefix(line, "deleted file mode "):
		note = "deleted"
	case strings.HasPrefix(line, "new mode "):
		note = "mode changed"
	case strings.HasPrefix(line, "Binary files "):
		f.binary = true
		return
	case !strings.HasPrefix(line, "index "):
		return
	}
	if note = strings.TrimSpace(note + " " + modes[line[strings.LastIndex(line, " ")+1:]]); note != "" {
		f.Notes = append(f.Notes, note)
	}
}

func (f *fileDiff) render() []diffLine {
	lines, texts := []diffLine{}, []string{}
	var oldAt, newAt int
	for raw := range strings.Lines(f.text) {
		raw = strings.TrimSuffix(raw, "\n")
		var line diffLine
		text := raw[min(len(raw), 1):]
		switch raw[:min(len(raw), 1)] {
		case "+":
			line, newAt = diffLine{Kind: "add", New: newAt}, newAt+1
		case "-":
			line, oldAt = diffLine{Kind: "del", Old: oldAt}, oldAt+1
		case " ":
			line, oldAt, newAt = diffLine{Old: oldAt, New: newAt}, oldAt+1, newAt+1
		default:
			line, text = diffLine{Kind: "hunk", Spans: []span{{Text: safetext.Line(raw)}}}, ""
			if _, after, isHunk := strings.Cut(raw, " +"); isHunk {
				_, _ = fmt.Sscanf(raw, "@@ -%d", &oldAt) // the numbers are only a guide
				_, _ = fmt.Sscanf(after, "%d", &newAt)
			}
		}
		if plain, crlf := strings.CutSuffix(text, "\r"); crlf {
			text = plain + "␍"
		}
		lines, texts = append(lines, line), append(texts, safetext.Block(text))
	}
	coloured := highlight(f.Path, texts)
	for i := range lines {
		if lines[i].Kind != "hunk" {
			lines[i].Spans = coloured[i]
		}
	}
	return lines
}

// highlight returns the spans of each line. A line that the lexer would change in any way stays plain.
func highlight(path string, texts []string) [][]span {
	spans, source := make([][]span, len(texts)), strings.Join(texts, "\n")+"\n"
	if lexer := lexers.Match(path); lexer != nil && len(source) <= maxHighlighted {
		if next, err := chroma.Coalesce(lexer).Tokenise(nil, source); err == nil {
			collect(next, spans)
		}
	}
	for i, text := range texts {
		var joined strings.Builder
		for _, s := range spans[i] {
			joined.WriteString(s.Text)
		}
		if joined.String() != text {
			spans[i] = []span{{Text: text}}
		}
	}
	return spans
}

func collect(next chroma.Iterator, spans [][]span) {
	defer func() { _ = recover() }() // chroma reports a pattern that runs too long by panicking
	deadline, at := time.Now().Add(highlightTime), 0
	for token := next(); token != chroma.EOF && time.Now().Before(deadline); token = next() {
		for n, part := range strings.Split(token.Value, "\n") {
			if n > 0 {
				at++
			}
			if part != "" && at < len(spans) {
				spans[at] = append(spans[at], span{classOf(token.Type), part})
			}
		}
	}
}

func classOf(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Keyword), t == chroma.NameTag:
		return "k"
	case t.InCategory(chroma.Comment):
		return "c"
	case t.InSubCategory(chroma.LiteralString):
		return "s"
	case t.InSubCategory(chroma.LiteralNumber):
		return "n"
	case t == chroma.NameFunction, t == chroma.NameClass, t == chroma.NameBuiltin:
		return "f"
	}
	return ""
}
