package store

import (
	"testing"

	"github.com/gitgrant/gitgrant/tests/golden"
)

// Each stored row opens with every field set, and is written back the same.
func TestRowsKeepTheirFormat(t *testing.T) {
	entry := golden.Decode[storedEntry](t, "entry").load()
	golden.Full(t, entry)
	golden.Match(t, "entry", storeEntry(entry))

	request := golden.Decode[storedRequest](t, "request").load()
	golden.Full(t, request, "Details", "Differs")
	golden.Match(t, "request", storeRequest(request))

	notice := golden.Decode[storedRequest](t, "notice").load()
	golden.Full(t, notice, "Details")
	golden.Match(t, "notice", storeRequest(notice))

	details := convert(golden.Decode[[]storedDetail](t, "details"), storedDetail.load)
	golden.Full(t, details)
	golden.Match(t, "details", convert(details, storeDetail))
}
