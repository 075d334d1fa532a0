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
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/gitgrant/gitgrant/internal/atomicfile"
	"github.com/gitgrant/gitgrant/internal/baseurl"
	"github.com/gitgrant/gitgrant/internal/safetext"
)

// Options are the person's choices.
type Options struct {
	URL, GitHub, CAFile, Listen  string
	Org, User                    string
	Approvers                    []string
	Dir                          string
	Tools, Workflows, Properties bool
}

//go:embed Caddyfile.tmpl
var caddyfileText string

var (
	caddyfile = template.Must(template.New("").Parse(caddyfileText))
	nameShape = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._@+-]{0,99}$`)
)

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
	if !nameShape.MatchString(app.ClientID) || !nameShape.MatchString(app.Owner.Login) {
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
	_, err = fmt.Fprintf(out, `Wrote %[1]s and %[2]s. Next:

  1. Install the App on the repositories that agents may use: %[3]s
  2. Start the gateway:    caddy run --config %[1]q
  3. Sign in:              gitgrantctl --url %[4]s --token-file %[5]q link %[6]s
  4. On each agent's machine: gitgrant enroll --sso %[4]s
`, o.Path("Caddyfile"), o.Path("app.pem"), safetext.Line(app.installURL()), o.URL, o.Path("data", "issuer", "admin.token"), o.User)
	return err
}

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
	if account, err := user.Current(); err == nil && o.User == "" {
		o.User = account.Username[strings.LastIndex(account.Username, `\`)+1:]
	}
	people := append([]string{o.User}, o.Approvers...)
	for n, name := range people {
		if !nameShape.MatchString(name) || slices.ContainsFunc(people[:n], func(other string) bool { return strings.EqualFold(other, name) }) {
			return fmt.Errorf("%q is given twice, or is not a user's name of letters, digits and . _ @ + -", name)
		}
	}
	if o.Org != "" && !nameShape.MatchString(o.Org) || o.Org == "" && o.Properties {
		return errors.New("--org takes the organisation's name, as in its URL, and --properties needs one")
	}
	for _, path := range []*string{&o.Dir, &o.CAFile} {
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
	if len(o.Path("data", "admin.sock")) >= 104 {
		return errors.New("the folder's path is too long for Caddy's admin socket; choose a shorter one with --dir")
	}
	return os.MkdirAll(o.Path("data"), 0o700)
}
