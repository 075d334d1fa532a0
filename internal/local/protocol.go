// Package local is how programs on an agent's machine talk to its service.
//
// The caller sends a Hello and reads a Welcome, each as JSON in one packet. After a Welcome to a
// served repository, the helper sends a Connect and then git's raw output. The service answers in
// multiplexed packets: BandData for git, BandProgress for stderr, BandFatal to end in failure,
// and the bands below to install ready packs. A flush ends a successful exchange.
package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/gitgrant/gitgrant/internal/pktline"
)

// Protocol rises when the helper comes to need something that older services lack.
const Protocol = 1

// Environment variables that the programs share.
const (
	EnvHome    = "GITGRANT_HOME"
	EnvHarness = "GITGRANT_HARNESS"
)

// Bands that install ready packs.
const (
	BandFileData pktline.Band = 4 // more of the current file
	BandFileEnd  pktline.Band = 5 // the current file is whole; the data is its name
	BandInstall  pktline.Band = 6 // move the whole files into place
	BandDiscard  pktline.Band = 7 // drop them all
)

// Hello opens a connection. Without a URL it asks for the service's status.
type Hello struct {
	Protocol int    `json:"protocol"`
	URL      string `json:"url,omitempty"`
	Harness  string `json:"harness,omitempty"`
}

// Welcome answers a Hello.
type Welcome struct {
	Protocol int     `json:"protocol"`
	Error    string  `json:"error,omitempty"`
	Served   bool    `json:"served,omitempty"`
	WhyNot   string  `json:"why_not,omitempty"`
	Status   *Status `json:"status,omitempty"`
}

// Status describes a running service.
type Status struct {
	Version  string   `json:"version"`
	Gateway  string   `json:"gateway"`
	User     string   `json:"user"`
	Machine  string   `json:"machine"`
	Hosts    []string `json:"hosts"`
	HostFile string   `json:"host_file"`
	Problem  string   `json:"problem,omitempty"` // why there is no session
}

// Connect names the git service that the helper was asked for.
type Connect struct {
	Service    string `json:"service"`
	ReadyPacks bool   `json:"ready_packs,omitempty"` // the helper can install them
}

// Send writes one message.
func Send[T Hello | Welcome | Connect](w io.Writer, message T) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(pktline.Append(nil, string(data)))
	}
	return err
}

// Receive reads one message.
func Receive[T Hello | Welcome | Connect](r pktline.Reader) (message T, err error) {
	p, err := r.Next()
	if err == nil {
		err = json.Unmarshal(p.Payload(), &message)
	}
	return message, err
}

// Home returns the folder of the machine's enrolment, host file and socket.
func Home() (string, error) {
	if home := os.Getenv(EnvHome); home != "" {
		return filepath.Abs(home)
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s", err, EnvHome)
	}
	return filepath.Join(config, "gitgrant"), nil
}

// Conn is a greeted connection to the service.
type Conn struct {
	net.Conn
	Packets pktline.Reader
	Welcome Welcome
}

// Greet connects to the service. Its errors are fit to show.
func Greet(hello Hello) (*Conn, error) {
	home, err := Home()
	if err != nil {
		return nil, err
	}
	conn, err := dial(home)
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("a sandbox or file permission blocks the gitgrant service's socket in %s; allow that socket", home)
	}
	if err != nil {
		return nil, fmt.Errorf("the gitgrant service is not running for %s; start it with `gitgrant service`", home)
	}
	c := &Conn{Conn: conn, Packets: pktline.NewReader(conn)}
	hello.Protocol = Protocol
	sendErr := Send(conn, hello)
	c.Welcome, err = Receive[Welcome](c.Packets)
	switch {
	case err != nil:
		err = fmt.Errorf("the gitgrant service gave no answer (%w); restart it with `gitgrant service`", errors.Join(sendErr, err))
	case c.Welcome.Protocol < Protocol:
		err = errors.New("the running gitgrant service is older than this program; restart `gitgrant service` from the same release")
	case c.Welcome.Error != "":
		err = errors.New(c.Welcome.Error)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}
