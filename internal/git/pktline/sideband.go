package pktline

import "io"

// Band is the first byte of a packet in a multiplexed stream.
type Band byte

// Git's own bands.
const (
	BandData     Band = 1
	BandProgress Band = 2
	BandFatal    Band = 3
)

// Split returns a multiplexed packet's band and data. Other packets have band 0.
func (p Packet) Split() (Band, []byte) {
	payload := p.Payload()
	if len(payload) == 0 {
		return 0, nil
	}
	return Band(payload[0]), payload[1:]
}

// BandWriter frames what is written to it on one band, with one Write per packet.
type BandWriter struct {
	w    io.Writer
	band Band
	buf  []byte
}

// NewBandWriter returns a writer for one band of w.
func NewBandWriter(w io.Writer, band Band) *BandWriter { return &BandWriter{w: w, band: band} }

// Write sends p. An empty p sends an empty packet, which is git's keepalive.
func (b *BandWriter) Write(p []byte) (int, error) {
	for done := 0; ; {
		part := p[done:min(len(p), done+MaxPayload-1)]
		b.buf = append(append(appendLength(b.buf[:0], len(part)+1), byte(b.band)), part...)
		if _, err := b.w.Write(b.buf); err != nil {
			return done, err
		}
		if done += len(part); done == len(p) {
			return done, nil
		}
	}
}

// RemoteError is a failure that the other side reported inside the protocol.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// Data returns the data band up to the next flush. Reading it copies the progress band to progress.
func (r Reader) Data(progress io.Writer) io.Reader { return &demux{packets: r, progress: progress} }

type demux struct {
	packets  Reader
	progress io.Writer
	rest     []byte
	err      error
}

func (d *demux) Read(buf []byte) (int, error) {
	for len(d.rest) == 0 && d.err == nil {
		p, err := d.packets.Next()
		if err != nil {
			d.err = NoEOF(err)
			break
		}
		switch band, body := p.Split(); {
		case p.Kind == Flush:
			d.err = io.EOF
		case band == BandData:
			d.rest = body
		case band == BandProgress:
			_, d.err = d.progress.Write(body)
		case band == BandFatal:
			d.err = RemoteError(body)
		default:
			d.err = ErrMalformed
		}
	}
	n := copy(buf, d.rest)
	d.rest = d.rest[n:]
	return n, d.err
}
