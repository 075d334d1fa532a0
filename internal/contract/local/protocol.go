// Package local is how programs on an agent's machine talk to its service.
//
// The service speaks HTTP/1.1 on its socket, on a named pipe on Windows, or on the standard input and output of a
// child process. Its own routes stand under Host, and both sides name their version in ProtocolHeader. A Call is a
// POST with one JSON value each way, or with a refusal for an answer.
//
// A POST to GitPath is upgraded. The helper then sends git's raw output, and the service answers in multiplexed
// packets: BandData for git, BandProgress for stderr, BandFatal to end in failure, and the bands below to install
// ready packs. A flush ends a successful exchange.
//
// In a push, an lfs list comes before git's output and the listed contents after it. Connected to
// LFSService, the helper names one object a packet, and each answer ends in a flush or BandFatal.
package local

import (
	"net/url"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// Protocol rises when the helper comes to need something that older services lack.
const Protocol = 3

// Names on the wire.
const (
	Host             = "gitgrant.invalid" // no forge can have this name
	ProtocolHeader   = "Gitgrant-Service-Protocol"
	HarnessParameter = "harness"
	GitPath          = "/git"
	GitUpgrade       = "gitgrant-git"
)

// CodeNotEnrolled marks the refusal of an account that has no enrolment.
const CodeNotEnrolled refusal.Code = "not_enrolled"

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

// Call is something that a program asks of the service.
type Call[In, Out any] struct{ Path string }

// None is the body of a call that takes or gives nothing.
type None struct{}

// Calls that need no type of the gateway's. Package service has the others.
var (
	// Ping shows that the service serves this account, and does not ask the gateway.
	Ping = Call[None, None]{Path: "/ping"}
	// Refresh has the service learn the governed owners anew.
	Refresh = Call[None, None]{Path: "/refresh"}
)

// GitRequest is the query of a POST to GitPath.
type GitRequest struct {
	URL        string
	Service    string // one of git's, or one of the LFS services above
	ReadyPacks bool   // the helper can install them
}

func (r GitRequest) query() url.Values {
	query := url.Values{"url": {r.URL}, "service": {r.Service}}
	if r.ReadyPacks {
		query.Set("ready_packs", "1")
	}
	return query
}

// ParseGitRequest reads the query that Connect sent.
func ParseGitRequest(query url.Values) GitRequest {
	return GitRequest{URL: query.Get("url"), Service: query.Get("service"), ReadyPacks: query.Has("ready_packs")}
}
