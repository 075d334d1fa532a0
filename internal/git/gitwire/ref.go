package gitwire

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The two namespaces that a push may change.
const (
	BranchPrefix = "refs/heads/"
	TagPrefix    = "refs/tags/"
)

// MaxRefLength bounds a ref name.
const MaxRefLength = 1024

// RefName is a full ref name.
type RefName string

// IsBranch reports whether the ref is a branch.
func (n RefName) IsBranch() bool { return strings.HasPrefix(string(n), BranchPrefix) }

// IsTag reports whether the ref is a tag.
func (n RefName) IsTag() bool { return strings.HasPrefix(string(n), TagPrefix) }

// IsBranchOrTag reports whether the ref stands in a namespace that a push may change.
func (n RefName) IsBranchOrTag() bool { return n.IsBranch() || n.IsTag() }

// Short returns a branch or tag without its namespace.
func (n RefName) Short() string {
	if name, ok := strings.CutPrefix(string(n), BranchPrefix); ok {
		return name
	}
	return strings.TrimPrefix(string(n), TagPrefix)
}

// Valid applies the rules of git check-ref-format. It also asks for UTF-8,
// since the name must mean the same in JSON.
func (n RefName) Valid() bool {
	s := string(n)
	forbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	if len(s) > MaxRefLength || !utf8.ValidString(s) || !strings.HasPrefix(s, "refs/") || strings.HasSuffix(s, ".") ||
		strings.ContainsFunc(s, forbidden) || strings.Contains(s, "..") || strings.Contains(s, "@{") {
		return false
	}
	for part := range strings.SplitSeq(s, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}

// Ref is a ref and its value.
type Ref struct {
	Name   RefName
	ID     OID
	Peeled OID     // what an annotated tag points at, where the listing says
	Target RefName // what a symbolic ref points at, likewise
}

// Update is one command of a push.
type Update struct {
	Ref RefName `json:"ref"`
	Old OID     `json:"old"`
	New OID     `json:"new"`
}

func (u Update) String() string { return string(u.Old) + " " + string(u.New) + " " + string(u.Ref) }

// CheckUpdates refuses malformed updates, a mix of object formats, and a ref named twice.
func CheckUpdates(updates []Update) error {
	if len(updates) > MaxUpdates {
		return ErrTooManyUpdates
	}
	seen := make(map[RefName]bool, len(updates))
	for _, u := range updates {
		switch {
		case !u.Ref.Valid():
			return fmt.Errorf("%.200q is not a valid UTF-8 ref name of at most %d bytes", u.Ref, MaxRefLength)
		case !u.Old.Valid() || !u.New.Valid() || len(u.Old) != len(u.New) || len(u.Old) != len(updates[0].Old):
			return fmt.Errorf("the object ids for %q are not lower-case hex of one length", u.Ref)
		case seen[u.Ref]:
			return fmt.Errorf("%q is named twice", u.Ref)
		}
		seen[u.Ref] = true
	}
	return nil
}

// Tips returns the distinct values of refs, sorted.
func Tips(refs []Ref) []OID {
	var ids []OID
	for _, ref := range refs {
		if ref.ID != "" {
			ids = append(ids, ref.ID)
		}
	}
	return Distinct(ids)
}

// NewTips returns the distinct values that updates set, sorted.
func NewTips(updates []Update) []OID {
	var ids []OID
	for _, u := range updates {
		if !u.New.IsZero() {
			ids = append(ids, u.New)
		}
	}
	return Distinct(ids)
}

// Distinct sorts ids in place and drops repeats.
func Distinct(ids []OID) []OID {
	slices.Sort(ids)
	return slices.Compact(ids)
}

// FullRef reads a name as people type it, where a short one is a branch.
func FullRef(typed string) RefName {
	if !strings.HasPrefix(typed, "refs/") {
		typed = BranchPrefix + typed
	}
	return RefName(typed)
}
