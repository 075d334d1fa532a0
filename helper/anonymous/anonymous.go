// Package anonymous reads a public repository with git's own HTTP transport, and with none of the person's credentials.
//
// Git finds credentials in many places: helpers, askpass programs, .netrc, extra headers, cookies and client
// certificates. Rather than turn each off, this starts git with an empty home and no config, and hands it only the
// settings that say how to reach a host and whom to trust.
package anonymous

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/gitconfig"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// ErrNotPublic means that the forge gives nothing without a credential, or could not be asked.
var ErrNotPublic = errors.New("the repository cannot be read without a credential")

var (
	keptVariables = strings.Fields(`PATH SYSTEMROOT TMPDIR TMP TEMP LD_LIBRARY_PATH GIT_EXEC_PATH
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY GIT_HTTP_PROXY_AUTHMETHOD GIT_PROXY_SSL_CAINFO
		GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_SSL_NO_VERIFY SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE`)
	keptSettings = strings.Fields(`http.proxy http.proxyauthmethod http.proxysslcainfo http.version http.curloptresolve
		http.sslcainfo http.sslcapath http.sslverify http.sslbackend http.schannelcheckrevoke http.pinnedpubkey`)
)

// Git runs commands for one URL, in an empty repository that is also their home.
type Git struct {
	dir     string
	environ []string
}

// New returns a Git, which must be closed.
func New(url string) (*Git, error) {
	dir, err := os.MkdirTemp("", "gitgrant-anonymous-")
	if err != nil {
		return nil, err
	}
	g := &Git{dir: dir}
	if err := g.makeRepository(); err != nil {
		g.Close()
		return nil, fmt.Errorf("make a scratch repository: %w", err)
	}
	own := local.Unwired(os.Environ())
	for _, entry := range own {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains(keptVariables, strings.ToUpper(name)) {
			g.environ = append(g.environ, entry)
		}
	}
	g.environ = append(g.environ, "HOME="+dir, "USERPROFILE="+dir, "GIT_DIR="+dir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	g.environ = append(g.environ, connectionSettings(url, own)...)
	return g, nil
}

func (g *Git) makeRepository() error {
	for _, name := range []string{"objects", "refs"} {
		if err := os.Mkdir(filepath.Join(g.dir, name), 0o700); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(g.dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600)
}

// connectionSettings returns the kept settings as variables, since a proxy's password must not stand in arguments.
func connectionSettings(url string, environ []string) (variables []string) {
	cmd := exec.Command("git", "config", "-z", "--get-urlmatch", "http", url)
	cmd.Env = environ
	out, _ := cmd.Output() // it fails where there are none
	count := 0
	for _, entry := range gitconfig.Values(string(out)) {
		if slices.Contains(keptSettings, entry.Key) {
			variables = append(variables,
				fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, entry.Key),
				fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, entry.Value))
			count++
		}
	}
	return append(variables, fmt.Sprint("GIT_CONFIG_COUNT=", count))
}

// Close removes the empty home.
func (g *Git) Close() { os.RemoveAll(g.dir) }

// Command returns a git command.
func (g *Git) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = g.dir, g.environ
	return cmd
}

// Fetch serves git's side of a connection to upload-pack: a blank line, and then protocol v2.
// With ErrNotPublic it has neither read nor written anything.
func Fetch(url string, fromGit io.Reader, toGit io.Writer) error {
	g, err := New(url)
	if err != nil {
		return err
	}
	defer g.Close()
	transport := g.Command("remote-https", url, url)
	var messages strings.Builder
	transport.Stderr = &messages
	requests, err := transport.StdinPipe()
	if err != nil {
		return err
	}
	responses, err := transport.StdoutPipe()
	if err != nil {
		return err
	}
	if err := transport.Start(); err != nil {
		return fmt.Errorf("start git's transport: %w", err)
	}
	err = converse(pktline.NewReader(fromGit), toGit, requests, bufio.NewReader(responses))
	requests.Close()
	responses.Close()
	_ = transport.Wait() // the conversation has shown how it went
	if err == nil || errors.Is(err, ErrNotPublic) {
		return err
	}
	return fmt.Errorf("reading %s without a credential broke off (%w); try again. %s", url, err, messages.String())
}

// converse passes one request and one response at a time. The transport marks the end of each
// response with a packet that git expects only of a helper that offers stateless-connect.
func converse(fromGit pktline.Reader, toGit, requests io.Writer, responses *bufio.Reader) error {
	_, _ = io.WriteString(requests, "stateless-connect git-upload-pack\n") // the answer shows a failure
	if line, _ := responses.ReadString('\n'); line != "\n" {
		return ErrNotPublic
	}
	if _, err := io.WriteString(toGit, "\n"); err != nil {
		return err
	}
	packets := pktline.NewReader(responses)
	if err := copyMessage(toGit, packets); err != nil {
		return err
	}
	for {
		first, err := fromGit.Next()
		if errors.Is(err, io.EOF) || err == nil && first.Kind == pktline.Flush {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := requests.Write(first.Raw); err != nil {
			return err
		}
		if err := copyMessage(requests, fromGit); err != nil {
			return err
		}
		if err := copyResponse(toGit, packets); err != nil {
			return err
		}
	}
}

// copyMessage copies packets up to and including a flush.
func copyMessage(w io.Writer, packets pktline.Reader) error {
	for {
		p, err := packets.Next()
		if err != nil {
			return pktline.NoEOF(err)
		}
		if _, err := w.Write(p.Raw); err != nil || p.Kind == pktline.Flush {
			return err
		}
	}
}

// copyResponse copies one response, and drops its end mark.
func copyResponse(w io.Writer, packets pktline.Reader) error {
	const endMark = "0002"
	if err := copyMessage(w, packets); err != nil {
		return err
	}
	if mark, _ := packets.Peek(len(endMark)); string(mark) != endMark {
		return pktline.ErrMalformed
	}
	_, err := packets.Discard(len(endMark))
	return err
}
