package passwords

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/gitgrant/gitgrant/internal/scan/shell"
)

const (
	// maxDepth is how many layers of quoting are read as shell. Deeper ones are read as prose.
	maxDepth = 4
	// expansion stands in a word for a variable or a substitution.
	expansion = "\x01"
)

var (
	// rereaders join their arguments and give them to a shell, so that a quoted value can hold a command.
	rereaders  = strings.Fields("eval ssh watch parallel su trap")
	readsInput = regexp.MustCompile(`^(?:--?[\w-]*(?:password|token|secret)-stdin|--with-token|--passphrase-fd|` +
		`--stdin|chpasswd)$`)

	bareUnit   = regexp.MustCompile(`(?s)\\.|.`)
	quotedUnit = regexp.MustCompile("(?s)\\\\[$`\"\\\\\n]|.")
	dollarUnit = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{1,2}|u[[:xdigit:]]{1,4}|U[[:xdigit:]]{1,8}|[0-7]{1,3}|.)|.`)
)

// script is one layer of shell: the line itself, or an argument that may be given to another shell.
type script struct {
	*finder
	code  word
	depth int
}

func (f *finder) script(code word, depth int) {
	file, err := shell.Parse(code.text)
	if err != nil || depth > maxDepth {
		f.prose(code)
		return
	}
	s := script{f, code, depth}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Comment:
			f.prose(code.slice(s.bounds(node)))
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil && isSecretName.MatchString(node.Name.Value) {
				s.assigned(node.Name.Value, s.word(node.Value))
			}
		case *syntax.Word:
			s.anyWord(s.word(node))
		case *syntax.Stmt:
			s.statement(node)
		case *syntax.BinaryCmd:
			s.pipe(node)
		}
		return true
	})
}

func (s script) bounds(node syntax.Node) (from, to int) {
	to = min(int(node.End().Offset()), len(s.code.text))
	return min(int(node.Pos().Offset()), to), to
}

// assigned hides a variable's value. If the line uses the variable, its value may be run, so more of it shows.
func (s script) assigned(name string, value word) {
	if strings.Contains(s.source, "$"+name) || strings.Contains(s.source, "${"+name) {
		value = value.plain()
	}
	s.hide(value)
}

// anyWord reads a word for logins, and as a script, since it may be one for sh -c, ssh or a container.
func (s script) anyWord(w word) {
	s.inWord(w, true)
	if strings.ContainsAny(w.text, " \t\n") && len(w.text) < len(s.code.text) {
		s.script(w, s.depth+1)
	}
}

func (s script) arguments(stmt *syntax.Stmt) (words []word) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, arg := range call.Args {
			words = append(words, s.word(arg))
		}
	}
	return words
}

var startsAsURL = regexp.MustCompile(`^(?:[\w-]+=)?[\w+:]+://\S+$`)

func (s script) statement(stmt *syntax.Stmt) {
	words := s.arguments(stmt)
	// What follows a program that reads its arguments as shell may be a command, however it is quoted.
	end := slices.IndexFunc(words, func(w word) bool { return slices.Contains(rereaders, programName(w)) })
	if end < 0 {
		end = len(words)
	}
	inArguments(words, false, func(value word) { s.hide(value.plain()) })
	inArguments(words[:end], false, s.hide)
	for n, w := range words[:end] {
		if n == 0 || mayBeScript(words[n-1]) {
			continue
		}
		if match := assignment.FindStringSubmatch(w.text); match != nil && isSecretName.MatchString(match[1]) {
			s.assignedInArgument(match[1], w.from(len(match[0])))
		}
		if startsAsURL.MatchString(w.text) {
			s.inWord(w, false)
		}
	}
	if !takesPasswordAsInput(words) {
		return
	}
	for _, redirect := range stmt.Redirs {
		if redirect.Hdoc != nil {
			s.hide(s.word(redirect.Hdoc).plain())
		} else if redirect.Op == syntax.WordHdoc {
			s.hide(s.word(redirect.Word))
		}
	}
}

