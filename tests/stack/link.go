package stack

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link is a loopback relay that behaves like a long or narrow network path.
type Link struct {
	listener net.Listener
	target   string
	rtt      time.Duration

	bytes     atomic.Int64
	mu        sync.Mutex
	bandwidth int64
	busyUntil [2]time.Time // of each direction, which all connections share
	conns     sync.Map
}

// NewLink relays a free loopback port to target.
func NewLink(target string, rtt time.Duration) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, target: target, rtt: rtt}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near)
		}
	}()
	return l, nil
}

// Addr returns the link's near end.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Bytes returns how much has crossed the link, both ways together.
func (l *Link) Bytes() int64 { return l.bytes.Load() }

// Limit sets the bytes a second of each direction. Zero lifts the limit.
func (l *Link) Limit(bytesPerSecond int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bandwidth = bytesPerSecond
}

// Close cuts the link and its connections.
func (l *Link) Close() {
	l.listener.Close()
	l.conns.Range(func(conn, _ any) bool { conn.(net.Conn).Close(); return true })
}

func (l *Link) carry(near net.Conn) {
	l.conns.Store(near, nil)
	defer l.conns.Delete(near)
	defer near.Close()
	time.Sleep(l.rtt) // TCP's handshake
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	var directions sync.WaitGroup
	directions.Go(func() { l.pipe(far, near, 0) })
	directions.Go(func() { l.pipe(near, far, 1) })
	directions.Wait()
}

const segmentSize = 128 << 10

type segment struct {
	buf  *[segmentSize]byte
	size int
	due  time.Time
}

var buffers = sync.Pool{New: func() any { return new([segmentSize]byte) }}

func (l *Link) pipe(to, from net.Conn, direction int) {
	inFlight := make(chan segment, 256)
	go func() {
		defer close(inFlight)
		for {
			buf := buffers.Get().(*[segmentSize]byte)
			n, err := from.Read(buf[:])
			if err != nil {
				return
			}
			sent := l.send(n, direction)
			inFlight <- segment{buf, n, sent.Add(l.rtt / 2)}
			time.Sleep(time.Until(sent) - l.rtt) // a narrow link holds the sender back
		}
	}()
	for s := range inFlight {
		time.Sleep(time.Until(s.due))
		if _, err := to.Write(s.buf[:s.size]); err != nil {
			from.Close()
		}
		buffers.Put(s.buf)
	}
	_ = to.(*net.TCPConn).CloseWrite()
}

// send returns when n more bytes will have left the sender.
func (l *Link) send(n, direction int) time.Time {
	l.bytes.Add(int64(n))
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.bandwidth == 0 {
		return now
	}
	if l.busyUntil[direction].After(now) {
		now = l.busyUntil[direction]
	}
	l.busyUntil[direction] = now.Add(time.Duration(n) * time.Second / time.Duration(l.bandwidth))
	return l.busyUntil[direction]
}
