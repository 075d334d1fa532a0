package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/clients/gitgrant/service"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

type enrolFlags struct {
	machine.Request
	caFile                 string
	sso, actions, noSocket bool
}

func enrolCommand() *cobra.Command {
	var f enrolFlags
	cmd := &cobra.Command{
		Use:   "enroll URL",
		Short: "Make this machine's key and register it with a gateway",
		Long: "Make this machine's key and register it with a gateway.\n\n" +
			"Standard input gives the token: one from `gitgrantctl enroll USER`, or a workload's OIDC token.",
		Args: cli.Args(1),
		RunE: inHome(f.run),
	}
	cmd.Flags().StringVar(&f.Name, "name", "", "what admins and approvers see this machine as (default: its host name)")
	cmd.Flags().StringVar(&f.caFile, "ca-file", "", "trust only these certificates for the gateway")
	cmd.Flags().BoolVar(&f.Replace, "replace", false, "replace the enrolment that this account has, and end its key")
	cmd.Flags().BoolVar(&f.sso, "sso", false, "take no token: confirm a code in the gateway's console, signed in as yourself")
	cmd.Flags().BoolVar(&f.actions, "github-actions", false, "take the job's OIDC token from GitHub Actions")
	cmd.Flags().BoolVar(&f.noSocket, "no-socket", false, "work without a service, for containers, CI and sandboxes; agents can then read the key")
	cmd.MarkFlagsMutuallyExclusive("sso", "github-actions")
	return cmd
}

func (f *enrolFlags) run(cmd *cobra.Command, home local.Home, args []string) (err error) {
	if f.Gateway, err = baseurl.ParseOrigin(args[0]); err != nil {
		return err
	}
	if home.Shared() && f.noSocket {
		if home, err = local.OwnHome(); err != nil || os.Getenv(local.EnvHome) != "" {
			return cmp.Or(err, errors.New("--no-socket keeps the key in a folder of your own; unset "+local.EnvHome))
		}
	}
	if _, err := machine.Load(string(home)); err == nil && !f.Replace {
		return machine.ErrEnrolled
	}
	ca, err := apiclient.ReadCA(f.caFile)
	if err != nil {
		return err
	}
	hostname, _ := os.Hostname() // a name is only a courtesy
	f.CA, f.Name = string(ca), cmp.Or(f.Name, hostname)
	f.KeyHidden = home.Shared()
	registered, err := f.withToken(cmd, func(token string) (machine.Enrolled, error) {
		if f.Token = token; home.Shared() {
			return service.Enrol.Do(cmd.Context(), "", f.Request)
		}
		return machine.Enrol(cmd.Context(), string(home), f.Request)
	})
	if err == nil && !home.Shared() {
		err = f.markMode(home)
		if err == nil {
			err = machine.WriteHostFile(home)
		}
	}
	if err != nil {
		return err
	}
	next := "run `gitgrant install claude-code`, `codex` or `gemini`, or start any agent with `gitgrant run -- COMMAND`"
	if !home.Shared() && !f.noSocket && !serviceJob(home).Running() {
		next = "run `gitgrant service start`. Then " + next
	}
	if err := cli.Say(cmd, "%s", describeEnrolment(registered, f.Gateway)); err != nil {
		return err
	}
	if registered.NotRetired != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", safetext.Line(registered.NotRetired))
	}
	return cli.Say(cmd, "Next, %s.", next)
}

func describeEnrolment(e machine.Enrolled, gateway string) string {
	text := fmt.Sprintf("Enrolled as %s, machine %s.", e.User, e.ID)
	if e.Retired != "" {
		text += fmt.Sprintf(" The key of machine %s has ended.", e.Retired)
	}
	if !e.Expires.IsZero() && e.Workload == "" {
		text += fmt.Sprintf(" The new key lasts until %s; %s.", cli.Time(e.Expires), api.HowToRenew(gateway, e.ID))
	}
	return text
}

func (f *enrolFlags) markMode(home local.Home) error {
	if f.noSocket {
		return os.WriteFile(home.Path(local.NoSocketName), nil, 0o644)
	}
	return os.RemoveAll(home.Path(local.NoSocketName))
}

// exchange registers a new key with a token.
type exchange = func(token string) (machine.Enrolled, error)

func (f *enrolFlags) withToken(cmd *cobra.Command, enrol exchange) (machine.Enrolled, error) {
	source := readToken
	switch {
	case f.sso, !f.actions && term.IsTerminal(int(os.Stdin.Fd())) && f.gatewayHasSSO(cmd.Context()):
		return apiclient.Confirmed(cmd.Context(), cmd.ErrOrStderr(), f.Gateway, api.ForEnrolment, enrol)
	case f.actions:
		source = f.actionsToken
	}
	token, err := source(cmd)
	if err != nil {
		return machine.Enrolled{}, err
	}
	return enrol(token)
}

func (f *enrolFlags) gatewayHasSSO(ctx context.Context) bool {
	client, err := apiclient.WithToken(f.Gateway, "", []byte(f.CA))
	if err != nil {
		return false
	}
	options, _ := api.SignInOptions.Call(ctx, client, jsonhttp.None{}) // the enrolment itself reports a failure
	return options.SSO
}

// actionsToken asks the runner for a token whose audience is the gateway.
func (f *enrolFlags) actionsToken(cmd *cobra.Command) (string, error) {
	address, secret := os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"), os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
	req, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, address+"&audience="+url.QueryEscape(f.Gateway), nil)
	if address == "" || secret == "" || err != nil {
		return "", errors.New("the job has no OIDC token; give it `permissions: id-token: write`")
	}
	req.Header.Set("Authorization", "Bearer "+secret)
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return "", fmt.Errorf("cannot get the job's OIDC token: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	var answer struct{ Value string }
	if json.NewDecoder(resp.Body).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("the runner answered %s in place of the job's OIDC token", resp.Status)
	}
	return answer.Value, nil
}

func readToken(cmd *cobra.Command) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), "Enrolment token: ")
	}
	found := make(chan string, 1)
	go func() {
		defer close(found)
		for lines := bufio.NewScanner(io.LimitReader(cmd.InOrStdin(), 32<<10)); lines.Scan(); {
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
