package endpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// maxListing bounds a list of refs from the upstream: about three million refs.
const maxListing = 256 << 20

// repository is the endpoint at work on one repository of an upstream.
type repository struct {
	*Endpoint
	remote *upstream.Remote
}

func unreadable(err error) error {
	return upstream.Failure("the upstream's answer cannot be read (%v); try again", err)
}

// fetchCaps returns the upstream's capabilities, less those that would lead a client around the gateway.
func (r repository) fetchCaps(ctx context.Context) (gitwire.Caps, error) {
	if caps, ok := r.capabilities.get(r.remote.Key); ok {
		return caps, nil
	}
	body, err := r.remote.Advertisement(ctx, gitwire.UploadPack)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	offered, err := gitwire.ReadCapabilities(pktline.NewReader(io.LimitReader(body, 1<<20)))
	if errors.Is(err, gitwire.ErrNotV2) {
		return nil, upstream.Failure("the upstream does not speak git protocol version 2; ask its operator to turn that on")
	} else if err != nil {
		return nil, unreadable(err)
	}
	features, _ := offered.Value(gitwire.Fetch)
	fetch := strings.Join(gitwire.Caps(strings.Fields(features)).Only("shallow", "filter", "wait-for-done"), " ")
	caps := append(offered.Only(gitwire.LsRefs, "object-format", "server-option"), strings.TrimSuffix("fetch="+fetch, "="), agent())
	r.capabilities.put(r.remote.Key, caps)
	return caps, nil
}

func agent() string { return "agent=gitgrant/" + version.Build }

// listing is an answer to ls-refs, parsed only if a fetch follows.
type listing struct {
	digest string
	refs   func() ([]gitwire.Ref, error)
}

// listRefs always asks the upstream, and copies its answer to w. It keeps the answer for a fetch that follows.
func (r repository) listRefs(ctx context.Context, cmd *gitwire.Command, w io.Writer) (*listing, error) {
	body, err := r.remote.Command(ctx, cmd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var raw bytes.Buffer
	if _, err := io.Copy(io.MultiWriter(w, &raw), io.LimitReader(body, maxListing)); err != nil {
		return nil, unreadable(err)
	}
	if !bytes.HasSuffix(raw.Bytes(), []byte(pktline.FlushPkt)) {
		return nil, unreadable(errors.New("the list of refs is cut short or too long"))
	}
	sum := sha256.Sum256(raw.Bytes())
	digest := string(sum[:])
	l, known := r.listings.get(digest)
	if !known {
		l = &listing{digest, sync.OnceValues(func() ([]gitwire.Ref, error) { return gitwire.ReadRefs(pktline.NewReader(&raw)) })}
		r.listings.put(digest, l)
	}
	return l, nil
}

// grantRefs returns the refs as the upstream listed them under this grant, or nil.
// Where another replica has served that listing, a clone is worth asking again.
func (c *call) grantRefs(cmd *gitwire.Command) (refs []gitwire.Ref) {
	digest, _ := c.listingOfGrant.get(c.claims.ID)
	if l, ok := c.listings.get(digest); ok {
		refs, _ = l.refs()
	} else if cmd.Values("have") == nil && cmd.Values("filter") == nil {
		refs, _ = c.currentRefs(c.r.Context(), "HEAD", gitwire.BranchPrefix, gitwire.TagPrefix)
	}
	return refs // after a failure the upstream answers the fetch itself
}

// currentRefs asks the upstream for the refs that have one of the prefixes.
func (r repository) currentRefs(ctx context.Context, prefixes ...string) ([]gitwire.Ref, error) {
	caps, err := r.fetchCaps(ctx)
	if err != nil {
		return nil, err
	}
	cmd := &gitwire.Command{Name: gitwire.LsRefs, Caps: caps.Format().Caps(), Args: []string{"symrefs", "peel"}}
	for _, prefix := range prefixes {
		cmd.Args = append(cmd.Args, "ref-prefix "+prefix)
	}
	l, err := r.listRefs(ctx, cmd, io.Discard)
	if err != nil {
		return nil, err
	}
	refs, err := l.refs()
	if err != nil {
		return nil, unreadable(err)
	}
	return refs, nil
}

// headOf returns the branch that HEAD names, or "".
func headOf(refs []gitwire.Ref) gitwire.RefName {
	if at := slices.IndexFunc(refs, func(ref gitwire.Ref) bool { return ref.Name == "HEAD" }); at >= 0 {
		return refs[at].Target
	}
	return ""
}

// tipOf returns the value of a ref, or "".
func tipOf(refs []gitwire.Ref, name gitwire.RefName) gitwire.OID {
	if at := slices.IndexFunc(refs, func(ref gitwire.Ref) bool { return ref.Name == name }); at >= 0 {
		return refs[at].ID
	}
	return ""
}

// defaultBranchAmong is defaultBranch for known refs. It asks again where the branch that it remembers is gone.
func (r repository) defaultBranchAmong(ctx context.Context, refs []gitwire.Ref) (gitwire.RefName, error) {
	if name, ok := r.defaultBranches.get(r.remote.Key); ok && tipOf(refs, name) == "" {
		r.defaultBranches.drop(r.remote.Key)
	}
	return r.defaultBranch(ctx)
}

// defaultBranch asks for HEAD, which a push advertisement leaves out.
func (r repository) defaultBranch(ctx context.Context) (gitwire.RefName, error) {
	if name, ok := r.defaultBranches.get(r.remote.Key); ok {
		return name, nil
	}
	refs, err := r.currentRefs(ctx, "HEAD")
	name := headOf(refs)
	if name != "" {
		r.defaultBranches.put(r.remote.Key, name)
	}
	return name, err
}

// readAdvertisement asks the upstream for its branches and tags.
func (r repository) readAdvertisement(ctx context.Context) (*gitwire.Advertisement, error) {
	body, err := r.remote.Advertisement(ctx, gitwire.ReceivePack)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	packets := pktline.NewReader(io.LimitReader(body, maxListing))
	adv, err := gitwire.ReadAdvertisement(packets)
	if err != nil {
		return nil, unreadable(err)
	}
	_, _ = io.Copy(io.Discard, packets) // reaching the end frees the connection for reuse
	if !adv.Caps.Has(gitwire.CapReport) || !adv.Caps.Has(gitwire.CapSideband) {
		return nil, upstream.Failure("the upstream does not report on pushes; ask the gateway's operator to check it")
	}
	r.advertisements.put(r.remote.Key, adv)
	return adv, nil
}

func (c *call) advertisePush() error {
	// The inspection will need the default branch, and would report a failure.
	var asking sync.WaitGroup
	asking.Go(func() { _, _ = c.defaultBranch(c.r.Context()) })
	defer asking.Wait()
	adv, err := c.readAdvertisement(c.r.Context())
	if err != nil {
		return err
	}
	// The mirror catches up while git builds its pack.
	if m, err := c.mirrors.Use(c.remote, adv.Caps.Format()); err == nil {
		m.Prefetch(gitwire.Tips(adv.Refs))
		m.Release()
	}
	// Push options are offered so that they can be refused with a reason.
	caps := append(adv.Caps.Only(gitwire.CapReport, gitwire.CapSideband, gitwire.CapAtomic, "delete-refs", "quiet", "object-format"),
		"ofs-delta", gitwire.CapPushOptions, agent())
	offer := gitwire.Advertisement{Refs: adv.Refs, Caps: caps}
	return c.answer("advertisement", append(c.service.Preamble(), offer.Encode()...))
}
