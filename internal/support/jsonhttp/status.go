package jsonhttp

import (
	"net/http"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// statuses is the one place where a refusal becomes HTTP, and back.
var statuses = map[refusal.Kind]int{
	refusal.Denied:          http.StatusForbidden,
	refusal.Unauthenticated: http.StatusUnauthorized,
	refusal.NotFound:        http.StatusNotFound,
	refusal.Limited:         http.StatusTooManyRequests,
	refusal.Invalid:         http.StatusBadRequest,
	refusal.Conflict:        http.StatusConflict,
	refusal.Unavailable:     http.StatusServiceUnavailable,
	refusal.UpstreamFailed:  http.StatusBadGateway,
}

// Status returns the HTTP status for a kind of refusal, and 500 for a failure that is none.
func Status(kind refusal.Kind) int {
	if status, ok := statuses[kind]; ok {
		return status
	}
	return http.StatusInternalServerError
}

// KindOf returns the kind of refusal that an HTTP status stands for.
func KindOf(status int) refusal.Kind {
	for kind, its := range statuses {
		if its == status {
			return kind
		}
	}
	if status < http.StatusInternalServerError {
		return refusal.Invalid
	}
	return refusal.Unavailable
}
