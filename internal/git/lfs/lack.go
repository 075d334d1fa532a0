package lfs

import (
	"fmt"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// Each of these routes takes a list, and answers with the objects that the upstream lacks.
const (
	// MissingRoute takes a grant to fetch.
	MissingRoute = Route + "missing"
	// WantedRoute takes a grant to push, and also looks for a ref that points to each.
	WantedRoute = Route + "wanted"
)

// MaxSupplied bounds the objects of a push that only supplies content, since its request lists each one.
const MaxSupplied = 1000

// Lack is an object that the upstream does not have.
type Lack struct {
	Object
	// Ref, at Tip, has a pointer to the object in its history. Both are empty where none is known.
	Ref gitwire.RefName
	Tip gitwire.OID
}

// Unwanted is the refusal of content that comes without a push, and that no ref points to.
func Unwanted(o Object) string {
	return fmt.Sprintf("no branch or tag of the upstream points to LFS object %.10s; "+
		"run git push, which takes the content along", o.OID)
}

// EncodeLacks returns a packet for each, and a flush.
func EncodeLacks(lacks []Lack) []byte {
	var buf []byte
	for _, lack := range lacks {
		buf = pktline.Append(buf, fmt.Sprintf("%s %s %s", lack.Object, lack.Tip, lack.Ref))
	}
	return append(buf, pktline.FlushPkt...)
}

// ReadLacks reads that list. One that is cut short is an error.
func ReadLacks(r pktline.Reader) ([]Lack, error) {
	var lacks []Lack
	err := r.Lines(func(line string) error {
		name, rest, _ := strings.Cut(line, " ")
		tip, ref, _ := strings.Cut(rest, " ")
		object, err := ParseObject(name)
		lacks = append(lacks, Lack{object, gitwire.RefName(ref), gitwire.OID(tip)})
		return err
	})
	return lacks, err
}

// SetOf returns the objects as a set.
func SetOf(objects []Object) map[Object]bool {
	set := make(map[Object]bool, len(objects))
	for _, o := range objects {
		set[o] = true
	}
	return set
}
