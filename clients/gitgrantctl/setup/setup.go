// Package setup is the first run: it creates a GitHub App by the manifest flow, and writes a Caddyfile for it.
package setup

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Options are the person's choices.
type Options struct {
	URL, GitHub, CAFile, Listen string
	Org, User                   string
	Approvers                   []string
	Dir, DataDir                string
	// Account, where set, is given the files. System stands for the account and folders of the gateway's package.
	Account                      string
	System                       bool
	Tools, Workflows, Properties bool

	account *account
}

//go:embed Caddyfile.tmpl
var caddyfileText string

var caddyfile = template.Must(template.New("").Parse(caddyfileText))

// Run checks all that it can first, since GitHub hands the key out only once.
func Run(ctx context.Context, o Options, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	app, err := o.createApp(ctx, out)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(o.Path("app.pem"), []byte(app.PEM), 0o600); err != nil {
		return fmt.Errorf("the App %s exists, but its key could not be stored (%w); make a new key in its settings", app.URL, err)
	}
	if err := o.handOver(o.Path("app.pem")); err != nil {
		return err
	}
	if !api.ValidName(app.ClientID) || !api.ValidName(app.Owner.Login) {
		return errors.New("GitHub's answer names no valid client id and owner; write the Caddyfile from Caddyfile.example")
	}
	var text bytes.Buffer
	if err := caddyfile.Execute(&text, struct {
		Options
		App      createdApp
		Loopback bool
	}{o, app, strings.HasPrefix(o.URL, "http:")}); err != nil {
		return err
	}
	if err := atomicfile.Write(o.Path("Caddyfile"), text.Bytes(), 0o644); err != nil {
		return err
	}
	return o.sayNextSteps(out, app)
}

func (o Options) sayNextSteps(out io.Writer, app createdApp) error {
	start, sudo, warning := fmt.Sprintf("caddy run --config %q", o.Path("Caddyfile")), "", sameAccountWarning
	if o.Account != "" {
		start, sudo, warning = "sudo -u "+o.Account+" "+start, "sudo ", ""
	}
	if o.System {
		start = "sudo systemctl enable --now " + systemAccount
	}
	token := filepath.Join(o.DataDir, "issuer", "admin.token")
	_, err := fmt.Fprintf(out, `Wrote %[1]s and %[2]s. Next:

  1. Install the App on the repositories that agents may use: %[3]s
  2. Start the gateway:    %[4]s
  3. Sign in:              %[5]sgitgrantctl --url %[6]s --token-file %[7]q link %[8]s
  4. On each agent's machine: gitgrant enroll --sso %[6]s
%[9]s`, o.Path("Caddyfile"), o.Path("app.pem"), safetext.Line(app.installURL()),
		start, sudo, o.URL, token, o.User, warning)
	return err
}

const sameAccountWarning = `
Run no agent under this account: it could read the App's key and approve its own pushes.
`

// Path returns a path in the folder.
func (o Options) Path(parts ...string) string {
	return filepath.Join(append([]string{o.Dir}, parts...)...)
}

func (o *Options) check() (err error) {
	if o.URL == "" {
		return errors.New("say where clients will reach the gateway, as in --url https://git.example.com")
	}
	if o.URL, err = baseurl.ParseOrigin(o.URL); err != nil {
		return err
	}
	if o.GitHub, err = baseurl.ParseOrigin(o.GitHub); err != nil {
		return err
	}
	if err := o.chooseAccount(); err != nil {
		return err
	}
	if account, err := user.Current(); err == nil && o.User == "" {
		o.User = account.Username[strings.LastIndex(account.Username, `\`)+1:]
	}
	people := append([]string{o.User}, o.Approvers...)
	for n, name := range people {
		repeated := slices.ContainsFunc(people[:n], func(other string) bool { return strings.EqualFold(other, name) })
		if repeated || !api.ValidName(name) {
			return fmt.Errorf("%q is given twice, or is not a user's name of letters, digits and . _ @ + -", name)
		}
	}
	if o.Org != "" && !api.ValidName(o.Org) || o.Org == "" && o.Properties {
		return errors.New("--org takes the organisation's name, as in its URL, and --properties needs one")
	}
	for _, path := range []*string{&o.Dir, &o.DataDir, &o.CAFile} {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil || strings.ContainsAny(*path, "\"{}|\n") {
			return cmp.Or(err, fmt.Errorf("a Caddyfile cannot name %q; choose a path without quotes, braces and bars", *path))
		}
	}
	for _, name := range []string{"Caddyfile", "app.pem"} {
		if _, err := os.Lstat(o.Path(name)); err == nil {
			return fmt.Errorf("%s exists and is left as it is; choose another folder with --dir", o.Path(name))
		}
	}
	if len(filepath.Join(o.DataDir, "admin.sock")) >= 104 {
		return errors.New("the folder's path is too long for Caddy's admin socket; choose a shorter --data-dir")
	}
	return o.makeFolders()
}

// chooseAccount fills in the folders, and finds the account that will run the gateway.
func (o *Options) chooseAccount() (err error) {
	if o.System {
		if o.Account+o.Dir+o.DataDir != "" {
			return errors.New("--system chooses the account and folders; leave out --account, --dir and --data-dir")
		}
		o.Account, o.Dir, o.DataDir = systemAccount, systemDir, systemDataDir
	}
	o.Dir = cmp.Or(o.Dir, ".")
	o.DataDir = cmp.Or(o.DataDir, o.Path("data"))
	if o.Account == "" {
		return nil
	}
	o.User = cmp.Or(o.User, os.Getenv("SUDO_USER"))
	o.account, err = lookUpAccount(o.Account)
	return err
}
