// Package gitwire parses and writes the messages of git's smart protocol.
package gitwire

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

// Service is one of git's two transfer programs.
type Service string

// The services.
const (
	UploadPack  Service = "git-upload-pack"
	ReceivePack Service = "git-receive-pack"
)

// MediaType returns the content type of the service's "advertisement", "request" or "result".
func (s Service) MediaType(part string) string { return "application/x-" + string(s) + "-" + part }

// OID is an object id in lower-case hex.
type OID string

// Valid reports whether id has the shape of a SHA-1 or SHA-256 id.
func (id OID) Valid() bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(string(id), "0123456789abcdef") == ""
}

// IsZero reports whether id stands for "no object".
func (id OID) IsZero() bool { return strings.Trim(string(id), "0") == "" }

// Short returns the first digits of id, for messages.
func (id OID) Short() string { return string(id[:min(len(id), 10)]) }

// Format returns the object format that id belongs to.
func (id OID) Format() Format {
	if len(id) == 64 {
		return SHA256
	}
	return SHA1
}

// Format is a repository's hash function.
type Format string

// The object formats.
const (
	SHA1   Format = "sha1"
	SHA256 Format = "sha256"
)

func (f Format) hash() hash.Hash {
	if f == SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// Caps returns what a request must say to use the format. SHA-1 goes without saying, also to old servers.
func (f Format) Caps() Caps {
	if f == SHA256 {
		return Caps{"object-format=sha256"}
	}
	return nil
}

// Zero returns the id that stands for "no object".
func (f Format) Zero() OID { return OID(strings.Repeat("00", f.hash().Size())) }

// EmptyTree returns the id of the tree with no entries, which git knows without storing it.
func (f Format) EmptyTree() OID {
	h := f.hash()
	h.Write([]byte("tree 0\x00"))
	return OID(hex.EncodeToString(h.Sum(nil)))
}

// EmptyPack returns a pack of no objects.
func (f Format) EmptyPack() []byte {
	pack := []byte("PACK\x00\x00\x00\x02\x00\x00\x00\x00")
	h := f.hash()
	h.Write(pack)
	return h.Sum(pack)
}

// PackObjects returns the number of objects that a pack's header announces.
func PackObjects(pack io.ReaderAt) (int, error) {
	var header [12]byte
	if _, err := pack.ReadAt(header[:], 0); err != nil || string(header[:4]) != "PACK" {
		return 0, errors.New("no pack header")
	}
	return int(binary.BigEndian.Uint32(header[8:])), nil
}

// CopyChecked copies a pack or pack index of the given size and checks the
// checksum that ends it, which it returns in hex.
func (f Format) CopyChecked(w io.Writer, r io.Reader, size int64) (string, error) {
	h := f.hash()
	trailer := make([]byte, h.Size())
	body := io.LimitReader(r, size-int64(len(trailer)))
	if _, err := io.CopyBuffer(io.MultiWriter(w, h), body, make([]byte, 256<<10)); err != nil {
		return "", err
	}
	if _, err := io.ReadFull(r, trailer); err != nil {
		return "", fmt.Errorf("the pack is cut short: %w", err)
	}
	if !bytes.Equal(trailer, h.Sum(nil)) {
		return "", errors.New("the pack does not match its checksum")
	}
	_, err := w.Write(trailer)
	return hex.EncodeToString(trailer), err
}
