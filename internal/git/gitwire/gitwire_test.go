package gitwire

import (
	"bytes"
	"io"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

var (
	anyID  = rapid.Map(rapid.StringMatching(`[0-9a-f]{40}`), func(s string) OID { return OID(s) })
	anyRef = rapid.Map(rapid.StringMatching(`refs/(heads|tags)(/[a-zé$;'"-]{1,6}){1,3}`), func(s string) RefName { return RefName(s) })

	anyUpdates = rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) Update {
		return Update{anyRef.Draw(t, "ref"), anyID.Draw(t, "old"), anyID.Draw(t, "new")}
	}), 1, 5, func(u Update) RefName { return u.Ref })
)

func reader(wire []byte) pktline.Reader { return pktline.NewReader(bytes.NewReader(wire)) }

func packets(lines ...string) (wire []byte) {
	for _, line := range lines {
		if line == pktline.FlushPkt || line == pktline.DelimPkt {
			wire = append(wire, line...)
		} else {
			wire = pktline.Append(wire, line)
		}
	}
	return wire
}

func TestPushRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		updates := anyUpdates.Draw(t, "updates")
		r := reader(slices.Concat(packets("shallow "+string(anyID.Draw(t, "shallow"))), EncodePush(updates, Caps{CapAtomic}), []byte("PACK")))
		push, err := ReadPush(r)
		rest, _ := io.ReadAll(r)
		if err != nil || !slices.Equal(push.Updates, updates) || !push.Caps.Has(CapAtomic) || string(rest) != "PACK" {
			t.Fatalf("got %+v, %q, %v", push, rest, err)
		}
	})
}

// Whatever is accepted is valid, and means the same once it is written again for the upstream.
func TestDamagedPushIsRefusedOrCanonical(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wire := EncodePush(anyUpdates.Draw(t, "updates"), Caps{CapReport})
		for range rapid.IntRange(1, 3).Draw(t, "damage") {
			wire[rapid.IntRange(0, len(wire)-1).Draw(t, "at")] = rapid.SampledFrom([]byte("\x00\n 0Af./\xff")).Draw(t, "byte")
		}
		push, err := ReadPush(reader(wire))
		if err != nil {
			return
		}
		again, err := ReadPush(reader(EncodePush(push.Updates, nil)))
		if err != nil || !slices.Equal(again.Updates, push.Updates) {
			t.Fatalf("%q came back as %+v, %v", wire, again, err)
		}
	})
}

