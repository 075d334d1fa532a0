package secrets

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// Match is a secret. It must not leave the gateway's memory.
type Match struct {
	Detector string
	Line     int
	Secret   string
	// Saved is the secret as it stands in the content, which may be escaped or encoded.
	Saved string
	// WholeFile marks a kind of file that is a secret as such. Secret is then the content's id.
	WholeFile bool
}

// Fingerprint names the value without giving it away.
func (m Match) Fingerprint() string {
	sum := sha256.Sum256([]byte(m.Secret))
	return hex.EncodeToString(sum[:10])
}

// file is what the scan of one chunk knows of its file.
type file struct {
	paths []string
	names map[string]bool // whether each name seen so far is harmless
}

func (f *file) isFor(r *rule) bool {
	return r.path == nil || slices.ContainsFunc(f.paths, r.path.MatchString)
}

// isLockFile is the one thing that a name exempts: there, the generic rule passes a value that is exactly a hash.
func (f *file) isLockFile() bool {
	return len(f.paths) > 0 &&
		!slices.ContainsFunc(f.paths, func(path string) bool { return !lockFile.MatchString(path) })
}
