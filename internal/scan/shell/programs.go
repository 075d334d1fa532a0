package shell

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// wrapper is a program that runs the rest of its arguments.
type wrapper struct {
	valued   string // its options that take a value, with spaces between them
	operands int    // that stand before the command
	// judged keeps the wrapper as a command of its own too, because it changes what the command may do.
	judged bool
}

var wrappers = map[string]wrapper{
	"builtin": {}, "command": {}, "nohup": {}, "setsid": {}, "busybox": {},
	"exec":    {valued: "-a"},
	"env":     {valued: "-u --unset -C --chdir -P"},
	"nice":    {valued: "-n --adjustment"},
	"ionice":  {valued: "-c --class -n --classdata"},
	"stdbuf":  {valued: "-i -o -e --input --output --error"},
	"time":    {valued: "-f --format -o --output"},
	"timeout": {valued: "-s --signal -k --kill-after", operands: 1},
	"xargs":   {valued: "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"},
	"sudo":    {valued: "-u --user -g --group -C -D --chdir -h --host -p --prompt -R -T -U", judged: true},
	"doas":    {valued: "-u -C", judged: true},
}

var (
	shells     = []string{"sh", "bash", "dash", "zsh", "ksh", "ash"}
	errUnknown = errors.New("what it runs is only known once it runs; write the program and its subcommand out")
	plainName  = regexp.MustCompile(`^[\w.+-]+$`)
)

// command takes a command's words, and its standard input where the script holds that.
func (f *finder) command(words []word, input *word) error {
	if len(words) == 0 {
		return nil
	}
	defer func() { f.depth-- }()
	if f.depth++; f.depth > maxDepth {
		return errors.New("it is too deeply nested; put it in a file")
	}
	// In "$HOME/bin/tool", the name is known though the folder is not.
	slash := strings.LastIndexAny(words[0].text, `/\`)
	name, args := strings.TrimSuffix(words[0].text[slash+1:], ".exe"), words[1:]
	if !words[0].known && (slash < 0 || !plainName.MatchString(name)) {
		return errUnknown
	}
	// On macOS and Windows, GIT runs git.
	if lower := strings.ToLower(name); lower == "git" || slices.Contains(shells, lower) {
		name = lower
	}
	w, wraps := wrappers[name]
	switch subcommand, dashed := strings.CutPrefix(name, "git-"); {
	case wraps:
		return f.unwrap(name, w, args, input)
	case slices.Contains(shells, name):
		return f.shell(name, args, input)
	case name == "eval":
		return f.inner(join(args))
	case name == "trap" && len(args) > 1:
		return f.inner(args[0])
	case name == "git":
		return f.git(args)
	case dashed:
		return f.git(append([]word{{text: subcommand, known: true}}, args...))
	case name == "find":
		if at := slices.IndexFunc(args, func(w word) bool { return strings.HasPrefix(w.text, "-exec") || strings.HasPrefix(w.text, "-ok") }); at >= 0 {
			f.add(name, args)
			return f.find(args[at:])
		}
	}
	f.add(name, args)
	return nil
}

func (f *finder) add(name string, args []word) {
	f.commands = append(f.commands, strings.TrimSuffix(name+" "+join(args).text, " "))
	f.names = append(f.names, commandName(name, args))
	f.outlines = append(f.outlines, outline(name, args))
}

// inner takes a script that stands in an argument. A variable in it shows as itself, and is judged where it stands.
func (f *finder) inner(script word) error { return f.script(script.text) }

func (f *finder) unwrap(name string, w wrapper, args []word, input *word) error {
	if w.judged {
		f.add(name, args)
	}
	for len(args) > 0 && (strings.HasPrefix(args[0].text, "-") || strings.Contains(args[0].text, "=")) {
		option := args[0].text
		switch args = args[1:]; {
		case name == "command" && (option == "-v" || option == "-V"):
			return nil // it only looks the name up
		case name == "env" && (strings.HasPrefix(option, "-S") || strings.HasPrefix(option, "--split-string")):
			return f.script("env " + strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(option, "-S"), "--split-string"), "=") + " " + join(args).text)
		case slices.Contains(strings.Fields(w.valued), option) && len(args) > 0:
			args = args[1:]
		}
	}
	if len(args) <= w.operands {
		f.add(name, nil)
		return nil
	}
	if name == "xargs" {
		args = append(slices.Clone(args), word{text: "$@"}) // it adds arguments that nobody knows yet
	}
	return f.command(args[w.operands:], input)
}

func (f *finder) shell(name string, all []word, input *word) error {
	args, inline := all, false
	for len(args) > 0 && (strings.HasPrefix(args[0].text, "-") || strings.HasPrefix(args[0].text, "+")) {
		option := args[0].text
		short := !strings.HasPrefix(option, "--")
		inline = inline || short && strings.Contains(option, "c")
		switch args = args[1:]; {
		case option == "--version" || option == "--help":
			f.add(name, all)
			return nil
		case short && !inline && strings.Contains(option, "s"):
			args = nil
		case len(args) > 0 && (short && strings.ContainsAny(option, "oO") || option == "--rcfile" || option == "--init-file"):
			args = args[1:]
		}
	}
	switch {
	case inline && len(args) > 0:
		return f.inner(args[0])
	case len(args) > 0: // a script file, of which only the name is known
		f.add(name, all)
		return nil
	case input != nil:
		return f.inner(*input)
	}
	return errors.New("it gives a shell its commands through a pipe; run them directly")
}

func (f *finder) find(args []word) error {
	for start := 0; start < len(args); start++ {
		if option := args[start].text; strings.HasPrefix(option, "-exec") || strings.HasPrefix(option, "-ok") {
			rest := args[start+1:]
			if end := slices.IndexFunc(rest, func(w word) bool { return w.text == ";" || w.text == "+" }); end >= 0 {
				rest = rest[:end]
			}
			if err := f.command(rest, nil); err != nil {
				return err
			}
			start += len(rest)
		}
	}
	return nil
}

var gitValued = strings.Fields("-C -c --git-dir --work-tree --namespace --super-prefix --config-env --attr-source")

func (f *finder) git(args []word) error {
	all := args
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		option := args[0].text
		if args = args[1:]; slices.Contains(gitValued, option) && len(args) > 0 {
			option, args = args[0].text, args[1:]
		}
		if strings.HasPrefix(strings.TrimPrefix(strings.ToLower(option), "--config-env="), "alias.") {
			return errors.New("it defines a git alias; write the subcommand out")
		}
	}
	switch {
	case len(args) == 0:
		args = all
	case !args[0].known:
		return errUnknown
	}
	f.add("git", args)
	return nil
}
