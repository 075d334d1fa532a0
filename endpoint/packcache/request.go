package packcache

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Request is a fetch whose answer depends on objects alone, and so can be shared and stored.
type Request struct {
	Mirror *mirror.Mirror
	Remote *upstream.Remote

	command *gitwire.Command
	refs    []gitwire.Ref // as the upstream has just listed them
	wants   []gitwire.OID
	tags    []gitwire.Ref // annotated tags that are sent along where their target is
	tagsKey string
	// fresh: the client has nothing and no filter. whole: nor does it ask for a depth.
	fresh, whole bool
}

// Cacheable reports whether a fetch has a form that the cache can answer. The rest depend
// on ref values, or could reach history that the upstream has dropped.
func Cacheable(cmd *gitwire.Command) bool {
	var shallow, deepen bool
	for _, arg := range cmd.Args {
		switch name, value, _ := strings.Cut(arg, " "); name {
		case "want", "have", "done", "thin-pack", "ofs-delta", "no-progress", "include-tag":
		case "shallow":
			shallow = true
		case "deepen", "deepen-since":
			deepen = true
		case "filter":
			if !strings.HasPrefix(value, "blob:") && !strings.HasPrefix(value, "tree:") {
				return false
			}
		default:
			return false
		}
	}
	return !shallow || !deepen
}

// NewRequest takes a Cacheable fetch. It returns nil unless every want is among
// refs, so the cache never gives out what the upstream does not offer now.
func NewRequest(cmd *gitwire.Command, refs []gitwire.Ref) *Request {
	r := &Request{refs: refs, command: &gitwire.Command{Name: cmd.Name, Caps: cmd.Caps, Args: []string{"no-progress"}}}
	offered := make(map[gitwire.OID]bool, len(refs))
	for _, ref := range refs {
		offered[ref.ID], offered[ref.Peeled] = true, true
	}
	r.fresh, r.whole = cmd.Has("done"), true
	for _, arg := range cmd.Args {
		switch name, value, _ := strings.Cut(arg, " "); name {
		case "want":
			if id := gitwire.OID(value); !id.Valid() || !offered[id] {
				return nil
			}
			r.wants = append(r.wants, gitwire.OID(value))
			continue
		case "no-progress":
			continue
		case "have", "shallow", "filter":
			r.fresh = false
		case "deepen", "deepen-since":
			r.whole = false
		}
		r.command.Args = append(r.command.Args, arg)
	}
	if r.wants = gitwire.Distinct(r.wants); len(r.wants) == 0 {
		return nil
	}
	r.whole = r.whole && r.fresh
	wants := make([]string, len(r.wants))
	for i, id := range r.wants {
		wants[i] = "want " + string(id)
	}
	r.command.Args = append(wants, r.command.Args...)
	if cmd.Has("include-tag") {
		for _, ref := range refs {
			if _, wanted := slices.BinarySearch(r.wants, ref.ID); !wanted && ref.Peeled != "" && ref.Name.IsTag() && ref.Name.Valid() {
				r.tags = append(r.tags, ref)
			}
		}
	}
	r.tagsKey = digest(gitwire.Tips(r.tags))
	return r
}

func digest[T ~string](items []T) string {
	h := sha256.New()
	for _, item := range items {
		h.Write(append([]byte(item), 0))
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// key names a stored thing of this repository.
func (r *Request) key(parts ...string) string {
	return strings.Join(append([]string{r.Remote.Key, r.tagsKey}, parts...), " ")
}

// steady returns the wants that seldom lose history: the default branch and the tags.
func (r *Request) steady() []gitwire.OID {
	var ids []gitwire.OID
	for _, ref := range r.refs {
		if _, wanted := slices.BinarySearch(r.wants, ref.ID); wanted && (ref.Name == "HEAD" || ref.Name.IsTag()) {
			ids = append(ids, ref.ID)
		}
	}
	if ids == nil {
		return r.wants
	}
	return gitwire.Distinct(ids)
}

// history returns the tips that a fill of the mirror should bring.
func (r *Request) history() []gitwire.OID {
	return gitwire.Tips(slices.DeleteFunc(slices.Clone(r.refs), func(ref gitwire.Ref) bool {
		return ref.Name != "HEAD" && !ref.Name.IsBranchOrTag()
	}))
}
