package upstream

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// maxPause is the longest wait for a rate limit that a command sits out rather than reports.
	maxPause = 5 * time.Second
	// maxLimited is how many rate-limited answers one call takes before it gives up.
	maxLimited = 3
)

// Call is a request with a token, to git or to the API. It is sent again after an answer that only means "not yet":
// a short rate limit, a token that is too new to be honoured, or once for a token that has ended early.
type Call struct {
	Token func(context.Context) (Token, error)
	Send  func(Token) (*http.Response, error)
	Limit *RateLimit
	// LagStatus is the status, beside 401, with which this service refuses a token that it does not know yet.
	LagStatus int
	// Renew is told of the first token that is refused for good, and reports whether another may do better.
	Renew func(Token, *http.Response) bool
}

// Do returns the first answer that is final, and the token that got it.
func (c Call) Do(ctx context.Context) (*http.Response, Token, error) {
	limited, renewed := 0, false
	for {
		if err := c.Limit.wait(ctx, limited == maxLimited); err != nil {
			return nil, Token{}, err
		}
		token, err := c.Token(ctx)
		if err != nil {
			return nil, Token{}, err
		}
		resp, err := c.Send(token)
		if err != nil {
			return nil, Token{}, err
		}
		unauthorized := resp.StatusCode == http.StatusUnauthorized
		isLimit := c.Limit.observe(resp)
		var pause time.Duration
		switch {
		case isLimit:
			limited++
		case token.lagging() && (unauthorized || resp.StatusCode == c.LagStatus):
			pause = token.lagPause()
		case unauthorized && !renewed:
			renewed = true
			if !c.Renew(token, resp) {
				return resp, token, nil
			}
		default:
			return resp, token, nil
		}
		resp.Body.Close()
		if err := Sleep(ctx, pause); err != nil {
			return nil, Token{}, err
		}
	}
}

// RateLimit keeps the calls that share it away from an upstream for as long as that has asked.
type RateLimit struct {
	Who string // names the upstream to the agent
	// InBody, where set, recognises a 403 that is a rate limit by its body alone.
	InBody func(*http.Response) bool

	mu      sync.Mutex
	until   time.Time
	backoff time.Duration
}

func (l *RateLimit) wait(ctx context.Context, giveUp bool) error {
	l.mu.Lock()
	pause := time.Until(l.until)
	l.mu.Unlock()
	switch {
	case pause > maxPause || giveUp:
		pause = max(pause, time.Second).Round(time.Second)
		return Failure("%s is limiting the gateway's request rate; try again in %s", l.Who, pause)
	case pause > 0:
		return Sleep(ctx, pause)
	}
	return nil
}

// observe reports whether the answer is a rate limit. One that names no time doubles the wait.
func (l *RateLimit) observe(resp *http.Response) bool {
	pause, limited := retryAfter(resp)
	if !limited && resp.StatusCode == http.StatusForbidden && l.InBody != nil {
		limited = l.InBody(resp)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !limited {
		l.backoff = 0
		return false
	}
	if pause == time.Minute {
		l.backoff = min(max(2*l.backoff, pause), 15*time.Minute)
		pause = l.backoff
	}
	l.until = time.Now().Add(pause)
	return true
}

// retryAfter reads the wait that a rate-limited answer asks for.
func retryAfter(resp *http.Response) (pause time.Duration, limited bool) {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64)
	if err == nil && resp.Header.Get("X-Ratelimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), time.Second), true
	}
	return time.Minute, resp.StatusCode == http.StatusTooManyRequests
}
