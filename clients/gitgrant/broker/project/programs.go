package project

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gitgrant/gitgrant/internal/scan/passwords"
)

// No reading can tell what make, npm or python would run. So a hook needs no opt-in only if it is plain shell of these.
var (
	plainPrograms = strings.Fields(": [ test true false exit return set shift read echo printf cat grep egrep head tail wc cut tr uniq tee " +
		"touch mkdir rm mv cp date basename dirname pwd hostname whoami id uname sleep expr git-lfs")
	plainGit = strings.Fields("branch cat-file config diff diff-index hash-object interpret-trailers lfs log ls-files rev-list rev-parse stripspace symbolic-ref var")
	// hooksRun are those that the broker's commands start.
	hooksRun = strings.Fields("pre-commit prepare-commit-msg commit-msg post-commit post-checkout pre-push reference-transaction post-index-change")

	shellScript    = regexp.MustCompile(`^#! ?(/usr)?/bin/(env )?(ba|da)?sh\b`)
	contentProgram = regexp.MustCompile(`^(filter\..*\.(clean|smudge|process)|trailer\..*\.(cmd|command)|hook\..*\.command)$`)
	hostProgram    = regexp.MustCompile(`^(gpg\.(.*\.)?(program|defaultkeycommand)|core\.(sshcommand|askpass|gitproxy)|credential\.(.*\.)?helper|remote\..*\.(uploadpack|receivepack)|lfs\.(customtransfer\..*\.path|extension\..*))$`)
)

// checkPrograms refuses what may run a file of the project's, unless the person has opted in.
func (r *reading) checkPrograms() error {
	var suspects []string
	for _, name := range hooksRun {
		if script, ok := r.hooks[name]; ok && (r.inWorkTree(filepath.Join(r.hooksDir, name)) || !shellScript.Match(script) || !isPlain(string(script))) {
			suspects = append(suspects, "hook "+name)
		}
	}
	for _, s := range r.config {
		if contentProgram.MatchString(s.key) && !isPlain(s.value) || hostProgram.MatchString(s.key) && r.namesProjectFile(s.value) {
			suspects = append(suspects, "config "+passwords.ReplaceLogins(s.key, ""))
		}
	}
	if suspects == nil || r.ProjectHooks {
		return nil
	}
	return fmt.Errorf("%s may run files from the project, which the sandbox can write; to let that run on the host, its person starts the broker with --allow-project-hooks", strings.Join(suspects, ", "))
}

func (r *reading) inWorkTree(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	return r.Holds(resolved) && !(&Project{Dir: r.CommonDir, CommonDir: r.CommonDir}).Holds(resolved)
}

// namesProjectFile reports a command with a relative path, or with one into the project.
func (r *reading) namesProjectFile(command string) bool {
	return slices.ContainsFunc(strings.Fields(strings.NewReplacer(`"`, " ", `'`, " ", "!", " ").Replace(command)), func(word string) bool {
		if filepath.IsAbs(word) {
			return r.Holds(word)
		}
		return strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") || exists(filepath.Join(r.Dir, word)) && strings.ContainsAny(word, "./")
	})
}

func isPlain(script string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return false
	}
	plain, defined := true, slices.Clone(plainPrograms)
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil {
				defined = append(defined, node.Name.Value)
			}
		case *syntax.Assign:
			plain = plain && (node.Name == nil || node.Name.Value != "PATH")
		case *syntax.CallExpr:
			words := []string{}
			for _, arg := range node.Args {
				words = append(words, cmp.Or(arg.Lit(), "?"))
			}
			if len(words) > 0 && words[0] == "exec" {
				words = words[1:]
			}
			plain = plain && (len(words) == 0 || slices.Contains(defined, words[0]) || len(words) > 1 &&
				(words[0] == "git" && slices.Contains(plainGit, words[1]) || words[0] == "command" && words[1] == "-v"))
		}
		return plain
	})
	return plain
}
