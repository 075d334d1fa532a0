package api

import (
	"fmt"

	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// RetireKey revokes the key that signed the request's proof. It needs no session.
var RetireKey = jsonhttp.Route[jsonhttp.None, Machine]{Path: prefix + "retire"}

// HowToRenew tells a person how to renew a machine's key.
func HowToRenew(gateway, machine string) string {
	const advice = "its person renews it at %s%smachines, or with `gitgrantctl renew %s`"
	return fmt.Sprintf(advice, gateway, ConsolePath, machine)
}
