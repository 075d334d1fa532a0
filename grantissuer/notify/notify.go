// Package notify tells chat rooms and other programs that a request has opened
// or ended, or that a merge differs from its decision. It sends no diff.
package notify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Timeout bounds one attempt.
const Timeout = 10 * time.Second

// ErrRefused means that the target will never take the message.
var ErrRefused = errors.New("the target refused the message")

// Kind is the format that a target takes.
type Kind string

// The kinds.
const (
	Slack   Kind = "slack"
	Webhook Kind = "webhook" // signed as Standard Webhooks describes
)

// Target is one URL.
type Target struct {
	Kind   Kind
	URL    string // often a secret itself
	Signer *standardwebhooks.Webhook
	HTTP   *http.Client
}

// Key names the target in the store.
func (t Target) Key() string { return fmt.Sprintf("%s %.12x", t.Kind, sha256.Sum256([]byte(t.URL))) }

// String names the target in logs.
func (t Target) String() string {
	host, _, _ := strings.Cut(baseurl.Host(t.URL), "/")
	host, _, _ = strings.Cut(host, "?")
	return string(t.Kind) + " at " + host
}

// Message is word of a request.
type Message struct {
	ID      string    // the same in each attempt
	Time    time.Time // of this attempt
	Request api.Request
	Link    string
}

// Send makes one attempt.
func (t Target) Send(ctx context.Context, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	body, err := m.webhook()
	if t.Kind == Slack {
		body, err = m.slack()
	}
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.URL, bytes.NewReader(body))
	if err != nil {
		return ErrRefused
	}
	req.Header.Set("Content-Type", "application/json")
	if t.Signer != nil {
		signature, err := t.Signer.Sign(m.ID, m.Time, body)
		if err != nil {
			return err
		}
		req.Header.Set(standardwebhooks.HeaderWebhookID, m.ID)
		req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(m.Time.Unix(), 10))
		req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	resp, err := t.HTTP.Do(req)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	resp.Body.Close()
	switch status := resp.StatusCode; {
	case status/100 == 2:
		return nil
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return errors.New(resp.Status)
	}
	return fmt.Errorf("%w: %s", ErrRefused, resp.Status)
}

// slack puts what others wrote in code spans, where it can be neither a link nor a mention.
func (m Message) slack() ([]byte, error) {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")
	code := func(text string) string { return "`" + escape.Replace(safetext.Line(safetext.Cut(text, 300))) + "`" }
	r := m.Request
	what := code(r.Asks())
	if r.Repo != "" {
		what += " in " + code(string(r.Repo))
	}
	text := fmt.Sprintf("The agent of %s asks for %s. It needs %s.", code(r.User), what, code(r.Needs.String()))
	label := "Request " + r.ID
	if r.Differs != "" {
		text = fmt.Sprintf("The agent of %s has merged: %s. Check it, since %s.", code(r.User), what, code(r.Differs))
		label = "Details"
	} else if r.State != api.Open {
		text = fmt.Sprintf("The request of %s for %s is %s", code(r.User), what, r.State)
		if r.State == api.Approved || r.State == api.Denied {
			text += " by " + code(r.Votes[len(r.Votes)-1].User)
		}
		text += "."
	}
	return json.Marshal(struct {
		Text   string `json:"text"`
		Unfurl bool   `json:"unfurl_links"`
	}{Text: fmt.Sprintf("%s <%s|%s>", text, m.Link, label)})
}
