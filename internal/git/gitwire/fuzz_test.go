package gitwire

import (
	"bytes"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

var (
	fuzzID   = strings.Repeat("a", 40)
	fuzzLine = fuzzID + " " + fuzzID + " refs/heads/x"
)

// stable checks that what a parser accepts means the same once it is written again for the other side.
func stable[T any](f *testing.F, read func(pktline.Reader) (T, error), write func(T) []byte, seeds ...[]byte) {
	for _, seed := range seeds {
		if _, err := read(reader(seed)); err != nil {
			f.Fatalf("the seed %q is refused: %v", seed, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		first, err := read(reader(wire))
		if err != nil || len(wire) > pktline.MaxPayload/2 {
			return
		}
		if again, err := read(reader(write(first))); err != nil || !reflect.DeepEqual(again, first) {
			t.Fatalf("%+v came back as %+v, %v", first, again, err)
		}
	})
}

func FuzzPush(f *testing.F) {
	stable(f, func(r pktline.Reader) ([]Update, error) {
		push, err := ReadPush(r)
		if err != nil {
			return nil, err
		}
		return push.Updates, nil
	}, func(updates []Update) []byte { return EncodePush(updates, nil) },
		packets("shallow "+fuzzID, fuzzLine+"\x00 push-options", "0000", "a=b", "0000"), packets("push-cert\x00", "\n", fuzzLine+"\n", "0000"))
}

func FuzzCommand(f *testing.F) {
	stable(f, ReadCommand, (*Command).Encode, packets("command=fetch\n", "agent=git", "0001", "want "+fuzzID, "done", "0000"))
}

func FuzzCapabilities(f *testing.F) {
	stable(f, ReadCapabilities, EncodeCapabilities, packets("# service=x\n", "0000", "version 2\n", "fetch=shallow\n", "0000"))
}

func FuzzAdvertisement(f *testing.F) {
	stable(f, func(r pktline.Reader) ([]Ref, error) {
		adv, err := ReadAdvertisement(r)
		if err != nil {
			return nil, err
		}
		return adv.Refs, nil
	}, func(refs []Ref) []byte { return (&Advertisement{Refs: refs}).Encode() }, packets(fuzzID+" refs/heads/x\x00atomic\n", fuzzID+" refs/tags/y\n", "0000"))
}

func FuzzReadyPacks(f *testing.F) { stable(f, ReadReady, EncodeReady, packets("32 1072\n", "0000")) }

// Listed ids become git's input, so each must be an id.
func FuzzListedRefs(f *testing.F) {
	seed := packets("unborn HEAD symref-target:refs/heads/x", fuzzID+" refs/tags/y peeled:"+fuzzID, "0000")
	if refs, err := ReadRefs(reader(seed)); err != nil || len(refs) != 2 || string(refs[1].Peeled) != fuzzID {
		f.Fatalf("the seed gives %+v, %v", refs, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, wire []byte) {
		refs, _ := ReadRefs(reader(wire))
		for _, ref := range refs {
			if ref.ID != "" && !ref.ID.Valid() || ref.Peeled != "" && !ref.Peeled.Valid() {
				t.Fatalf("got %+v", ref)
			}
		}
	})
}

// A ref counts as landed only where the upstream's report says so (property 6).
func FuzzReport(f *testing.F) {
	seed := packets("unpack ok\n", "ok refs/heads/x\n", "ng refs/heads/y no\n", "0000")
	report, err := ReadReport(reader(packets("\x01"+string(seed), "0000")), io.Discard)
	if want := (Report{"refs/heads/x": "", "refs/heads/y": "no"}); err != nil || !reflect.DeepEqual(report, want) {
		f.Fatalf("the seed gives %q, %v", report, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, inner []byte) {
		report, _ := ReadReport(reader(packets("\x01"+string(inner), "0000")), io.Discard)
		for ref, reason := range report {
			if reason == "" && (!bytes.Contains(inner, []byte("unpack ok")) || !bytes.Contains(inner, []byte(strings.TrimSpace("ok "+string(ref))))) {
				t.Fatalf("%q is taken for a success of %q", inner, ref)
			}
		}
	})
}
