package apiclient

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// Confirmed makes up a secret, asks the person to confirm its code in the console, and exchanges it once they have.
func Confirmed[T any](ctx context.Context, prompt io.Writer, gateway string, purpose api.Purpose, exchange func(secret string) (T, error)) (T, error) {
	secret := rand.Text() + rand.Text()
	code, shown := purpose.Code(secret), false
	for deadline := time.Now().Add(10 * time.Minute); ; {
		result, err := exchange(secret)
		switch {
		case !refusal.Is(err, api.CodeNoVoucher):
			return result, err
		case time.Now().After(deadline):
			return result, errors.New("nobody confirmed the code in time; run the command again")
		case !shown:
			shown = true
			fmt.Fprintf(prompt, "Open %s%s and type the code %s-%s-%s\n", gateway, purpose.ConfirmPath(), code[:4], code[4:8], code[8:])
		}
		select {
		case <-ctx.Done():
			return result, errors.New("stopped before the code was confirmed")
		case <-time.After(time.Second):
		}
	}
}
