// Package upload serves fetches. Refs always come from the upstream. Objects come from the pack cache where it can
// answer, and otherwise from the upstream too. A grant is spent where its pack starts.
package upload

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/packcache"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// allowedArgs are the arguments of each command that go on to the upstream.
var allowedArgs = map[string][]string{
	gitwire.LsRefs: {"symrefs", "peel", "unborn", "ref-prefix"},
	gitwire.Fetch: {
		"want", "have", "done", "thin-pack", "ofs-delta", "no-progress", "include-tag", "wait-for-done",
		"shallow", "deepen", "deepen-relative", "deepen-since", "deepen-not", "filter",
	},
}

// Server serves fetches under one configuration.
type Server struct {
	Repositories repository.Opener
	Packs        *packcache.Cache
	Limits       limits.Limits
	Log          *zap.Logger
}

// fetch is one request of a git fetch.
type fetch struct {
	x     *exchange.Exchange
	repo  *repository.Repository
	packs *packcache.Cache
	log   *zap.Logger
}

// open returns the granted repository, for a git that speaks protocol version 2.
func (s *Server) open(x *exchange.Exchange) (*repository.Repository, error) {
	repo, err := s.Repositories.OpenGranted(x.Context(), x.Claims)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(":"+x.Request.Header.Get("Git-Protocol")+":", ":version=2:") {
		return nil, refusal.Invalid.Errorf(
			"the gateway needs git protocol version 2; run git config protocol.version 2",
		)
	}
	return repo, nil
}

// Advertise answers with the capabilities.
func (s *Server) Advertise(x *exchange.Exchange) error {
	repo, err := s.open(x)
	if err != nil {
		return err
	}
	caps, err := repo.FetchCaps(x.Context())
	if err != nil {
		return err
	}
	return x.Answer(x.Service.MediaType("advertisement"), gitwire.EncodeCapabilities(caps))
}

// Command answers one command. Git hides the body of a failed POST, so a refusal goes in an ERR packet.
func (s *Server) Command(x *exchange.Exchange) error {
	repo, err := s.open(x)
	if err != nil {
		return err
	}
	f := &fetch{x: x, repo: repo, packs: s.Packs, log: s.Log}
	err = f.runCommand()
	if err == nil || x.Begun() || refusal.KindOf(err) == refusal.Unauthenticated {
		return err
	}
	x.Note(zap.NamedError("refusal", err))
	return x.Answer(x.Service.MediaType("result"), gitwire.ErrorPacket(exchange.Message(err)))
}

// DownloadLFS streams one object. The storage's URL and its credentials stay here.
func (s *Server) DownloadLFS(x *exchange.Exchange, object lfs.Object) error {
	repo, err := s.Repositories.OpenGranted(x.Context(), x.Claims)
	if err != nil {
		return err
	}
	x.Note(zap.Stringer("lfs_object", object))
	if object.Size > s.Limits.LFSSize {
		return refusal.Denied.Errorf("the LFS object is larger than the gateway's limit of %s; "+
			"ask its operator to raise max_lfs_size", humanize.IBytes(uint64(s.Limits.LFSSize)))
	}
	content, err := repo.Remote.DownloadLFS(x.Context(), object)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := x.Begin("application/x-git-lfs-object"); err != nil {
		return err
	}
	return object.Copy(x.Response, content)
}

func (f *fetch) runCommand() error {
	cmd, err := f.readCommand()
	if errors.Is(err, io.EOF) {
		return f.x.Answer(f.x.Service.MediaType("result"), nil) // git's probe before a large request
	}
	if err != nil {
		return refusal.Invalid.Errorf("the gateway cannot take this fetch: %v", err)
	}
	f.x.Note(zap.String("command", cmd.Name))
	if cmd.Name == gitwire.LsRefs {
		return f.repo.RelayRefs(f.x.Context(), f.x.Claims.ID, cmd, f.x.Result())
	}
	return f.sendObjects(cmd)
}

func (f *fetch) readCommand() (*gitwire.Command, error) {
	var body io.Reader = f.x.Request.Body
	if f.x.Request.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = unzipped
	}
	cmd, err := gitwire.ReadCommand(pktline.NewReader(body))
	if err != nil {
		return nil, err
	}
	allowed, ok := allowedArgs[cmd.Name]
	if !ok {
		return nil, errors.New("it serves only ls-refs and fetch")
	}
	for _, arg := range cmd.Args {
		if name, _, _ := strings.Cut(arg, " "); !slices.Contains(allowed, name) {
			return nil, errors.New("it has an argument that was not offered")
		}
	}
	cmd.Caps = cmd.Caps.Format().Caps()
	return cmd, nil
}

func (f *fetch) sendObjects(cmd *gitwire.Command) error {
	if packcache.Cacheable(cmd) {
		if request := packcache.NewRequest(cmd, f.repo.RefsOfGrant(f.x.Context(), f.x.Claims.ID, cmd)); request != nil {
			err := f.fetchCached(request, cmd.Caps.Format())
			if _, worded := refusal.As(err); err == nil || f.x.Begun() || worded || f.x.Context().Err() != nil {
				return err
			}
			f.log.Warn("the cache failed; asking the upstream", zap.String("repo", string(f.x.Claims.Repo.Value)),
				zap.Error(err))
		}
	}
	f.x.Note(zap.String("source", "upstream"))
	response, err := f.repo.Remote.Command(f.x.Context(), cmd)
	if err != nil {
		return err
	}
	return f.relay(response)
}

func (f *fetch) fetchCached(request *packcache.Request, format gitwire.Format) (err error) {
	ctx := f.x.Context()
	request.Remote = f.repo.Remote
	request.Mirror, err = f.repo.Mirror(format)
	if err != nil {
		return err
	}
	defer request.Mirror.Release()
	if f.x.Request.Header.Get(gitwire.ReadyHeader) != "" {
		ready, err := f.packs.Ready(ctx, request)
		if err != nil {
			return errors.New(err.Error()) // whatever its kind, the upstream can still answer
		}
		if ready != nil {
			defer ready.Close()
			if err := f.x.Admission.Spend(f.x.Context()); err != nil {
				return err
			}
			f.x.Note(zap.String("source", "ready"))
			if err := f.x.Begin(gitwire.ReadyMediaType); err != nil {
				return err
			}
			return ready.Send(f.x.Result())
		}
	}
	response, err := f.packs.Response(ctx, request)
	if err != nil {
		return err
	}
	f.x.Note(zap.String("source", "cache"))
	return f.relay(response)
}

// relay passes a fetch response on, and spends the grant where its pack starts.
func (f *fetch) relay(response io.ReadCloser) error {
	defer response.Close()
	var head bytes.Buffer
	packets := pktline.NewReader(response)
	hasPack, err := gitwire.CopyUntilPack(&head, packets)
	if remote, ok := errors.AsType[pktline.RemoteError](err); ok {
		return upstream.Failure("%s", remote)
	} else if err != nil {
		return repository.Unreadable(err)
	}
	if hasPack {
		if err := f.x.Admission.Spend(f.x.Context()); err != nil {
			return err
		}
		head.Write(gitwire.PackfileHeader())
	}
	_, err = io.Copy(f.x.Result(), io.MultiReader(&head, packets))
	return err
}
