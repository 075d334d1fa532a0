package pktline

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestBandsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var wire, data, progress, gotProgress bytes.Buffer
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, MaxPayload - 2, MaxPayload - 1, MaxPayload, 2 * MaxPayload}), 0, 4).Draw(t, "sizes") {
			band, sent := BandData, &data
			if rapid.Bool().Draw(t, "progress") {
				band, sent = BandProgress, &progress
			}
			part := bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, size)
			if n, err := io.MultiWriter(sent, NewBandWriter(&wire, band)).Write(part); n != size || err != nil {
				t.Fatalf("wrote %d of %d: %v", n, size, err)
			}
		}
		whole := append(wire.Bytes(), FlushPkt...)
		got, err := io.ReadAll(NewReader(iotest.HalfReader(bytes.NewReader(whole))).Data(&gotProgress))
		if err != nil || !bytes.Equal(got, data.Bytes()) || !bytes.Equal(gotProgress.Bytes(), progress.Bytes()) {
			t.Fatalf("the bands came back changed: %v", err)
		}
		cut := whole[:rapid.IntRange(0, len(whole)-1).Draw(t, "cut")]
		if _, err := io.ReadAll(NewReader(bytes.NewReader(cut)).Data(io.Discard)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("a cut stream gave %v", err)
		}
	})
}

func TestBadLengths(t *testing.T) {
	for _, wire := range []string{"0002", "0003", "fff1", "00x5a", "+005a", "-005a", " 005a", "0x05a"} {
		if _, err := NewReader(strings.NewReader(wire)).Next(); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q gave %v", wire, err)
		}
	}
}

func TestLongTextStaysInItsPacket(t *testing.T) {
	r := NewReader(bytes.NewReader(Append(nil, strings.Repeat("0000", MaxPayload))))
	if p, err := r.Next(); err != nil || len(p.Payload()) != MaxPayload {
		t.Fatalf("got %d bytes, %v", len(p.Raw), err)
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Fatalf("more follows: %v", err)
	}
}

func FuzzPackets(f *testing.F) {
	seed := []byte("0006\x01a00010005\x020000rest")
	if first, err := NewReader(bytes.NewReader(seed)).Next(); err != nil || string(first.Raw) != "0006\x01a" {
		f.Fatalf("the seed starts with %q, %v", first.Raw, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, wire []byte) {
		var read []byte
		r := NewReader(bytes.NewReader(wire))
		for p, err := r.Next(); err == nil; p, err = r.Next() {
			read = append(read, p.Raw...)
		}
		data, _ := io.ReadAll(NewReader(bytes.NewReader(wire)).Data(io.Discard))
		if !bytes.HasPrefix(wire, read) || len(data) > len(read) {
			t.Fatalf("%q was read as %q, with the data %q", wire, read, data)
		}
	})
}
