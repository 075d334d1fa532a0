package service

import (
	"fmt"
	"io"
	"net"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// peerListener hands out connections that know their caller's account.
type peerListener struct {
	net.Listener
	identify func(net.Conn) (account string, err error)
}

func (l peerListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &peerConn{Conn: conn, identify: l.identify}, nil
}

// peerConn learns its caller's account at the first read, since Windows tells it no earlier.
type peerConn struct {
	net.Conn
	identify func(net.Conn) (string, error)

	started    bool
	account    string
	accountErr error
}

func (c *peerConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.started || n == 0 {
		return n, err
	}
	c.started = true
	if p[0] == '0' {
		c.refuseOlderProgram()
		return 0, io.EOF
	}
	c.account, c.accountErr = c.identify(c.Conn)
	return n, err
}

// refuseOlderProgram answers a program of protocol 2 or less, which opens with a packet's length and no HTTP method.
func (c *peerConn) refuseOlderProgram() {
	answer := fmt.Sprintf(`{"protocol":%d,"error":%q}`, local.Protocol, errOlderProgram.Message)
	_, _ = c.Write(pktline.Append(nil, answer)) // it may have left
}

// stdioListener has one connection: to the program that started this process.
type stdioListener struct {
	conn     net.Conn
	accepted bool
}

func newStdioListener(in io.Reader, out io.WriteCloser) *stdioListener {
	// net/http interrupts a read by a deadline, which standard input does not have and a net.Pipe does.
	reading, feeding := net.Pipe()
	go func() {
		_, _ = io.Copy(feeding, in) // any failure is the end of the input
		feeding.Close()
	}()
	return &stdioListener{conn: stdioConn{Conn: reading, out: out}}
}

func (l *stdioListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *stdioListener) Close() error   { return nil }
func (l *stdioListener) Addr() net.Addr { return l.conn.LocalAddr() }

// stdioConn writes past its pipe, so that it can still answer after the input has ended.
type stdioConn struct {
	net.Conn
	out io.WriteCloser
}

func (c stdioConn) Write(p []byte) (int, error) { return c.out.Write(p) }

func (c stdioConn) Close() error {
	c.Conn.Close()
	return c.out.Close()
}
