package repository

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

// Unreadable words an answer of the upstream's that breaks the protocol.
func Unreadable(err error) error {
	return upstream.Failure("the upstream's answer cannot be read (%v); try again", err)
}

// FetchCaps returns the upstream's capabilities, less those that would lead a client around the gateway.
func (r *Repository) FetchCaps(ctx context.Context) (gitwire.Caps, error) {
	if caps, ok := r.cache.capabilities.get(r.Remote.Key); ok {
		return caps, nil
	}
	body, err := r.Remote.Advertisement(ctx, gitwire.UploadPack)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	offered, err := gitwire.ReadCapabilities(pktline.NewReader(io.LimitReader(body, 1<<20)))
	if errors.Is(err, gitwire.ErrNotV2) {
		return nil, upstream.Failure(
			"the upstream does not speak git protocol version 2; ask its operator to turn that on",
		)
	} else if err != nil {
		return nil, Unreadable(err)
	}
	features, _ := offered.Value(gitwire.Fetch)
	fetch := strings.Join(gitwire.Caps(strings.Fields(features)).Only("shallow", "filter", "wait-for-done"), " ")
	caps := append(offered.Only(gitwire.LsRefs, "object-format", "server-option"),
		strings.TrimSuffix("fetch="+fetch, "="), AgentCap())
	r.cache.capabilities.put(r.Remote.Key, caps)
	return caps, nil
}

// AgentCap is the capability by which the gateway names itself to git.
func AgentCap() string { return "agent=gitgrant/" + version.Build }

// listing is an answer to ls-refs, parsed only if a fetch follows.
type listing struct {
	digest string
	refs   func() ([]gitwire.Ref, error)
}

// listRefs always asks the upstream, and copies its answer to w. It keeps the answer for a fetch that follows.
func (r *Repository) listRefs(ctx context.Context, cmd *gitwire.Command, w io.Writer) (*listing, error) {
	body, err := r.Remote.Command(ctx, cmd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var raw bytes.Buffer
	if _, err := io.Copy(io.MultiWriter(w, &raw), io.LimitReader(body, maxListing)); err != nil {
		return nil, Unreadable(err)
	}
	if !bytes.HasSuffix(raw.Bytes(), []byte(pktline.FlushPkt)) {
		return nil, Unreadable(errors.New("the list of refs is cut short or too long"))
	}
	sum := sha256.Sum256(raw.Bytes())
	digest := string(sum[:])
	l, known := r.cache.listings.get(digest)
	if !known {
		parse := func() ([]gitwire.Ref, error) { return gitwire.ReadRefs(pktline.NewReader(&raw)) }
		l = &listing{digest, sync.OnceValues(parse)}
		r.cache.listings.put(digest, l)
	}
	return l, nil
}

// RelayRefs answers ls-refs from the upstream, and keeps the answer for a fetch under the same grant.
func (r *Repository) RelayRefs(ctx context.Context, grantID string, cmd *gitwire.Command, w io.Writer) error {
	l, err := r.listRefs(ctx, cmd, w)
	if err != nil {
		return err
	}
	r.cache.listingOfGrant.put(grantID, l.digest)
	return nil
}

// RefsOfGrant returns the refs as the upstream listed them under this grant, or nil.
// Where another replica has served that listing, a clone is worth asking again.
func (r *Repository) RefsOfGrant(ctx context.Context, grantID string, cmd *gitwire.Command) (refs []gitwire.Ref) {
	digest, _ := r.cache.listingOfGrant.get(grantID)
	if l, ok := r.cache.listings.get(digest); ok {
		refs, _ = l.refs()
	} else if cmd.Values("have") == nil && cmd.Values("filter") == nil {
		refs, _ = r.CurrentRefs(ctx, "HEAD", gitwire.BranchPrefix, gitwire.TagPrefix)
	}
	return refs // after a failure the upstream answers the fetch itself
}

// CurrentRefs asks the upstream for the refs that have one of the prefixes.
func (r *Repository) CurrentRefs(ctx context.Context, prefixes ...string) ([]gitwire.Ref, error) {
	caps, err := r.FetchCaps(ctx)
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
		return nil, Unreadable(err)
	}
	return refs, nil
}

// HeadOf returns the branch that HEAD names, or "".
func HeadOf(refs []gitwire.Ref) gitwire.RefName {
	if at := slices.IndexFunc(refs, func(ref gitwire.Ref) bool { return ref.Name == "HEAD" }); at >= 0 {
		return refs[at].Target
	}
	return ""
}

// TipOf returns the value of a ref, or "".
func TipOf(refs []gitwire.Ref, name gitwire.RefName) gitwire.OID {
	if at := slices.IndexFunc(refs, func(ref gitwire.Ref) bool { return ref.Name == name }); at >= 0 {
		return refs[at].ID
	}
	return ""
}

// DefaultBranchAmong is DefaultBranch for known refs. It asks again where the branch that it remembers is gone.
func (r *Repository) DefaultBranchAmong(ctx context.Context, refs []gitwire.Ref) (gitwire.RefName, error) {
	if name, ok := r.cache.defaultBranches.get(r.Remote.Key); ok && TipOf(refs, name) == "" {
		r.cache.defaultBranches.drop(r.Remote.Key)
	}
	return r.DefaultBranch(ctx)
}

// DefaultBranch asks for HEAD, which a push advertisement leaves out.
func (r *Repository) DefaultBranch(ctx context.Context) (gitwire.RefName, error) {
	if name, ok := r.cache.defaultBranches.get(r.Remote.Key); ok {
		return name, nil
	}
	refs, err := r.CurrentRefs(ctx, "HEAD")
	name := HeadOf(refs)
	if name != "" {
		r.cache.defaultBranches.put(r.Remote.Key, name)
	}
	return name, err
}

// ReadAdvertisement asks the upstream for its branches and tags.
func (r *Repository) ReadAdvertisement(ctx context.Context) (*gitwire.Advertisement, error) {
	body, err := r.Remote.Advertisement(ctx, gitwire.ReceivePack)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	packets := pktline.NewReader(io.LimitReader(body, maxListing))
	adv, err := gitwire.ReadAdvertisement(packets)
	if err != nil {
		return nil, Unreadable(err)
	}
	_, _ = io.Copy(io.Discard, packets) // reaching the end frees the connection for reuse
	if !adv.Caps.Has(gitwire.CapReport) || !adv.Caps.Has(gitwire.CapSideband) {
		return nil, upstream.Failure("the upstream does not report on pushes; ask the gateway's operator to check it")
	}
	r.cache.advertisements.put(r.Remote.Key, adv)
	return adv, nil
}

// RecentAdvertisement returns what ReadAdvertisement found a moment ago, if it is still known.
func (r *Repository) RecentAdvertisement() (*gitwire.Advertisement, bool) {
	return r.cache.advertisements.get(r.Remote.Key)
}

// ForgetAdvertisement is for after a push, which outdates it.
func (r *Repository) ForgetAdvertisement() { r.cache.advertisements.drop(r.Remote.Key) }

// Values holds where each ref points.
type Values map[gitwire.RefName]gitwire.OID

// ValuesOf indexes refs by name.
func ValuesOf(refs []gitwire.Ref) Values {
	values := make(Values, len(refs))
	for _, ref := range refs {
		values[ref.Name] = ref.ID
	}
	return values
}

// Holds reports whether the ref has that value. One that does not exist has the zero id.
func (v Values) Holds(ref gitwire.RefName, id gitwire.OID) bool {
	if current, exists := v[ref]; exists {
		return current == id
	}
	return id.IsZero()
}
