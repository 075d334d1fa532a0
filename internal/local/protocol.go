// Package local is how programs on an agent's machine talk to its service.
//
// The caller sends a Hello and reads a Welcome, each as JSON in one packet. After a Welcome to a
// served repository, the helper sends a Connect and then git's raw output. The service answers in
// multiplexed packets: BandData for git, BandProgress for stderr, BandFatal to end in failure,
// and the bands below to install ready packs. A flush ends a successful exchange.
//
// In a push, an lfs list comes before git's output and the listed contents after it. Connected to
// LFSService, the helper names one object a packet, and each answer ends in a flush or BandFatal.
// After a Hello with a Call, one JSON value goes each way.
package local

import (
	"encoding/json"
	"io"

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

// LFSService is what the helper connects to for LFS downloads.
const LFSService = "lfs"

// Hello opens a connection, for a URL or for a call.
type Hello struct {
	Protocol int    `json:"protocol"`
	URL      string `json:"url,omitempty"`
	Call     string `json:"call,omitempty"`
	Harness  string `json:"harness,omitempty"`
}

// Welcome answers a Hello.
type Welcome struct {
	Protocol int    `json:"protocol"`
	Error    string `json:"error,omitempty"`
	Served   bool   `json:"served,omitempty"`
	WhyNot   string `json:"why_not,omitempty"`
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
