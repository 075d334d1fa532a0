package identity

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

// strangerRate limits each address on the routes that take no session.
const strangerRate = 20

// Rates holds a token bucket for each recent caller. It outlives a configuration, so that a reload refills none.
type Rates struct {
	buckets *lru.Cache[string, *bucket]
	now     func() time.Time
}

type bucket struct {
	calls   *rate.Limiter
	records *rate.Limiter // of refusals
}

// NewRates returns full buckets.
func NewRates(now func() time.Time) *Rates {
	buckets, _ := lru.New[string, *bucket](1 << 16) // fails only for a size below one
	return &Rates{buckets, now}
}

func (r *Rates) of(caller string, perSecond int) *bucket {
	b, ok := r.buckets.Get(caller)
	if !ok || b.calls.Limit() != rate.Limit(perSecond) {
		b = &bucket{
			calls:   rate.NewLimiter(rate.Limit(perSecond), 10*perSecond),
			records: rate.NewLimiter(rate.Every(time.Minute), 1),
		}
		r.buckets.Add(caller, b)
	}
	return b
}

// limitMachine records one refusal a minute, so that a loop cannot fill the audit log either.
func (ms *Machines) limitMachine(ctx context.Context, m api.Machine) error {
	perSecond := ms.Rate
	ended := ms.People.CheckAccess(m)
	if ended != nil {
		perSecond = 1
	}
	b := ms.Rates.of(m.ID, perSecond)
	if b.calls.AllowN(ms.Now(), 1) {
		return nil
	}
	const format = "machine %s makes more than %d calls a second; stop what is looping, then try again"
	limited := refusal.Limited.Errorf(format, m.ID, perSecond)
	if b.records.AllowN(ms.Now(), 1) {
		ruling := api.Ruling{Effect: api.Deny, Reason: limited.Message}
		err := ms.Store.Audit(ctx, api.Entry{Event: api.EventRefusal, User: m.User, Machine: m.ID, Ruling: ruling})
		if err != nil {
			return err
		}
	}
	if ended != nil {
		return ended
	}
	return limited
}

type addressKey struct{}

// WithAddress says where a request comes from.
func WithAddress(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, addressKey{}, address)
}

// LimitStranger limits a caller who has shown nothing yet, by address.
func (r *Rates) LimitStranger(req *http.Request) error {
	address, _ := req.Context().Value(addressKey{}).(string)
	if !r.of("address "+address, strangerRate).calls.AllowN(r.now(), 1) {
		return refusal.Limited.Errorf("too many attempts come from %s; try again in a moment", address)
	}
	return nil
}

// ByStranger admits anyone, within the limit of their address.
func (r *Rates) ByStranger(req *http.Request) (jsonhttp.None, error) {
	return jsonhttp.None{}, r.LimitStranger(req)
}
