package service

import (
	"context"
	"io"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// askPastHolds asks, waits out a hold, and asks again, until an answer has none. ask is given the id of the
// request that it last waited for.
func askPastHolds[Answer any](
	ask func(waited string) (Answer, *review.Hold, error), wait func(*review.Hold) error,
) (Answer, error) {
	waited := ""
	for {
		answer, hold, err := ask(waited)
		if err != nil || hold == nil {
			return answer, err
		}
		if err := wait(hold); err != nil {
			return answer, err
		}
		waited = hold.Request
	}
}

// await returns when the hold's request is no longer open.
func (a *account) await(ctx context.Context, hold *review.Hold, waitLines io.Writer) error {
	return hold.Wait(ctx, waitLines, func(ctx context.Context, request string) (bool, error) {
		return apiclient.Call(ctx, a.gateway, api.Await, request)
	})
}
