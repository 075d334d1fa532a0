// Command gitgrant-demo runs the whole product on loopback, against a stand-in GitHub.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
	"github.com/gitgrant/gitgrant/tests/stack"
)

func main() {
	var options stack.Options
	root := &cobra.Command{Use: "gitgrant-demo", Short: "Run gitgrant on this machine, against a stand-in GitHub"}
	upCmd := &cobra.Command{
		Use:   "up DIR",
		Short: "Start the stack, with all its state in DIR, and stay in the foreground",
		Args:  cli.Args(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Dir = args[0]
			return up(cmd, options)
		},
	}
	upCmd.Flags().DurationVar(&options.UpstreamRTT, "upstream-rtt", 0, "the round-trip time to the stand-in, such as 40ms")
	root.AddCommand(upCmd, &cobra.Command{Use: "tour", Short: "Play a short tour with real git, and clean up", Args: cli.Args(0), RunE: tour})
	cli.Main(root)
}

// start takes the other programs from beside this one.
func start(options stack.Options) (*stack.Stack, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	options.Bin = filepath.Dir(self)
	return stack.Start(options)
}

func up(cmd *cobra.Command, options stack.Options) error {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(options.Dir, "demo.lock"))
	defer lock.Close()
	if alone, err := lock.TryLock(); err != nil || !alone {
		return errors.Join(fmt.Errorf("a demo is already running in %s", options.Dir), err)
	}
	// Its presence says that all is ready.
	ready := filepath.Join(options.Dir, "agent.env")
	os.Remove(ready)
	defer os.Remove(ready)
	s, err := start(options)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := writeEnv(s.Path("direct.env"), s.Direct); err != nil {
		return err
	}
	if err := writeEnv(s.Path("admin.env"), s.Admin); err != nil {
		return err
	}
	link, err := s.Admin.Run(s.Dir, "gitgrantctl", "link", "--ttl", "24h")
	if err != nil {
		return err
	}
	if err := writeEnv(ready, s.Agent); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), `The gateway is at %s, and the stand-in GitHub at %s. In other terminals:

  . %[3]s/agent.env     then: git clone $DEMO_GIT/acme/pay-api.git
  . %[3]s/admin.env     then: gitgrantctl approvals list
  . %[3]s/direct.env    for git without the gateway

Sign in to the console as the approver (the link works once, and your browser does not know the demo's certificate):

  %[4]s

To change the policy, edit the Caddyfile in %[3]s and run "caddy reload" there. Ctrl-C stops the demo.
`, s.Gateway.URL, s.GitURL, s.Dir, link)
	<-cmd.Context().Done()
	return nil
}

// writeEnv leaves out what belongs to the shell that reads the file.
func writeEnv(path string, env stack.Env) error {
	var variables []machine.Variable
	seen := map[string]bool{"HOME": true, "GORACE": true}
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], variables = true, append(variables, machine.Variable{Name: name, Value: env.Get(name)})
		}
	}
	script, err := machine.Script("sh", variables)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(script), 0o600)
}
