package redact

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// token is in two parts so that no scanner takes this file for a leak.
var token = "ghp_" + "x7Kq2mVb9Lr4Tz8Wc1Nd5Hs3Yf6Gj0PaE4uB"

func TestText(t *testing.T) {
	hash := "3f786850e387550fdab836ed7e6dc881de23001b"
	for _, marked := range []string{
		"no rule allows creating branch agent/«" + token + "»",
		"it can't run `mysql -p«hunter2»`, or reach https://ada:«hunter2»@host/x",
		"use «ggt_ABCDEFGHIJKLMNOPQRSTUVWXYZ»",
		hash, uuid.NewString(), "r-abcdefgh23", "loaded policy sha256:" + hash + hash[:24],
		"the token expired; pass --unseen", "published signing key x7Kq2mVb9Lr4Tz8Wc1Nd5Hs3Yf6Gj0PaE4uB-_a1b2c",
	} {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		if got, want := Text(text), toMask.ReplaceAllString(marked, "[secret]"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestFailedMaskingWithholds(t *testing.T) {
	working := detect
	defer func() { detect = working }()
	detect = func(text string) (string, error) { return text, errors.New("broken") }
	for _, got := range append(Strings([]string{"one text", "another"}), Text("a third"), Command("ls")) {
		if got != Withheld {
			t.Errorf("got %q", got)
		}
	}
}

func push(refs int) api.Entry {
	entry := api.Entry{
		ID: uuid.NewString(), Event: api.EventGrant, User: "ada", Machine: "m-abcdefgh23", Repo: "acme/pay-api",
		Grant: &api.GrantEntry{ID: uuid.NewString(), Audience: "https://git.example.com"},
	}
	for n := range refs {
		ref := gitwire.RefName(fmt.Sprint("refs/heads/agent/ada/topic-", n))
		update := gitwire.Update{Ref: ref, Old: gitwire.SHA1.Zero(), New: gitwire.OID(fmt.Sprintf("%040x", n))}
		entry.Updates = append(entry.Updates, api.UpdateEntry{Update: update})
	}
	return entry
}

func TestStringsMasksACopy(t *testing.T) {
	entry := push(100)
	entry.Updates[7].Ref, entry.Grant.Audience = gitwire.RefName("refs/heads/"+token), token
	masked := Strings(entry)
	if masked.Updates[7].Ref != "refs/heads/[secret]" || masked.Grant.Audience != "[secret]" {
		t.Errorf("got %v and %v", masked.Updates[7], masked.Grant)
	}
	if masked.Grant.ID != entry.Grant.ID || masked.Updates[8].Update != entry.Updates[8].Update {
		t.Errorf("got %v and %v", masked.Updates[8], masked.Grant)
	}
	if entry.Updates[7].Ref.Short() != token || entry.Grant.Audience != token {
		t.Error("the caller's entry has changed")
	}
}

func TestLoggerMasksEveryKindOfField(t *testing.T) {
	var out bytes.Buffer
	encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
	log := Logger(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&out), zap.InfoLevel)))
	log.Debug("unseen")
	log.With(zap.String("a", token)).Info(token, zap.Error(errors.New(token)), zap.Strings("b", []string{token}),
		zap.Reflect("c", &api.Entry{Note: token}), zap.ByteString("d", []byte(token)),
		zap.Int("n", 7), Public("e", token))
	got := out.String()
	if strings.Count(got, "[secret]") != 6 || !strings.HasSuffix(got, `"n":7,"e":"`+token+"\"}\n") ||
		strings.Contains(got, "unseen") {
		t.Error(got)
	}
}

func BenchmarkEntry(b *testing.B) {
	for _, refs := range []int{0, 20_000} {
		b.Run(fmt.Sprint(refs, " refs"), func(b *testing.B) {
			entry := push(refs)
			for b.Loop() {
				Strings(entry)
			}
		})
	}
}
