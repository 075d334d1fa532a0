package review

import (
	"context"
	"time"
)

// Unchanged is the result of an update whose outcome was never reported, and whose ref was then found as it had been.
const Unchanged Result = "unchanged"

// signOfLife is how often slow work says that it is still running. The issuer's lease outlasts two that are missed.
const signOfLife = 4 * time.Second

// WhileRunning calls report now and then until stop is called. Work that ends quickly causes no call.
// The issuer reads the outcome of a decision back from the upstream only once these have stopped.
func WhileRunning(report func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		ticks := time.NewTicker(signOfLife)
		defer ticks.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks.C:
			}
			limited, release := context.WithTimeout(ctx, signOfLife)
			_ = report(limited) // the work goes on, and its own outcome is recorded in any case
			release()
		}
	}()
	return cancel
}
