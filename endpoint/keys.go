package endpoint

import (
	"context"
	"net/http"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

// RemoteKeys follows an issuer's published keys until ctx ends. An unknown key id
// makes it look again, but at a rate that no caller can raise.
func RemoteKeys(ctx context.Context, issuer string, client *http.Client, log *zap.Logger) (jwt.Keyfunc, error) {
	keys, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{issuer + grant.JWKSPath}, keyfunc.Override{
		Client:            client,
		HTTPTimeout:       5 * time.Second,
		RefreshInterval:   30 * time.Second,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(10*time.Second), 1),
		RateLimitWaitMax:  3 * time.Second,
		RefreshErrorHandlerFunc: func(url string) func(context.Context, error) {
			return func(_ context.Context, err error) {
				log.Warn("cannot read the issuer's keys", zap.String("jwks_url", url), zap.Error(err))
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return keys.Keyfunc, nil
}
