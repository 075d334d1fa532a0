package store

import (
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// The stored… types here and in the format_ files are the JSON in the store's rows. They are apart from the API's
// types, so that the API can change while old rows still open. A name in a tag never changes, and testdata pins them.

// convert keeps nil apart from empty, as JSON does.
func convert[From, To any](items []From, one func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for n, item := range items {
		converted[n] = one(item)
	}
	return converted
}

func convertOptional[From, To any](item *From, one func(From) To) *To {
	if item == nil {
		return nil
	}
	return new(one(*item))
}

type storedUpdate struct {
	Ref gitwire.RefName `json:"ref"`
	Old gitwire.OID     `json:"old"`
	New gitwire.OID     `json:"new"`
}

type storedReport struct {
	Rule   string     `json:"rule"`
	Effect api.Effect `json:"effect"`
}

func storeReport(v api.Report) storedReport { return storedReport(v) }

func (s storedReport) load() api.Report { return api.Report(s) }

type storedRuling struct {
	Effect  api.Effect     `json:"effect,omitempty"`
	Rules   []string       `json:"rules,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	Reports []storedReport `json:"reports,omitempty"`
}

func storeRuling(v api.Ruling) storedRuling {
	return storedRuling{
		Effect: v.Effect, Rules: v.Rules, Reason: v.Reason, Reports: convert(v.Reports, storeReport),
	}
}

func (s storedRuling) load() api.Ruling {
	return api.Ruling{
		Effect: s.Effect, Rules: s.Rules, Reason: s.Reason, Reports: convert(s.Reports, storedReport.load),
	}
}

type storedUpdateEntry struct {
	storedUpdate
	Change review.Change `json:"change,omitempty"`
	storedRuling
	Result review.Result `json:"result,omitempty"`
}

func storeUpdateEntry(v api.UpdateEntry) storedUpdateEntry {
	return storedUpdateEntry{
		storedUpdate: storedUpdate(v.Update), Change: v.Change, storedRuling: storeRuling(v.Ruling),
		Result: v.Result,
	}
}

func (s storedUpdateEntry) load() api.UpdateEntry {
	return api.UpdateEntry{
		Update: gitwire.Update(s.storedUpdate), Change: s.Change, Ruling: s.storedRuling.load(), Result: s.Result,
	}
}
