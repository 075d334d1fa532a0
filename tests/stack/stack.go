// Package stack runs the whole product on loopback: the real Caddy build, an enrolled
// service and the stand-in GitHub. The demo, the tests and the benchmarks share it.
package stack

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/support/transport"
	"github.com/gitgrant/gitgrant/tests/standin"
)

// Options vary the stack.
type Options struct {
	Dir string // takes all state
	Bin string // holds the programs
	// UpstreamRTT lies before the stand-in, and GatewayRTT between the agent and the gateway.
	UpstreamRTT, GatewayRTT time.Duration
	// Split runs the endpoint in a Caddy of its own.
	Split bool
	// Postgres, where set, is the store's connection string. Replicas then stand behind a round-robin balancer.
	Postgres string
	Replicas int
	// Prepare may change the repositories and the gateway before it starts.
	Prepare func(*Stack) error
}

// Stack is the running product.
type Stack struct {
	Options
	GitHub *standin.Server
	// GitURL is the stand-in's base URL, at the near end of Upstream. GitAddr is the far end.
	GitURL, GitAddr string
	Upstream        *Link
	// Gateway is the issuer, and is the same as Endpoint unless the stack is split.
	Gateway, Endpoint *Caddy
	// Fleet is every Caddy.
	Fleet   []*Caddy
	Service *Process
	HTTP    *http.Client // trusts the stack's CA

	// Base has no credential and no wiring. The others are the three views of the demo.
	Base, Agent, Admin, Direct Env

	closers []func()
}

// Path returns a path in the stack's folder.
func (s *Stack) Path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

func (s *Stack) onClose(f func()) { s.closers = append(s.closers, f) }

// Close stops everything, and leaves the folder.
func (s *Stack) Close() {
	for _, f := range slices.Backward(s.closers) {
		f()
	}
	s.closers = nil
}

// Start returns once an agent can run git.
func Start(options Options) (_ *Stack, err error) {
	s := &Stack{Options: options}
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return nil, err
	}
	for _, step := range []func() error{s.layOut, s.writeKeys, s.startGitHub, s.seed, s.startGateway, s.enrol} {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Stack) layOut() error {
	s.Base = Env{
		"PATH=" + s.Bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + s.Path("home"),
		"GITGRANT_HOME=" + s.Path("home", "gitgrant"), // never that of a service which is installed here
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + s.Path("agent.gitconfig"), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=",
		"GORACE=atexit_sleep_ms=0 log_path='" + s.Path("race") + "'", "GIT_SSL_CAINFO=" + s.Path("ca.pem"), "NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost",
		"GIT_AUTHOR_NAME=Demo agent", "GIT_AUTHOR_EMAIL=agent@example.com", "GIT_COMMITTER_NAME=Demo agent", "GIT_COMMITTER_EMAIL=agent@example.com",
	}
	if err := os.MkdirAll(s.Path("home"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.Path("agent.gitconfig"), []byte(gitconfig), 0o600)
}

const gitconfig = "[init]\n\tdefaultBranch = main\n"

func (s *Stack) startGitHub() error {
	key, err := appKey()
	if err != nil {
		return err
	}
	ca, err := os.ReadFile(s.Path("ca.pem"))
	if err != nil {
		return err
	}
	if s.HTTP, err = transport.NewClient(ca); err != nil {
		return err
	}
	s.onClose(s.HTTP.CloseIdleConnections)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.GitHub, s.GitAddr = standin.New(s.Path("repos"), key), listener.Addr().String()
	server := &http.Server{
		Handler: s.GitHub, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute,
		// Wide windows, so that HTTP/2 does not hold direct git's uploads back.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerConnection: 64 << 20, MaxReceiveBufferPerStream: 32 << 20},
	}
	go func() { _ = server.ServeTLS(listener, s.Path("cert.pem"), s.Path("key.pem")) }()
	s.onClose(func() { server.Close() })
	if s.Upstream, err = s.NewLink(s.GitAddr, s.UpstreamRTT); err != nil {
		return err
	}
	s.GitURL = "https://" + s.Upstream.Addr()
	s.Base = s.Base.With("DEMO_GIT="+s.GitURL, "DEMO_REPOS="+s.GitHub.Root)
	s.Direct = s.Base.With("GIT_CONFIG_GLOBAL="+s.Path("direct.gitconfig"), "GIT_CONFIG_COUNT=0",
		"GIT_EXEC_PATH=", "DEMO_CREDENTIALS="+s.Path("direct.credentials"))
	const helper = "[credential]\n\thelper = \"store --file \\\"$DEMO_CREDENTIALS\\\"\"\n"
	if err := os.WriteFile(s.Path("direct.gitconfig"), []byte(gitconfig+helper), 0o600); err != nil {
		return err
	}
	return s.StoreCredential(s.GitURL)
}

// NewLink returns a link that ends with the stack.
func (s *Stack) NewLink(target string, rtt time.Duration) (*Link, error) {
	link, err := NewLink(target, rtt)
	if err == nil {
		s.onClose(link.Close)
	}
	return link, err
}

// StoreCredential gives direct git the user's token for one more base URL.
func (s *Stack) StoreCredential(url string) error {
	cmd := s.Direct.Command(context.Background(), s.Dir, "git", "credential-store", "--file", s.Path("direct.credentials"), "store")
	cmd.Stdin = strings.NewReader("url=" + url + "\nusername=x-access-token\npassword=" + s.GitHub.UserToken + "\n")
	_, err := Output(cmd)
	return err
}

func (s *Stack) startGateway() (err error) {
	if s.Gateway, err = s.NewCaddy("gateway"); err != nil {
		return err
	}
	s.Gateway.Policy, s.Endpoint = DemoPolicy, s.Gateway
	if s.GatewayRTT > 0 {
		link, err := s.NewLink(s.Gateway.Listen, s.GatewayRTT)
		if err != nil {
			return err
		}
		s.Gateway.URL = "https://" + link.Addr()
	}
	if s.Split {
		if s.Endpoint, err = s.NewCaddy("endpoint"); err != nil {
			return err
		}
		const secret = "secret {file.peer.secret}"
		s.Gateway.Peer, s.Gateway.PeerSecret, s.Gateway.Site, s.Gateway.Credential = "endpoint "+s.Endpoint.URL, secret, "git_grant_issuer", ""
		s.Endpoint.Peer, s.Endpoint.PeerSecret, s.Endpoint.Site = "issuer "+s.Gateway.URL, secret, "git_endpoint"
		if err := os.WriteFile(s.Path("peer.secret"), []byte(rand.Text()+rand.Text()), 0o600); err != nil {
			return err
		}
	}
	if s.Prepare != nil {
		if err := s.Prepare(s); err != nil {
			return err
		}
	}
	if s.Postgres != "" {
		s.Gateway.Store = "store postgres {env.DATABASE_URL}"
	}
	for _, first := range slices.Compact([]*Caddy{s.Gateway, s.Endpoint}) {
		replicas, err := s.replicate(first)
		if s.Fleet = append(s.Fleet, replicas...); err != nil {
			return err
		}
	}
	for _, c := range s.Fleet {
		if err := c.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Races returns what programs that were built with the race detector have reported.
func (s *Stack) Races() (reports string) {
	paths, _ := filepath.Glob(s.Path("race.*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		reports += string(text)
	}
	return reports
}
