package grantissuer

import (
	"context"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Limits keep one machine from starving the others. Zero means the default.
type Limits struct {
	// Rate is calls a second, on each replica, with bursts of ten seconds' worth. Default 200.
	Rate int `json:"rate,omitempty"`
	// Holds is how many requests may be open. Default 50.
	Holds int `json:"holds,omitempty"`
}

// strangerRate limits each address on the routes that take no session.
const strangerRate = 20

// rates holds a token bucket for each recent caller.
type rates struct{ buckets *lru.Cache[string, *bucket] }

type bucket struct {
	*rate.Limiter
	audit rate.Sometimes
}

func newRates() rates {
	buckets, _ := lru.New[string, *bucket](1 << 16) // fails only for a size below one
	return rates{buckets}
}

func (r rates) of(caller string, perSecond int) *bucket {
	b, ok := r.buckets.Get(caller)
	if !ok || b.Limit() != rate.Limit(perSecond) {
		b = &bucket{Limiter: rate.NewLimiter(rate.Limit(perSecond), 10*perSecond), audit: rate.Sometimes{Interval: time.Minute}}
		r.buckets.Add(caller, b)
	}
	return b
}

// limitMachine records one refusal a minute, so that a loop cannot fill the audit log either.
func (i *Issuer) limitMachine(m api.Machine) (err error) {
	perSecond := i.Limits.Rate
	if i.CheckAccess(m) != nil {
		perSecond = 1
	}
	b := i.rates.of(m.ID, perSecond)
	if b.Allow() {
		return nil
	}
	worded := refusal.Limited.Errorf("machine %s makes more than %d calls a second; stop what is looping, then try again", m.ID, perSecond)
	b.audit.Do(func() {
		err = i.store.Audit(context.TODO(), api.Entry{Event: api.EventRefusal, User: m.User, Machine: m.ID, Ruling: api.Ruling{Effect: api.Deny, Reason: worded.Message}})
	})
	if err != nil {
		return err
	}
	if err := i.CheckAccess(m); err != nil {
		return err
	}
	return worded
}

type addressKey struct{}

// WithAddress says where a request comes from.
func WithAddress(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, addressKey{}, address)
}

// LimitStranger limits a caller who has shown nothing yet, by address.
func (i *Issuer) LimitStranger(r *http.Request) error {
	address, _ := r.Context().Value(addressKey{}).(string)
	if !i.rates.of("address "+address, strangerRate).Allow() {
		return refusal.Limited.Errorf("too many attempts come from %s; try again in a moment", address)
	}
	return nil
}

func (i *Issuer) byStranger(r *http.Request) (jsonhttp.None, error) {
	return jsonhttp.None{}, i.LimitStranger(r)
}
