package service

import (
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// renewalNotice is how long before a key runs out its person is told to renew it.
const renewalNotice = 7 * 24 * time.Hour

// KeyLifetime says how long the machine's key lasts and, once that is due, how to renew it.
func (s Status) KeyLifetime() (lasts, advice string) {
	if s.RenewBy.IsZero() {
		return "needs no renewal", ""
	}
	lasts = "runs out at " + s.RenewBy.Local().Format(time.DateTime)
	if time.Until(s.RenewBy) < renewalNotice {
		advice = api.HowToRenew(s.Gateway, s.Machine)
	}
	return lasts, advice
}
