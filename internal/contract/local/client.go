package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// This client writes its requests itself, because net/http would add megabytes to the helper, which git starts
// for every command. It needs little of HTTP: one request on each connection, and answers that state their length.

const (
	statusUpgraded = "101"
	statusOK       = "200"
)

var errOlderService = &Problem{
	Cause: errors.New("the running gitgrant service is older than this program"),
	Fix:   "restart `gitgrant service` from the same release",
}

// A service of protocol 2 or less knows no HTTP, and hangs up without a word.
var errNoAnswer = &Problem{
	Cause: fmt.Errorf("%w, or has just stopped", errOlderService.Cause),
	Fix:   errOlderService.Fix,
}

// Conn is a connection to the service.
type Conn struct {
	Stream
	Packets pktline.Reader
}

func open() (*Conn, error) {
	home, err := FindHome()
	if err != nil {
		return nil, err
	}
	stream, err := connect(home)
	if err != nil {
		return nil, err
	}
	return &Conn{Stream: stream, Packets: pktline.NewReader(stream)}, nil
}

// Connect opens one of git's services, or of Git LFS's. Its errors are fit to show, and one of them is Uncovered.
func Connect(to GitRequest) (*Conn, error) {
	conn, err := open()
	if err != nil {
		return nil, err
	}
	const upgrade = "Connection: Upgrade\r\nUpgrade: " + GitUpgrade
	conn.send(GitPath, to.query(), upgrade, nil)
	if _, err := conn.receive(statusUpgraded); err != nil {
		conn.Close()
		if refusal.Is(err, CodeNotEnrolled) {
			return nil, Uncovered(err.Error())
		}
		return nil, err
	}
	return conn, nil
}

// Do makes the call. The harness may be left to the environment. An error that the service sends is a *refusal.Error.
func (call Call[In, Out]) Do(ctx context.Context, harness string, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, fmt.Errorf("encode the call: %w", err)
	}
	conn, err := open()
	if err != nil {
		return out, err
	}
	hangUp := sync.OnceFunc(func() { conn.Close() })
	defer hangUp()
	stop := context.AfterFunc(ctx, hangUp)
	defer stop()

	const plain = "Connection: close\r\nContent-Type: application/json"
	conn.send(call.Path, url.Values{HarnessParameter: {harness}}, plain, body)
	answer, err := conn.receive(statusOK)
	if err != nil && ctx.Err() != nil {
		return out, context.Cause(ctx)
	}
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(answer, &out); err != nil {
		return out, brokeOff(err)
	}
	return out, nil
}

// send writes a request. It reports no failure, since the answer says why the service stopped reading.
func (c *Conn) send(path string, query url.Values, headers string, body []byte) {
	if query.Get(HarnessParameter) == "" {
		query.Set(HarnessParameter, os.Getenv(EnvHarness))
	}
	head := fmt.Appendf(nil, "POST %s?%s HTTP/1.1\r\nHost: %s\r\n%s: %d\r\n%s\r\nContent-Length: %d\r\n\r\n",
		path, query.Encode(), Host, ProtocolHeader, Protocol, headers, len(body))
	_, _ = c.Write(append(head, body...))
}

// receive returns the body of an answer with the wanted status, and the refusal in any other.
func (c *Conn) receive(wanted string) ([]byte, error) {
	text := textproto.NewReader(c.Packets.Reader)
	line, err := text.ReadLine()
	if err != nil {
		return nil, errNoAnswer
	}
	header, err := text.ReadMIMEHeader()
	if err != nil {
		return nil, brokeOff(err)
	}
	if protocol, _ := strconv.Atoi(header.Get(ProtocolHeader)); protocol < Protocol {
		return nil, errOlderService
	}
	length, err := strconv.ParseInt(cmp.Or(header.Get("Content-Length"), "0"), 10, 64)
	if err != nil {
		return nil, brokeOff(err)
	}
	body, err := io.ReadAll(io.LimitReader(c.Packets, length))
	if err != nil {
		return nil, brokeOff(err)
	}
	if strings.HasPrefix(line, "HTTP/1.1 "+wanted) {
		return body, nil
	}
	refused := new(refusal.Error)
	if err := json.Unmarshal(body, refused); err != nil {
		return nil, brokeOff(err)
	}
	return nil, refused
}

func brokeOff(err error) error {
	return &Problem{Cause: fmt.Errorf("the gitgrant service broke off (%w)", err), Fix: "check `gitgrant status`"}
}
