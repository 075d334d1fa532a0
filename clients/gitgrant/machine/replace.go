package machine

import (
	"context"
	"fmt"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Enrolled is a new enrolment, and what became of the one that it has replaced.
type Enrolled struct {
	api.Machine
	// Retired is the id of the old machine, whose key has ended.
	Retired string `json:"retired,omitempty"`
	// NotRetired says why the old key may still work, and what to do.
	NotRetired string `json:"not_retired,omitempty"`
}

// retire ends the key of a replaced enrolment, which is nil where its file could not be read.
func retire(ctx context.Context, old *Enrolment, current Enrolment) (id, problem string) {
	if old == nil {
		return "", "the old enrolment could not be read, so a copy of its key may still work; " +
			"revoke the old machine in the console"
	}
	// A gateway that has moved knows the key under its new address.
	current.Seed = old.Seed
	known, err := retireAt(ctx, current)
	if !known && old.Gateway != current.Gateway {
		_, err = retireAt(ctx, *old)
	}
	if err != nil {
		const advice = "the old key may still work (%v); revoke machine %s at %s%smachines"
		return "", fmt.Sprintf(advice, err, old.Machine, old.Gateway, api.ConsolePath)
	}
	return old.Machine, ""
}

func retireAt(ctx context.Context, e Enrolment) (known bool, _ error) {
	client, err := e.Client()
	if err != nil {
		return false, err
	}
	defer client.Close()
	return client.Retire(ctx)
}
