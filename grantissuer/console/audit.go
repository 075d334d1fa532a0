package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const auditPage = 50

type auditView struct {
	Filter                url.Values
	Events                []api.Event
	Records               []api.Record // newest first
	Newest, Older, Export string
	Chart                 chart
	Chain                 *chainResult // for admins
}

// auditQuery reads the filters, whose days are those of UTC.
func (v *visit) auditQuery() (q api.AuditQuery, filter url.Values, _ error) {
	filter = url.Values{}
	for _, name := range []string{"user", "repo", "event", "from", "to"} {
		if value := strings.TrimSpace(v.r.FormValue(name)); value != "" {
			filter.Set(name, value)
		}
	}
	q = api.AuditQuery{User: filter.Get("user"), Repo: reponame.Name(filter.Get("repo")), Event: api.Event(filter.Get("event"))}
	for name, into := range map[string]*time.Time{"from": &q.Since, "to": &q.Until} {
		var err error
		if *into, err = time.Parse(time.DateOnly, filter.Get(name)); err != nil && filter.Has(name) {
			return q, nil, refusal.Invalid.Errorf("%.40q is not a date; write it like 2030-01-31", filter.Get(name))
		}
	}
	if filter.Has("to") {
		q.Until = q.Until.AddDate(0, 0, 1)
	}
	return q, filter, nil
}

func (v *visit) audit() error {
	q, filter, err := v.auditQuery()
	if err != nil {
		return err
	}
	q.Before, _ = strconv.ParseInt(v.r.FormValue("before"), 10, 64) // without it, the newest
	q.Limit = auditPage + 1
	page := auditView{Filter: filter, Events: api.Events, Export: api.ConsolePath + "audit.jsonl?" + filter.Encode()}
	page.Records, err = v.Audit.Read(v.r.Context(), v.caller, q)
	if err != nil {
		return err
	}
	here := api.ConsolePath + "audit?" + filter.Encode()
	if slices.Reverse(page.Records); len(page.Records) > auditPage {
		page.Records = page.Records[:auditPage]
		page.Older = fmt.Sprint(here, "&before=", page.Records[auditPage-1].Seq)
	}
	if q.Before != 0 {
		page.Newest = here
	}
	if page.Chart, err = v.chart(); err != nil {
		return err
	}
	if v.caller.Admin {
		page.Chain = v.chain.latest(v.Audit)
	}
	return render(v, "audit", "Audit", page)
}

func (v *visit) export() error {
	q, _, err := v.auditQuery()
	q.After, q.Limit = new(int64), 2000
	for encoder := json.NewEncoder(v.w); err == nil; {
		var records []api.Record
		records, err = v.Audit.Read(v.r.Context(), v.caller, q)
		if err != nil {
			break
		}
		v.w.Header().Set("Content-Type", "application/jsonl")
		v.w.Header().Set("Content-Disposition", `attachment; filename="gitgrant-audit.jsonl"`)
		for _, record := range records {
			*q.After = record.Seq
			if err == nil {
				err = encoder.Encode(record)
			}
		}
		if len(records) < q.Limit {
			break
		}
	}
	if err != nil && *q.After > 0 {
		panic(http.ErrAbortHandler) // so that a cut file cannot pass for a whole one
	}
	return err
}

// chainCheck keeps the last verification, since a long chain takes longer than a page should.
type chainCheck struct {
	last   atomic.Pointer[chainResult]
	flight singleflight.Group
}

type chainResult struct {
	api.Chain
	Checked time.Time
	Failed  bool
	took    time.Duration
}

// latest returns the zero result while the first check still runs.
func (c *chainCheck) latest(trail Audit) *chainResult {
	if last := c.last.Load(); last == nil || time.Since(last.Checked) > 50*last.took {
		done := c.flight.DoChan("", func() (any, error) {
			started := time.Now()
			chain, err := trail.Verify(context.Background(), identity.Caller{}, api.KnownCheckpoints{})
			c.last.Store(&chainResult{chain, time.Now(), err != nil, time.Since(started)})
			return nil, err
		})
		select {
		case <-done:
		case <-time.After(time.Second / 2):
		}
	}
	return cmp.Or(c.last.Load(), new(chainResult))
}
