package endpoint

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/packcache"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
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

func (c *call) advertiseFetch() error {
	caps, err := c.fetchCaps(c.r.Context())
	if err != nil {
		return err
	}
	return c.answer("advertisement", gitwire.EncodeCapabilities(caps))
}

// uploadPack answers one command. Git hides the body of a failed POST, so a refusal goes in an ERR packet.
func (c *call) uploadPack() error {
	err := c.runCommand()
	if err == nil || c.begun {
		return err
	}
	status, message := wording(err)
	if status == http.StatusUnauthorized {
		return err
	}
	c.note(zap.NamedError("refusal", err))
	return c.answer("result", gitwire.ErrorPacket(message))
}

func (c *call) runCommand() error {
	cmd, err := c.readCommand()
	if errors.Is(err, io.EOF) {
		return c.answer("result", nil) // git's probe before a large request
	}
	if err != nil {
		return refusal.Invalid.Errorf("the gateway cannot take this fetch: %v", err)
	}
	c.note(zap.String("command", cmd.Name))
	if cmd.Name == gitwire.LsRefs {
		l, err := c.listRefs(c.r.Context(), cmd, &resultWriter{c})
		if err == nil {
			c.listingOfGrant.put(c.claims.ID, l.digest)
		}
		return err
	}
	return c.fetch(cmd)
}

func (c *call) readCommand() (*gitwire.Command, error) {
	var body io.Reader = c.r.Body
	if c.r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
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

func (c *call) fetch(cmd *gitwire.Command) error {
	if packcache.Cacheable(cmd) {
		if request := packcache.NewRequest(cmd, c.grantRefs(cmd)); request != nil {
			err := c.fetchCached(request, cmd.Caps.Format())
			if _, worded := refusal.As(err); err == nil || c.begun || worded || c.r.Context().Err() != nil {
				return err
			}
			c.Log.Warn("the cache failed; asking the upstream", zap.String("repo", string(c.repo)), zap.Error(err))
		}
	}
	c.note(zap.String("source", "upstream"))
	response, err := c.remote.Command(c.r.Context(), cmd)
	if err != nil {
		return err
	}
	return c.relay(response)
}

func (c *call) fetchCached(request *packcache.Request, format gitwire.Format) (err error) {
	ctx := c.r.Context()
	request.Remote = c.remote
	if request.Mirror, err = c.mirrors.Use(c.remote, format); err != nil {
		return err
	}
	defer request.Mirror.Release()
	if c.r.Header.Get(gitwire.ReadyHeader) != "" {
		ready, err := c.packs.Ready(ctx, request)
		if err != nil {
			return errors.New(err.Error()) // whatever its kind, the upstream can still answer
		}
		if ready != nil {
			defer ready.Close()
			if err := c.spend(); err != nil {
				return err
			}
			c.note(zap.String("source", "ready"))
			c.begin(gitwire.ReadyMediaType)
			return ready.Send(&resultWriter{c})
		}
	}
	response, err := c.packs.Response(ctx, request)
	if err != nil {
		return err
	}
	c.note(zap.String("source", "cache"))
	return c.relay(response)
}

// relay passes a fetch response on, and spends the grant where its pack starts.
func (c *call) relay(response io.ReadCloser) error {
	defer response.Close()
	var head bytes.Buffer
	packets := pktline.NewReader(response)
	hasPack, err := gitwire.CopyUntilPack(&head, packets)
	if remote, ok := errors.AsType[pktline.RemoteError](err); ok {
		return upstream.Failure("%s", remote)
	} else if err != nil {
		return unreadable(err)
	}
	if hasPack {
		if err := c.spend(); err != nil {
			return err
		}
		head.Write(gitwire.PackfileHeader())
	}
	_, err = io.Copy(&resultWriter{c}, io.MultiReader(&head, packets))
	return err
}

// resultWriter begins the answer at its first write, and flushes each, so that progress and keepalives get through.
type resultWriter struct{ c *call }

func (w *resultWriter) Write(p []byte) (int, error) {
	if err := context.Cause(w.c.r.Context()); err != nil && w.c.service == gitwire.UploadPack {
		return 0, err // a push still has a reason to tell
	}
	if !w.c.begun {
		w.c.begin(w.c.service.MediaType("result"))
	}
	n, err := w.c.w.Write(p)
	if err == nil {
		err = http.NewResponseController(w.c.w).Flush()
	}
	return n, err
}