func TestPushesThatAreRefused(t *testing.T) {
	id := strings.Repeat("a", 40)
	command := id + " " + id + " refs/heads/x"
	for name, wire := range map[string][]byte{
		"a ref twice":         packets(command, command, "0000"),
		"a late shallow line": packets(command, "shallow "+id, "0000"),
		"late capabilities":   packets(command, command+"y\x00atomic", "0000"),
		"upper-case id":       packets(strings.ToUpper(id)+command[40:], "0000"),
		"mixed formats":       packets(id+" "+strings.Repeat("a", 64)+" refs/heads/x", "0000"),
		"no flush":            packets(command),
		"a delimiter":         packets(command, "0001", "0000"),
	} {
		if _, err := ReadPush(reader(wire)); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestRefNamesAgreeWithGit(t *testing.T) {
	pieces := []string{"a", "b", "/", ".", "..", ".lock", "@", "{", " ", "~", "^", ":", "?", "*", "[", `\`, "\x7f", "\t", "é", "-"}
	rapid.Check(t, func(t *rapid.T) {
		name := "refs/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
		if want := exec.Command("git", "check-ref-format", name).Run() == nil; RefName(name).Valid() != want {
			t.Fatalf("git says %v of %q", want, name)
		}
	})
}

// No reason can make another ref's line, or turn a refusal into success.
func TestReportRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		push, sent := &Push{Updates: anyUpdates.Draw(t, "updates"), Caps: Caps{CapSideband}}, Report{}
		for _, u := range push.Updates[1:] {
			sent[u.Ref] = rapid.OneOf(rapid.String(), rapid.Just("\nok "+string(u.Ref)), rapid.Just(strings.Repeat("0000", 20000))).Draw(t, "reason")
		}
		var wire bytes.Buffer
		if err := WriteReport(&wire, push, sent); err != nil {
			t.Fatal(err)
		}
		got, err := ReadReport(pktline.NewReader(&wire), io.Discard)
		if err != nil || len(got) != len(push.Updates) {
			t.Fatalf("got %v, %v", got, err)
		}
		for ref, reason := range got {
			if want, answered := sent[ref]; (reason == "") != (answered && want == "") || strings.ContainsAny(reason, "\n\r\x1b") {
				t.Fatalf("%s: sent %q, got %q", ref, want, reason)
			}
		}
	})
}

func TestFailedUnpackIsNoSuccess(t *testing.T) {
	wire := packets("\x01"+string(packets("unpack disk full\n", "ok refs/heads/x\n", "0000")), "0000")
	if report, err := ReadReport(reader(wire), io.Discard); err != nil || !strings.Contains(report["refs/heads/x"], "disk full") {
		t.Fatalf("got %v, %v", report, err)
	}
}

func TestAdvertisementRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := &Advertisement{Caps: Caps{CapReport, "object-format=sha1"}}
		for range rapid.IntRange(0, 3).Draw(t, "refs") {
			want.Refs = append(want.Refs, Ref{Name: anyRef.Draw(t, "ref"), ID: anyID.Draw(t, "id")})
		}
		wire := want.Encode()
		hidden := string(anyID.Draw(t, "hidden"))
		wire = slices.Concat(ReceivePack.Preamble(), wire[:len(wire)-4], packets(hidden+" .have\n", hidden+" refs/pull/1/head\n", "0000"))
		if got, err := ReadAdvertisement(reader(wire)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestCommandRoundTrip(t *testing.T) {
	word := rapid.StringMatching(`[a-z-]{1,8}( [a-z0-9/]{1,8})?`)
	rapid.Check(t, func(t *rapid.T) {
		want := &Command{Name: Fetch, Caps: rapid.SliceOfN(word, 1, 3).Draw(t, "caps"), Args: rapid.SliceOfN(word, 1, 5).Draw(t, "args")}
		if got, err := ReadCommand(reader(want.Encode())); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestCommandShapes(t *testing.T) {
	// Git 2.31 names the command second.
	if cmd, err := ReadCommand(reader(packets("object-format=sha1", "command=fetch", "0001", "done", "0000"))); err != nil || cmd.Name != Fetch || !cmd.Has("done") {
		t.Errorf("got %+v, %v", cmd, err)
	}
	for _, wire := range [][]byte{packets("command=ls-refs", "command=fetch", "0000"), packets("agent=x", "0000"), packets("command=fetch"), packets("command=fetch", "0001", "0001", "0000")} {
		if _, err := ReadCommand(reader(wire)); err == nil || err == io.EOF { //nolint:errorlint // only the bare value means "no request"
			t.Errorf("%q gave %v", wire, err)
		}
	}
	endless := io.MultiReader(strings.NewReader("0012command=fetch\n0001"), strings.NewReader(strings.Repeat("0004", MaxCommandSize/16)))
	if _, err := ReadCommand(pktline.NewReader(endless)); err == nil || !strings.Contains(err.Error(), "larger than") {
		t.Errorf("an endless request gave %v", err)
	}
}

func TestListedRefsAndReadyPacksRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tag, head := Ref{Name: anyRef.Draw(t, "tag"), ID: anyID.Draw(t, "id"), Peeled: anyID.Draw(t, "peeled")}, Ref{Name: "HEAD", Target: anyRef.Draw(t, "target")}
		refs, err := ReadRefs(reader(packets("unborn HEAD symref-target:"+string(head.Target)+"\n", string(tag.ID)+" "+string(tag.Name)+" peeled:"+string(tag.Peeled), "0000")))
		if err != nil || !slices.Equal(refs, []Ref{head, tag}) {
			t.Fatalf("got %+v, %v", refs, err)
		}
		want := []ReadyPack{{rapid.Int64Min(1).Draw(t, "pack"), rapid.Int64Min(1).Draw(t, "index")}}
		if got, err := ReadReady(reader(EncodeReady(want))); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestChecksumCatchesAnyChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		format := rapid.SampledFrom([]Format{SHA1, SHA256}).Draw(t, "format")
		pack := format.EmptyPack()
		check := func(data []byte) error {
			_, err := format.CopyChecked(io.Discard, bytes.NewReader(data), int64(len(pack)))
			return err
		}
		at := rapid.IntRange(0, len(pack)-1).Draw(t, "at")
		if check(pack) != nil || check(pack[:at]) == nil {
			t.Fatal("a whole pack fails, or a cut one passes")
		}
		if pack[at] ^= rapid.ByteMin(1).Draw(t, "bits"); check(pack) == nil {
			t.Fatal("a changed pack passes")
		}
	})
}
