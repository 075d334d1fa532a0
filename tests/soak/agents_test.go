package soak

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/ed25519"
	cryptorand "crypto/rand"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// agent speaks the gateway's protocol with a key of its own, and runs no git.
type agent struct {
	*soak
	number int
	client *apiclient.Machine
}

func (s *soak) newAgent(number int) *agent {
	_, key, _ := ed25519.GenerateKey(nil)
	ca, caErr := apiclient.ReadCA(s.Path("ca.pem"))
	client, err := apiclient.NewMachine(s.Gateway.URL, key, ca)
	s.must(errors.Join(caErr, err))
	client.Now = func() time.Time { return time.Now().Add(time.Duration(s.skew.Load() * int64(number%3-1))) }
	s.t.Cleanup(client.Close)
	invitation, err := api.Invite.Call(s.t.Context(), s.approver, api.InviteRequest{User: "ada", TTL: time.Hour})
	s.must(err)
	_, err = client.Enrol(s.t.Context(), invitation.Token, fmt.Sprint("agent-", number))
	s.must(err)
	return &agent{s, number, client}
}

// call gets a grant and makes one request under it.
func (a *agent) call(ctx context.Context, op grant.Op, updates []gitwire.Update, path string, body []byte) (pktline.Reader, error) {
	target := api.Target{Origin: a.GitURL, Repo: reponame.Name(repoName(a.number))}
	answer, err := apiclient.Call(ctx, a.client, api.Grant, api.GrantRequest{Target: target, Op: op, Updates: updates})
	if err != nil || answer.Grant == "" {
		return pktline.Reader{}, cmp.Or(err, fmt.Errorf("refused: %v", answer.Refused))
	}
	req, err := http.NewRequestWithContext(ctx, map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == nil], answer.RepoURL+"/"+path, bytes.NewReader(body))
	if err != nil {
		return pktline.Reader{}, err
	}
	req.Header.Set("Git-Protocol", "version=2")
	resp, err := a.client.Do(req, answer.Grant)
	if err != nil {
		return pktline.Reader{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if a.note(nil, fmt.Sprint(resp.Header, string(text[:min(len(text), 2000)])), nil); resp.StatusCode != http.StatusOK {
		err = errors.New(resp.Status)
	}
	return pktline.NewReader(bytes.NewReader(text)), err
}

func (a *agent) step(ctx context.Context, random *rand.Rand, sure bool) error {
	packets, err := a.call(ctx, grant.Push, nil, "info/refs?service=git-receive-pack", nil)
	if err != nil {
		return err
	}
	advertised, err := gitwire.ReadAdvertisement(packets)
	if err != nil {
		return err
	}
	tips := map[gitwire.RefName]gitwire.OID{}
	for _, ref := range advertised.Refs {
		tips[ref.Name] = ref.ID
	}
	push := func(folder, message string) error {
		ref := gitwire.FullRef(fmt.Sprint(folder, "/", a.number))
		id, pack := packOfCommit(cmp.Or(tips[ref], tips["refs/heads/main"]), fmt.Sprint(message, " by agent ", a.number))
		return a.push(ctx, gitwire.Update{Ref: ref, Old: cmp.Or(tips[ref], gitwire.SHA1.Zero()), New: id}, pack)
	}
	switch choice := random.IntN(10); {
	case sure || choice < 4:
		return push("agent", "Work")
	case choice < 6: // twice at once, as after a shell's timeout
		var both errgroup.Group
		both.Go(func() error { return push("held", "Work") })
		both.Go(func() error { return push("held", "Work") })
		return both.Wait()
	case choice == 6:
		return push("forbidden", "Work")
	case choice == 7:
		return push("agent", "ghp_"+(cryptorand.Text() + strings.ToLower(cryptorand.Text()))[8:44])
	}
	fetch := gitwire.Command{Name: gitwire.Fetch, Args: []string{"want " + string(tips["refs/heads/main"]), "done"}}
	_, err = a.call(ctx, grant.Fetch, nil, "git-upload-pack", fetch.Encode())
	return err
}

func (a *agent) push(ctx context.Context, update gitwire.Update, pack []byte) error {
	updates := []gitwire.Update{update}
	packets, err := a.call(ctx, grant.Push, updates, "git-receive-pack", append(gitwire.EncodePush(updates, gitwire.Caps{gitwire.CapReport, gitwire.CapSideband}), pack...))
	if err != nil {
		return err
	}
	report, err := gitwire.ReadReport(packets, io.Discard)
	if reason, answered := report[update.Ref]; err != nil || !answered || reason != "" {
		return cmp.Or(err, errors.New(reason))
	}
	a.note(&change{repoName(a.number), update}, "", nil)
	return nil
}

// packOfCommit makes a commit of the empty tree.
func packOfCommit(parent gitwire.OID, message string) (gitwire.OID, []byte) {
	const who = "Agent <agent@example.com> 1700000000 +0000"
	commit := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %[3]s\n\n%s\n", gitwire.SHA1.EmptyTree(), parent, who, message)
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x02")
	for kind, content := range []string{commit, ""} {
		pack.Write([]byte{0x80 | byte(kind+1)<<4 | byte(len(content)&15), byte(len(content) >> 4)})
		deflate := zlib.NewWriter(pack)
		_, _ = io.WriteString(deflate, content) // to memory
		deflate.Close()
	}
	sum := sha1.Sum(pack.Bytes())
	return gitwire.OID(fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "commit %d\x00%s", len(commit), commit)))), append(pack.Bytes(), sum[:]...)
}

// gitClient is real git on a machine with a service of its own.
type gitClient struct {
	*soak
	number  int
	env     stack.Env
	service *stack.Process
}

func (s *soak) newGitClient(number int) *gitClient {
	env, service, err := s.Machine("ada", fmt.Sprint("machine-", number))
	s.must(err)
	return &gitClient{s, number, env, service}
}

const gitScript = `set -e
rm -rf work && git clone -q "$URL" work && cd work
git switch -q "$BRANCH" || git switch -qc "$BRANCH"
git rev-parse -q --verify "origin/$BRANCH" || echo 0000000000000000000000000000000000000000
head -c "$SIZE" /dev/urandom >noise && git add . && git commit -qm Work
git rev-parse HEAD
exec git push origin "$BRANCH"`

func (c *gitClient) step(ctx context.Context, random *rand.Rand, sure bool) error {
	branch, size := fmt.Sprint("agent/git-", c.number), 100
	if !sure && random.IntN(3) == 0 {
		branch = fmt.Sprint("held/git-", c.number)
	}
	if random.IntN(8) == 0 {
		size = 1100 << 10
	}
	cmd := c.env.With("URL="+c.RepoURL(repoName(c.number)), "BRANCH="+branch, fmt.Sprint("SIZE=", size)).Command(ctx, c.env.Get("GITGRANT_HOME"), "sh", "-c", gitScript)
	out, err := stack.Output(cmd)
	if ids := strings.Fields(out); err == nil {
		c.note(&change{repoName(c.number), gitwire.Update{Ref: gitwire.FullRef(branch), Old: gitwire.OID(ids[0]), New: gitwire.OID(ids[1])}}, "", nil)
	}
	return err
}