var scriptOption = regexp.MustCompile(`^(?:-[a-z]*c|-S|--command|--eval|--split-string)$`)

func mayBeScript(before word) bool { return scriptOption.MatchString(before.text) }

// assignedInArgument hides the value of NAME=VALUE. Any program may take that as a script, so an operator ends it.
func (s script) assignedInArgument(name string, value word) {
	for _, operator := range []string{"; ", "&& ", "| ", "\n", "$(", "`"} {
		if end := strings.Index(value.text, operator); end >= 0 {
			value = value.slice(0, end)
		}
	}
	s.assigned(name, value)
}

func takesPasswordAsInput(words []word) bool {
	if len(words) == 0 {
		return false
	}
	name := programName(words[0])
	// These may pass their input on to a shell.
	if slices.Contains(rereaders, name) || strings.HasSuffix(name, "sh") || name == "xargs" {
		return false
	}
	return slices.ContainsFunc(words, func(w word) bool { return readsInput.MatchString(w.text) })
}

// pipe hides what echo or printf gives to a program that reads a password.
func (s script) pipe(pipe *syntax.BinaryCmd) {
	given, taker := s.arguments(pipe.X), s.arguments(pipe.Y)
	if pipe.Op != syntax.Pipe || len(given) < 2 || !slices.Contains([]string{"echo", "printf"}, programName(given[0])) {
		return
	}
	last := given[len(given)-1]
	switch {
	case takesPasswordAsInput(taker):
		s.hide(last)
	case len(taker) > 1 && programName(taker[0]) == "sudo" && taker[1].text == "-S":
		s.hide(last.plain())
	}
}

// word removes one layer of quoting.
func (s script) word(w *syntax.Word) word {
	b := wordBuilder{script: s}
	b.parts(w.Parts, bareUnit)
	return word{b.text.String(), b.sources}
}

type wordBuilder struct {
	script
	text    strings.Builder
	sources []span
}

func (b *wordBuilder) add(text string, source span) {
	b.text.WriteString(text)
	for range len(text) {
		b.sources = append(b.sources, source)
	}
}

func (b *wordBuilder) parts(parts []syntax.WordPart, unit *regexp.Regexp) {
	for _, part := range parts {
		from, to := b.bounds(part)
		switch part := part.(type) {
		case *syntax.Lit:
			literal := b.code.slice(from, to)
			// Braces make several arguments of one, and so they stay in view.
			if before, rest, _ := strings.Cut(literal.text, "{"); unit == bareUnit && strings.Contains(rest, ",") {
				b.literal(literal.slice(0, len(before)), unit)
				b.add(literal.text[len(before):], span{})
			} else {
				b.literal(literal, unit)
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				b.literal(b.code.slice(min(from+2, to-1), to-1), dollarUnit)
			} else {
				quoted := b.code.slice(min(from+1, to-1), to-1)
				b.text.WriteString(quoted.text)
				b.sources = append(b.sources, quoted.sources...)
			}
		case *syntax.DblQuoted:
			b.parts(part.Parts, quotedUnit)
		default:
			b.add(expansion, span{})
		}
	}
}

// literal adds text in which each match of unit is a character or an escape.
func (b *wordBuilder) literal(w word, unit *regexp.Regexp) {
	for len(w.text) > 0 {
		size := 1
		if w.text[0] == '\\' {
			size = len(unit.FindString(w.text))
		}
		text, source := w.text[:size], span{w.sources[0].from, w.sources[size-1].to}
		if slices.Contains(w.sources[:size], span{}) {
			source = span{}
		}
		switch {
		case size == 1:
		case unit == dollarUnit:
			escape := &syntax.SglQuoted{Dollar: true, Value: text}
			text, _ = expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{escape}}) // a literal cannot fail
		default:
			text = strings.TrimPrefix(text[1:], "\n")
		}
		b.add(text, source)
		w = w.from(size)
	}
}
