package e2e

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/tests/stack"
)

func TestOneMachineCannotStarveTheRest(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy += "rule held {\nbranches held/**\napprove release-approvers\n}\nlimits {\nholds 2\ntransfers 3\nspool 1MiB\n}"
	})
	env, _, err := w.Machine("ada", "second")
	must(t, err)
	clone := w.clone(payAPI)
	other := w.at(env, clone.dir)
	hold := func(branch string) { clone.background("push", "origin", "HEAD:"+branch).says("waiting") }
	clone.commit("large", noise(600<<10))
	hold("held/1")
	clone.fails("more than its limit of 1.0 MiB", "push", "origin", "HEAD:agent/x")
	other.git("push", "origin", "HEAD:agent/x")

	hold("held/2")
	clone.fails("already has 2 open requests", "push", "origin", "HEAD:held/3")
	hold("held/2")
	clone.fails("already has 3 transfers under way", "fetch")
	other.git("fetch")

	w.Gateway.Policy = strings.Replace(w.Gateway.Policy, "holds 2\ntransfers 3\nspool 1MiB", "rate 1", 1)
	must(t, w.Gateway.Run("reload"))
	h, refusals := w.holder(), len(w.records(api.EventRefusal))
	for range 100 {
		_, refused := apiclient.Call(t.Context(), h.client, api.ListTools, jsonhttp.None{})
		err = cmp.Or(err, refused)
	}
	contains(t, fmt.Sprint(err), "makes more than 1 calls a second")
	equal(t, "records of it", len(w.records(api.EventRefusal))-refusals, 1)
	other.git("fetch")
}

func TestStrangersLeaveNoRecords(t *testing.T) {
	w := newWorld(t, nil)
	before, h := ctl[api.Chain](w, "audit", "verify").Records, w.holder()
	_, h.key, _ = ed25519.GenerateKey(nil)
	statuses := map[int]bool{}
	for n := 0; !statuses[http.StatusTooManyRequests] && n < 5000; n++ {
		for _, path := range []string{
			api.Enrol.Path, api.Login.Path, api.OpenSession.Path, api.Grant.Path, api.ReadAudit.Path,
			"/console/sign-in", pushPost,
		} {
			resp, err := w.HTTP.Do(h.request(path, "", []byte(`{"token":"guess","purpose":"login"}`)))
			must(t, err)
			statuses[resp.StatusCode] = resp.Body.Close() == nil
		}
	}
	equal(t, "statuses", fmt.Sprint(slices.Sorted(maps.Keys(statuses))), "[401 403 429]")
	equal(t, "records", ctl[api.Chain](w, "audit", "verify").Records, before)
	lacks(t, w.log(), "git request")
	w.clone(payAPI)
}
