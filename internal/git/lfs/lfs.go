// Package lfs names Git LFS objects, and lists them on their way to the gateway.
//
// An upload travels with its push, so that nothing reaches the upstream before the push is allowed. The
// request then has Header, a list follows its commands, and the listed contents follow its pack, unframed.
package lfs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// Fixed points.
const (
	Header = "Gitgrant-Lfs"
	// Route is where a download stands under a repository's URL at the endpoint, followed by Object.String.
	Route = "lfs/"
	// MaxPointer is the size above which Git LFS takes no blob for a pointer.
	MaxPointer = 1024
	MaxObjects = 100_000
	maxSize    = 1 << 44
)

// Object is one stored content.
type Object struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

func (o Object) String() string { return o.OID + "-" + strconv.FormatInt(o.Size, 10) }

// ParseObject reads what String wrote.
func ParseObject(text string) (Object, error) {
	oid, size, _ := strings.Cut(text, "-")
	n, err := strconv.ParseInt(size, 10, 64)
	o := Object{oid, n}
	if err != nil || n < 0 || n > maxSize || len(oid) != 2*sha256.Size || !gitwire.OID(oid).Valid() || o.String() != text {
		return Object{}, fmt.Errorf("%.100q does not name an LFS object", text)
	}
	return o, nil
}

// ParsePointer reads the blob that stands for an object in git.
func ParsePointer(text string) (Object, bool) {
	if !strings.HasPrefix(text, "version https://git-lfs.github.com/spec/v1") {
		return Object{}, false
	}
	field := func(key string) string {
		_, rest, _ := strings.Cut(text, "\n"+key)
		value, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(value)
	}
	o, err := ParseObject(field("oid sha256:") + "-" + field("size "))
	return o, err == nil
}

// Copy copies the object's content. It holds the last byte back unless the hash is right, so a wrong one never arrives whole.
func (o Object) Copy(w io.Writer, r io.Reader) error {
	hash, last := sha256.New(), make([]byte, min(o.Size, 1))
	body := io.LimitReader(r, o.Size-int64(len(last)))
	if _, err := io.CopyBuffer(io.MultiWriter(w, hash), body, make([]byte, min(o.Size+1, 128<<10))); err != nil {
		return err
	}
	_, err := io.ReadFull(r, last)
	if hash.Write(last); err != nil || hex.EncodeToString(hash.Sum(nil)) != o.OID {
		return fmt.Errorf("the content of LFS object %.10s does not match its hash", o.OID)
	}
	_, err = w.Write(last)
	return err
}

// TotalSize adds up the objects' sizes.
func TotalSize(objects []Object) (total int64) {
	for _, o := range objects {
		total += o.Size
	}
	return total
}

// EncodeList returns a packet for each object, and a flush.
func EncodeList(objects []Object) []byte {
	var buf []byte
	for _, o := range objects {
		buf = pktline.Append(buf, o.String())
	}
	return append(buf, pktline.FlushPkt...)
}

// ReadList reads that list.
func ReadList(r pktline.Reader) (objects []Object, _ error) {
	err := r.Lines(func(line string) error {
		o, err := ParseObject(line)
		if objects = append(objects, o); len(objects) > MaxObjects {
			return fmt.Errorf("the push has more than %d LFS objects; push the history in parts", MaxObjects)
		}
		return err
	})
	return objects, err
}
