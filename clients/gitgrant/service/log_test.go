package service

import (
	"errors"
	"strings"
	"testing"
)

func TestLogMasksSecretsAndKeepsIDs(t *testing.T) {
	const id = "3f786850e387550fdab836ed7e6dc881de23001b"
	token := "ghp_" + "x7Kq2mVb9Lr4Tz8Wc1Nd5Hs3Yf6Gj0PaE4uB"
	var out strings.Builder
	NewLog(&out).With("repo", "acme/"+token).Warn("failed", "error", errors.New("https://ada:hunter2@host"),
		"id", id, "other", "acme/payments-service-v2-frontend")
	want := `level=WARN msg=failed repo=acme/[secret] error=https://ada:[secret]@host id=` + id +
		" other=acme/payments-service-v2-frontend\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Error(out.String())
	}
}
