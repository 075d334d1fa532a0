package caddymodules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/gitgrant/gitgrant/grantissuer/notify"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

// Notify is a URL that is told when a request opens and ends.
type Notify struct {
	// Type is "slack" or "webhook".
	Type notify.Kind `json:"type"`
	// URL is often a secret, and then goes through {env.NAME}.
	URL string `json:"url"`
	// Secret signs a webhook: "whsec_" and a key in base64, or else the key itself.
	Secret string `json:"secret,omitempty"`
	CAFile string `json:"ca_file,omitempty"`
}

func (a *App) parseNotify(d *caddyfile.Dispenser) error {
	n, args := new(Notify), d.RemainingArgs()
	if len(args) != 2 {
		return d.Err("write `notify slack URL`, or `notify webhook URL { secret … }`")
	}
	n.Type, n.URL, a.Notify = notify.Kind(strings.ToLower(args[0])), args[1], append(a.Notify, n)
	opening := d.Token()
	if err := parseBlock(d, options{"secret": text(&n.Secret), "ca_file": text(&n.CAFile)}); err != nil {
		return err
	}
	if err := n.check(); err != nil {
		return errorAt(opening, err)
	}
	return nil
}

func (n *Notify) check() error {
	switch {
	case n.Type != notify.Slack && n.Type != notify.Webhook:
		return fmt.Errorf("notify takes slack or webhook, not %q", n.Type)
	case (n.Type == notify.Webhook) != (n.Secret != ""):
		return errors.New("a webhook needs `secret {env.NAME}`, and slack takes none")
	}
	return nil
}

func (n *Notify) target() (t notify.Target, err error) {
	t.Kind = n.Type
	if err := n.check(); err != nil {
		return t, err
	}
	t.URL, err = resolve("URL", n.URL)
	if err != nil {
		return t, err
	}
	base, _, _ := strings.Cut(t.URL, "?")
	if _, err := baseurl.Parse(base); err != nil {
		return t, errors.New("the URL is not https, or http on loopback") // it may be secret, so it is not shown
	}
	if t.HTTP, _, err = httpClient(n.CAFile); err != nil || n.Secret == "" {
		return t, err
	}
	secret, err := resolve("secret", n.Secret)
	switch {
	case err != nil:
	case len(secret) < 24:
		err = errors.New("the secret is shorter than 24 characters: make one with `echo whsec_$(openssl rand -base64 24)`")
	case strings.HasPrefix(secret, "whsec_"):
		t.Signer, err = standardwebhooks.NewWebhook(secret)
	default:
		t.Signer, err = standardwebhooks.NewWebhookRaw([]byte(secret))
	}
	return t, err
}

func (a *App) provisionNotify() error {
	for _, n := range a.Notify {
		target, err := n.target()
		if err != nil {
			return fmt.Errorf("notify %s: %w", n.Type, err)
		}
		a.issuing.Notify = append(a.issuing.Notify, target)
	}
	return nil
}
