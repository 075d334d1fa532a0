// Package local is how programs on an agent's machine talk to its service.
//
// The caller sends a Hello and reads a Welcome, each as JSON in one packet. After a Welcome to a
// governed repository, the helper sends a Connect and then git's raw output. The service answers in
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

	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// Protocol rises when the helper comes to need something that older services lack.
const Protocol = 2

// Environment variables that the programs share.
const (
	EnvHome    = "GITGRANT_HOME"
	EnvHarness = "GITGRANT_HARNESS"
	// These keep the person's own GIT_SSH_COMMAND and GIT_EXEC_PATH, which the wiring replaces.
	EnvOwnSSH      = "GITGRANT_OWN_SSH_COMMAND"
	EnvOwnExecPath = "GITGRANT_OWN_EXEC_PATH"
)

// SSHCommand starts the helper in place of ssh.
const (
	SSHFlag    = "--ssh"
	SSHCommand = "git-remote-gitgrant " + SSHFlag
)

// BandUncovered is BandFatal for a refusal after which the repository may still be read if it is public.
const BandUncovered pktline.Band = 8

// Bands that install ready packs.
const (
	BandFileData pktline.Band = 4 // more of the current file
	BandFileEnd  pktline.Band = 5 // the current file is whole; the data is its name
	BandInstall  pktline.Band = 6 // move the whole files into place
	BandDiscard  pktline.Band = 7 // drop them all
)

// What the helper connects to as the agent of Git LFS.
const (
	LFSService = "lfs" // downloads
	// Each of these takes one lfs list, and answers as the endpoint's route of that name.
	LFSMissingService = "lfs-missing"
	LFSWantedService  = "lfs-wanted"
)

// Hello opens a connection, for a URL, for a call, or only to have the governed owners refreshed.
type Hello struct {
	Protocol int    `json:"protocol"`
	URL      string `json:"url,omitempty"`
	Call     string `json:"call,omitempty"`
	Refresh  bool   `json:"refresh,omitempty"`
	Harness  string `json:"harness,omitempty"`
}

// Welcome answers a Hello.
type Welcome struct {
	Protocol int    `json:"protocol"`
	Error    string `json:"error,omitempty"`
	// Uncovered is why this account can have no grant at all. The service then hangs up.
	Uncovered string `json:"uncovered,omitempty"`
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
