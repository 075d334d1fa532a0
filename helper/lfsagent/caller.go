package lfsagent

import (
	"os"
	"path/filepath"
	"strings"
)

// caller is the Git LFS that started this agent. The protocol does not say what it is doing, so its arguments must.
type caller struct {
	pid     int
	command string // empty where the system does not tell
	args    []string
}

// findCaller looks past the shell, or on Windows the shells, that Git LFS starts an agent with.
func findCaller() caller {
	const maxDepth = 5
	pid := os.Getppid()
	for range maxDepth {
		argv, parent, err := describeProcess(pid)
		if err != nil || len(argv) == 0 {
			break
		}
		if strings.HasPrefix(strings.ToLower(filepath.Base(argv[0])), "git-lfs") {
			return parseCaller(pid, argv[1:])
		}
		pid = parent
	}
	return caller{}
}

// parseCaller takes the first word that is no option for the command, since options may stand before it.
func parseCaller(pid int, words []string) caller {
	c := caller{pid: pid}
	for _, word := range words {
		if c.command == "" && !strings.HasPrefix(word, "-") {
			c.command = word
		} else {
			c.args = append(c.args, word)
		}
	}
	return c
}

// hasOption also finds the letter, if one is given, among others.
func (c caller) hasOption(name, letter string) bool {
	for _, arg := range c.args {
		if arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=") {
			return true
		}
		isLetters := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		if isLetters && letter != "" && strings.Contains(arg, letter) {
			return true
		}
	}
	return false
}
