package review

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Pulse is how often a waiting user hears from the gateway.
const Pulse = 5 * time.Second

// Wait returns when it is time to ask again. It writes a wait line at once and at every Pulse.
func (h *Hold) Wait(ctx context.Context, w io.Writer, stillOpen func(context.Context, string) (bool, error)) error {
	if h.Message != "" {
		fmt.Fprintf(w, "gitgrant: %s\n", safetext.Line(h.Message))
	}
	for next := time.Now(); ; {
		if !time.Now().Before(next) {
			next = next.Add(Pulse)
			left := max(time.Until(h.Expires), 0).Round(time.Second)
			line := fmt.Sprintf("waiting for approval of %s by %s, %s left (request %s)", h.Subject, h.Needs, left, h.Request)
			if _, err := fmt.Fprintf(w, "gitgrant: %s\n", safetext.Line(line)); err != nil {
				return err
			}
		}
		if open, err := stillOpen(ctx, h.Watch); err != nil || !open {
			return err
		}
	}
}
