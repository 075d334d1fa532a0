// Package shell finds the commands that a line of shell would run, without running any of it.
package shell

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Limits. The size is the most that Linux passes to sh -c.
const (
	MaxSize     = 128 << 10
	maxDepth    = 16
	maxNesting  = 2000
	maxWords    = 100_000
	maxBrackets = 20_000 // the parser recurses on each
)

// Line is a line of shell that has been read. Reading is the costly part, so it is done once.
type Line struct {
	text  string
	found *finder
	err   error
}

// Read reads as much of a line as it can.
func Read(text string) Line {
	found := new(finder)
	err := found.script(text)
	return Line{text: text, found: found, err: err}
}

// Commands returns each command as its words with spaces between them. The program stands without its
// folder, git without its global options, and a wrapper such as env or sh -c as what it runs.
// Where the program cannot be known before it runs, that is an error.
func (l Line) Commands() ([]string, error) {
	if l.err != nil {
		return nil, fmt.Errorf("the command cannot be judged, since %w", l.err)
	}
	return l.found.commands, nil
}

// word is an argument. Of one that is not known before it runs, text shows the source.
type word struct {
	text  string
	known bool
	// outline, where set, is text without the commands that are substituted into it.
	outline string
}

type finder struct {
	commands           []string
	depth, size, words int
	// names and outlines have an item for each command.
	names, outlines []string
	setsVariables   bool // in a statement that is no command, which no rule can match
}

var errTooLarge = errors.New("it is too long or too deeply nested; put it in a file")

// Parse parses a script within the limits. Its error quotes nothing of the script, since refusals are recorded.
func Parse(text string) (*syntax.File, error) {
	if len(text) > MaxSize || strings.Count(text, "(") > maxBrackets {
		return nil, errTooLarge
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		position, _, _ := strings.Cut(err.Error(), ": ")
		return nil, fmt.Errorf("it is not valid shell (at %s); correct it", safetext.Cut(position, 20))
	}
	return file, nil
}

func (f *finder) script(text string) error {
	f.depth++
	defer func() { f.depth-- }()
	f.size += len(text)
	if f.depth > maxDepth || f.size > 4*MaxSize {
		return errTooLarge
	}
	file, err := Parse(text)
	if err != nil {
		return err
	}
	nesting := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			nesting--
			return true
		}
		if nesting++; nesting > maxNesting {
			err = errors.New("it is too deeply nested; put it in a file")
		}
		if stmt, ok := node.(*syntax.Stmt); ok && err == nil {
			err = f.statement(stmt, text)
		}
		return err == nil
	})
	return err
}

func (f *finder) statement(stmt *syntax.Stmt, source string) error {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if _, declares := stmt.Cmd.(*syntax.DeclClause); declares || ok && len(call.Args) == 0 {
		f.setsVariables = true
	}
	if !ok {
		return nil
	}
	var words []word
	for _, arg := range call.Args {
		// Braces multiply, so they are counted as they are expanded.
		braced := *arg
		syntax.SplitBraces(&braced)
		for each, err := range expand.BracesSeq(nil, &braced) {
			if f.words++; err != nil || f.words > maxWords {
				return errors.New("it has too many words; put it in a file")
			}
			words = append(words, wordOf(each.Parts, false, source))
		}
	}
	var input *word
	for _, redirect := range stmt.Redirs {
		if redirect.Hdoc != nil {
			input = new(wordOf(redirect.Hdoc.Parts, true, source))
		} else if redirect.Op == syntax.WordHdoc {
			input = new(wordOf(redirect.Word.Parts, false, source))
		}
	}
	return f.command(words, input)
}

var (
	bareEscapes   = regexp.MustCompile(`\\(.)`)
	quotedEscapes = regexp.MustCompile("\\\\([$`\"\\\\])")
)

func wordOf(parts []syntax.WordPart, quoted bool, source string) word {
	var text, outline strings.Builder
	both := io.MultiWriter(&text, &outline)
	known := true
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			escapes := bareEscapes
			if quoted {
				escapes = quotedEscapes
			}
			fmt.Fprint(both, escapes.ReplaceAllString(part.Value, "$1"))
			known = known && (quoted || !strings.ContainsAny(part.Value, "*?") && (!strings.Contains(part.Value, "[") || !strings.Contains(part.Value, "]")))
		case *syntax.SglQuoted:
			value, err := expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{part}})
			fmt.Fprint(both, value)
			known = known && err == nil
		case *syntax.DblQuoted:
			inner := wordOf(part.Parts, true, source)
			text.WriteString(inner.text)
			outline.WriteString(inner.outline)
			known = known && inner.known
		default:
			expansion := source[part.Pos().Offset():min(part.End().Offset(), part.Pos().Offset()+200)]
			text.WriteString(expansion)
			if strings.ContainsAny(expansion, "(`") {
				expansion = "$(…)"
			}
			outline.WriteString(expansion)
			known = false
		}
	}
	return word{text.String(), known, outline.String()}
}

func join(words []word) word {
	texts, known := make([]string, len(words)), true
	for i, w := range words {
		texts[i], known = w.text, known && w.known
	}
	return word{text: strings.Join(texts, " "), known: known}
}
