package console

import (
	"cmp"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

func (v *visit) machines() error {
	machines, err := v.Machines.List(v.r.Context(), v.caller, jsonhttp.None{})
	if err != nil {
		return err
	}
	slices.SortStableFunc(machines, func(a, b api.Machine) int {
		return cmp.Or(a.Revoked.Compare(b.Revoked), b.LastSeen.Compare(a.LastSeen))
	})
	return render(v, "machines", "Machines", machines)
}

func (v *visit) revoke() error {
	if _, err := v.Machines.Revoke(v.r.Context(), v.caller, v.r.PathValue("id")); err != nil {
		return err
	}
	return v.redirect(api.ConsolePath + "machines")
}

func (v *visit) renew() error {
	if _, err := v.Machines.Renew(v.r.Context(), v.caller, api.Renewal{Machine: v.r.PathValue("id")}); err != nil {
		return err
	}
	return v.redirect(api.ConsolePath + "machines")
}
