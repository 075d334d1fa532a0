package store

import (
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// Records, requests and notices are masked here, on their way in.
// Events and notifications are made from what is stored.

func maskedText(op grant.Op, text string) string {
	if op == api.OpCommand {
		return redact.Command(text)
	}
	return redact.Text(text)
}

func maskedEntry(entry api.Entry) api.Entry {
	text := maskedText(entry.Op, entry.Text)
	entry.Text = ""
	entry = redact.Strings(entry)
	entry.Text = text
	return entry
}

// maskedRequest keeps the names of users and roles, which come from the policy and settle who may decide.
func maskedRequest(request api.Request) api.Request {
	masked := request
	masked.Text = ""
	masked = redact.Strings(masked)
	masked.Text = maskedText(request.Op, request.Text)
	masked.User, masked.Needs = request.User, request.Needs
	masked.Votes = slices.Clone(masked.Votes)
	for n, vote := range request.Votes {
		masked.Votes[n].User = vote.User
	}
	return masked
}

// maskedDetails masks the refs' names. Diffs and messages come masked, each finding in its own file and no more.
func maskedDetails(details []review.Detail) []review.Detail {
	details = slices.Clone(details)
	for n, detail := range details {
		details[n].Update, details[n].Findings = redact.Strings(detail.Update), redact.Strings(detail.Findings)
	}
	return details
}
