package api

import (
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/tests/golden"
)

func pin[T any](t *testing.T, name string) {
	t.Run(name, func(t *testing.T) {
		answer := golden.Decode[T](t, name)
		golden.Full(t, answer)
		golden.Match(t, name, answer)
	})
}

// Clients and scripts read these answers, so no field may come, go or change its name unnoticed.
func TestAnswersKeepTheirFormat(t *testing.T) {
	pin[Answer](t, "answer")
	pin[Chain](t, "chain")
	pin[Checkpoint](t, "checkpoint")
	pin[GrantAnswer](t, "grant")
	pin[Invitation](t, "invitation")
	pin[SigningKey](t, "key")
	pin[Link](t, "link")
	pin[Machine](t, "machine")
	pin[Options](t, "options")
	pin[Person](t, "person")
	pin[Record](t, "record")
	pin[refusal.Error](t, "refusal")
	pin[RepoAccess](t, "repo")
	pin[Request](t, "request")
	pin[Scope](t, "scope")
	pin[Session](t, "session")
	pin[Simulation](t, "simulation")
	pin[Token](t, "token")
}
