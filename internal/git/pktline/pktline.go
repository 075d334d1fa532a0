// Package pktline reads and writes git's packet framing.
package pktline

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// MaxPayload is the most that one packet carries.
const MaxPayload = 65516

// The packets without a payload, as they stand on the wire.
const (
	FlushPkt = "0000"
	DelimPkt = "0001"
)

// Kind tells data from the packets that only structure a stream.
type Kind int

// The kinds of packet.
const (
	Data Kind = iota
	Flush
	Delim
)

// ErrMalformed marks bytes that are not packets.
var ErrMalformed = errors.New("malformed git packet")

// Packet is one packet. Its bytes are valid until the next read.
type Packet struct {
	Kind Kind
	Raw  []byte // with the length prefix
}

// Payload returns the bytes after the length prefix.
func (p Packet) Payload() []byte { return p.Raw[4:] }

// Text returns the payload without its optional final newline.
func (p Packet) Text() string { return strings.TrimSuffix(string(p.Payload()), "\n") }

// Reader reads packets. Its Read method yields what follows them, such as a raw pack.
type Reader struct{ *bufio.Reader }

// NewReader returns a Reader on r.
func NewReader(r io.Reader) Reader { return Reader{bufio.NewReaderSize(r, MaxPayload+4)} }

// Next returns the next packet, or io.EOF where the stream ends between packets.
func (r Reader) Next() (Packet, error) {
	head, err := r.Peek(4)
	if err != nil {
		if len(head) > 0 {
			err = NoEOF(err)
		}
		return Packet{}, err
	}
	size, err := strconv.ParseUint(string(head), 16, 16)
	kind := Data
	switch {
	case err != nil, size == 2, size == 3, size > MaxPayload+4:
		return Packet{}, fmt.Errorf("%w: length %q", ErrMalformed, head)
	case size == 0:
		kind, size = Flush, 4
	case size == 1:
		kind, size = Delim, 4
	}
	raw, err := r.Peek(int(size))
	if err != nil {
		return Packet{}, NoEOF(err)
	}
	_, err = r.Discard(len(raw))
	return Packet{kind, raw}, err
}

// Lines calls each for the text of every packet up to the next flush.
func (r Reader) Lines(each func(string) error) error {
	for {
		p, err := r.Next()
		switch {
		case err != nil:
			return NoEOF(err)
		case p.Kind == Flush:
			return nil
		case p.Kind == Delim:
			return fmt.Errorf("%w: unexpected delimiter", ErrMalformed)
		}
		if err := each(p.Text()); err != nil {
			return err
		}
	}
}

// NoEOF turns io.EOF into an error, for places where more must follow.
func NoEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Append adds one packet to buf. A payload over MaxPayload is cut, so that
// no text can spill into the framing.
func Append(buf []byte, payload string) []byte {
	payload = payload[:min(len(payload), MaxPayload)]
	return append(appendLength(buf, len(payload)), payload...)
}

func appendLength(buf []byte, payload int) []byte {
	const digits = "0123456789abcdef"
	n := payload + 4
	return append(buf, digits[n>>12&15], digits[n>>8&15], digits[n>>4&15], digits[n&15])
}
