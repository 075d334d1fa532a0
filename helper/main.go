// Command git-remote-gitgrant is the remote helper that git starts for gitgrant:: URLs.
// It holds no secret: it relays git's own protocol to the machine's gitgrant service.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/gitgrant/gitgrant/helper/lfsagent"
	"github.com/gitgrant/gitgrant/internal/local"
	"github.com/gitgrant/gitgrant/internal/safetext"
	"github.com/gitgrant/gitgrant/internal/version"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println("git-remote-gitgrant version", version.Build)
		return
	}
	if len(os.Args) == 2 && os.Args[1] == lfsagent.Flag {
		if lfsagent.Run(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "git starts this program by itself; run git under `gitgrant run`")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "gitgrant:", safetext.Line(err.Error()))
		os.Exit(128)
	}
}

func run(remote, url string) error {
	service, err := local.Greet(local.Hello{URL: url})
	if err != nil {
		return err
	}
	if !service.Welcome.Served {
		service.Close()
		return handOver(remote, url, service.Welcome.WhyNot)
	}
	defer service.Close()
	stdin := bufio.NewReader(os.Stdin)
	for {
		line, err := stdin.ReadString('\n')
		command, argument, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case errors.Is(err, io.EOF), command == "":
			return nil
		case command == "capabilities":
			fmt.Print("connect\n\n")
		case command == "connect":
			return relay(service, argument, stdin)
		default:
			return fmt.Errorf("git asked for %q, which this helper does not offer", command)
		}
	}
}

// handOver gives the whole dialogue to git's own transport, before any of it has been read.
func handOver(remote, url, why string) error {
	cmd := exec.Command("git", "remote-https", remote, url)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s, so git went there directly and failed; if the gateway should serve it, ask an admin", why)
	}
	return nil
}
