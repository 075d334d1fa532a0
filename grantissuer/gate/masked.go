package gate

import (
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// storedAs returns the updates that a stored request is for. A name may be masked there, and then the ids must agree.
func storedAs(updates []gitwire.Update, stored []api.UpdateEntry) (found []gitwire.Update) {
	named := map[gitwire.RefName]bool{}
	var masked []api.UpdateEntry
	for _, entry := range stored {
		named[entry.Ref] = true
		if !entry.Ref.Valid() {
			masked = append(masked, entry)
		}
	}
	for _, u := range updates {
		standsFor := func(entry api.UpdateEntry) bool {
			return entry.Old == u.Old && entry.New == u.New && redact.MayStandFor(string(entry.Ref), string(u.Ref))
		}
		if named[u.Ref] || slices.ContainsFunc(masked, standsFor) {
			found = append(found, u)
		}
	}
	return found
}
