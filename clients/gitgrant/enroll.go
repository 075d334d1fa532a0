package main

import (
	"bufio"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/baseurl"
	"github.com/gitgrant/gitgrant/internal/safetext"
)

type enrollFlags struct {
	name, caFile string
	replace      bool
}

func enrollCommand() *cobra.Command {
	var f enrollFlags
	cmd := &cobra.Command{
		Use:   "enroll URL",
		Short: "Make this machine's key and register it with a gateway",
		Long:  "Make this machine's key and register it with a gateway.\n\nThe token from `gitgrantctl enroll USER` is read from standard input.",
		Args:  cli.Args(1),
		RunE:  inHome(f.run),
	}
	cmd.Flags().StringVar(&f.name, "name", "", "what admins and approvers see this machine as (default: its host name)")
	cmd.Flags().StringVar(&f.caFile, "ca-file", "", "trust only these certificates for the gateway")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "replace the enrolment that this machine has")
	return cmd
}

func (f *enrollFlags) run(cmd *cobra.Command, home string, args []string) error {
	gateway, err := baseurl.ParseOrigin(args[0])
	if err != nil {
		return err
	}
	if _, err := machine.Load(home); !f.replace && !errors.Is(err, machine.ErrNotEnrolled) {
		return cmp.Or(err, errors.New("this machine is already enrolled; add --replace to enrol it anew"))
	}
	// All that can fail here comes first, since the token works only once.
	ca, err := apiclient.ReadCA(f.caFile)
	if err := errors.Join(err, os.MkdirAll(home, 0o700)); err != nil {
		return err
	}
	enrolment := &machine.Enrolment{Gateway: gateway, CA: string(ca), Seed: make([]byte, ed25519.SeedSize)}
	rand.Read(enrolment.Seed)
	client, err := enrolment.Client()
	if err != nil {
		return err
	}
	token, err := readToken(cmd)
	if err != nil {
		return err
	}
	hostname, _ := os.Hostname() // a name is only a courtesy
	registered, err := client.Enroll(cmd.Context(), token, cmp.Or(f.name, hostname))
	if err != nil {
		return err
	}
	enrolment.User, enrolment.Machine = registered.User, registered.ID
	if err := enrolment.Save(home); err != nil {
		return err
	}
	next := "Start"
	if f.replace {
		next = "Restart"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Enrolled as %s, machine %s.\n%s `gitgrant service`, then start agents with `gitgrant run -- COMMAND`.\n",
		safetext.Line(registered.User), safetext.Line(registered.ID), next)
	session, err := client.Renew(cmd.Context())
	if err != nil {
		return err
	}
	return machine.WriteHostFile(home, session.Hosts)
}

func readToken(cmd *cobra.Command) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), "Enrolment token: ")
	}
	found := make(chan string, 1)
	go func() {
		defer close(found)
		for lines := bufio.NewScanner(io.LimitReader(cmd.InOrStdin(), 4<<10)); lines.Scan(); {
			if token := apiclient.CleanToken(lines.Text()); token != "" {
				found <- token
				return
			}
		}
	}()
	select {
	case token, ok := <-found:
		if ok {
			return token, nil
		}
	case <-cmd.Context().Done():
	}
	return "", errors.New("no token was given; ask an admin to run `gitgrantctl enroll USER`, and paste or pipe in what it prints")
}
