package notify

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/tests/golden"
)

// The body has the same fields as ever, and neither the request's text nor its diff.
func TestWebhookKeepsItsFormat(t *testing.T) {
	request := golden.Decode[api.Request](t, "request")
	request.Details = []review.Detail{{Diff: "+content"}}
	body, err := Message{
		Time: time.Date(2030, 2, 1, 0, 0, 0, 0, time.UTC), Request: request,
		Link: "https://gateway.example/console/requests/r-1",
	}.webhook()
	if err != nil {
		t.Fatal(err)
	}
	golden.Match(t, "webhook", json.RawMessage(body))
	golden.Full(t, golden.Decode[webhookBody](t, "webhook"))
}
