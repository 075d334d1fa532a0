package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// asSSHCommand is git's configured ssh command. Git first asks it, with -G, whether it takes OpenSSH's options.
func asSSHCommand(args []string) error {
	if len(args) > 1 && args[0] == "-G" && isForge(args[len(args)-1]) {
		return nil
	}
	return asSSH(ownSSH(), args)
}

// asSSH stands in for an ssh command, and so sees each SSH remote after every rewrite.
// Git and Git LFS end the arguments with the host and the command to run there.
func asSSH(ssh string, args []string) error {
	if len(args) < 2 {
		return handOver(route.Shell(ssh, args...))
	}
	host, words := args[len(args)-2], strings.Fields(args[len(args)-1])
	// Options such as -F bear on which host an alias stands for.
	withOptions := ssh
	for _, option := range args[:len(args)-2] {
		if option != "--" {
			withOptions += " " + safetext.ShellWord(option)
		}
	}
	for n, word := range words {
		if n == 0 {
			continue
		}
		url, err := route.Governed(route.OverSSH(host, strings.Trim(word, `'"`)), withOptions)
		if err != nil {
			return err
		}
		if url != "" {
			return serveAsSSH(url, words[0])
		}
		if strings.Contains(word, "/") {
			break
		}
	}
	return handOver(route.Shell(ssh, args...))
}

func isForge(host string) bool {
	home, err := local.FindHome()
	if err != nil {
		return false
	}
	table, _ := route.Load(home) // the connection itself reports a failure
	return table.Has(route.OverSSH(host, ""))
}

// ownSSH returns the command that git would run without the wiring.
func ownSSH() string {
	if command := os.Getenv(local.EnvOwnSSH); command != "" {
		return command
	}
	cmd := exec.Command("git", "config", "core.sshCommand")
	cmd.Env = local.Unwired(os.Environ())
	out, _ := cmd.Output() // it fails where there is none
	if command := strings.TrimSpace(string(out)); command != "" && command != local.SSHCommand {
		return command
	}
	if program := os.Getenv("GIT_SSH"); program != "" {
		return safetext.ShellWord(program)
	}
	return "ssh"
}

func serveAsSSH(url, program string) error {
	if !slices.Contains([]string{"git-upload-pack", "git-receive-pack", "git-upload-archive"}, program) {
		return fmt.Errorf("%q is not carried through the gateway; use git fetch or git push", program)
	}
	s := session{url: url, fromGit: bufio.NewReader(os.Stdin), toGit: &afterFirstByte{w: os.Stdout}}
	if program == "git-receive-pack" { // git hides GIT_DIR from ssh
		// After a failure the LFS agent reports a missing outbox.
		out, _ := exec.Command("git", "rev-parse", "--absolute-git-dir").Output()
		s.gitDir = strings.TrimSuffix(string(out), "\n")
	}
	return s.connect(program)
}

// afterFirstByte drops the blank line by which a remote helper, but not ssh, says that it is connected.
type afterFirstByte struct {
	w       io.Writer
	dropped bool
}

func (a *afterFirstByte) Write(p []byte) (int, error) {
	if a.dropped || len(p) == 0 {
		return a.w.Write(p)
	}
	a.dropped = true
	n, err := a.w.Write(p[1:])
	return n + 1, err
}
