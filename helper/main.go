// Command git-remote-gitgrant is what git starts for a remote: as the helper for gitgrant:: URLs, and in place of
// git-remote-https and of ssh. For a governed owner it relays git's own protocol to the machine's gitgrant service.
// Any other remote it hands to the transport that git would have used. It holds no secret.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gitgrant/gitgrant/helper/lfsagent"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

func main() {
	// The programs that this one starts are the real ones, never its own links in git's exec path.
	err := os.Setenv("PATH", local.WithoutExecPath(os.Getenv("PATH")))
	switch args := os.Args[1:]; {
	case err != nil:
	case filepath.Base(os.Args[0]) == "ssh":
		err = asSSH("ssh", args)
	case len(args) == 1 && args[0] == "--version":
		fmt.Println("git-remote-gitgrant version", version.Build)
	case len(args) == 1 && args[0] == lfsagent.Flag:
		if lfsagent.Run(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
	case len(args) > 0 && args[0] == local.SSHFlag:
		err = asSSHCommand(args[1:])
	case len(args) == 2:
		err = asRemoteHelper(args[0], args[1])
	default:
		fmt.Fprintln(os.Stderr, "git starts this program by itself; run git under `gitgrant run`")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gitgrant:", safetext.Line(err.Error()))
		os.Exit(128)
	}
}

func asRemoteHelper(name, typed string) error {
	remote := route.Parse(typed)
	if !remote.IsHTTP() {
		return errors.New("the remote's URL is not a valid https URL; correct it with `git remote set-url`")
	}
	url, err := route.Governed(remote, "")
	if err != nil {
		return err
	}
	if url == "" {
		return handOver(exec.Command("git", "remote-"+remote.Scheme, name, typed))
	}
	s := session{url: url, gitDir: os.Getenv("GIT_DIR"), fromGit: bufio.NewReader(os.Stdin), toGit: os.Stdout}
	for {
		line, err := s.fromGit.ReadString('\n')
		command, argument, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case errors.Is(err, io.EOF), command == "":
			return nil
		case command == "capabilities":
			fmt.Print("connect\n\n")
		case command == "connect":
			return s.connect(argument)
		default:
			return fmt.Errorf("git asked for %q, which this helper does not offer", command)
		}
	}
}
