// Package replay remembers used grants and proofs for as long as they could be
// used again, across restarts of the process.
package replay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
)

type entry [16]byte

// bucket holds the entries that expire within one minute, in memory and in a file of its own.
type bucket struct {
	entries map[entry]struct{}
	file    *os.File
}

// Ledger is a set of used ids. Its files are not synced: they outlive a killed
// process, which is the only restart quick enough to matter.
type Ledger struct {
	dir     string
	mu      sync.Mutex
	buckets map[int64]*bucket // by the minute after which they are dropped
}

// Open reads the ledger in dir.
func Open(dir string) (*Ledger, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Ledger{dir: dir, buckets: map[int64]*bucket{}}
	for _, file := range files {
		if minute, err := strconv.ParseInt(file.Name(), 10, 64); err == nil {
			if _, err := l.bucket(minute); err != nil {
				closeErr := l.Close()
				return nil, errors.Join(err, closeErr)
			}
		}
	}
	return l, nil
}

func (l *Ledger) bucket(minute int64) (*bucket, error) {
	if b := l.buckets[minute]; b != nil {
		return b, nil
	}
	file, err := os.OpenFile(filepath.Join(l.dir, strconv.FormatInt(minute, 10)), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file.Name())
	if err != nil {
		closeErr := file.Close()
		return nil, errors.Join(err, closeErr)
	}
	b := &bucket{entries: map[entry]struct{}{}, file: file}
	for chunk := range slices.Chunk(data[:len(data)-len(data)%len(entry{})], len(entry{})) {
		b.entries[entry(chunk)] = struct{}{}
	}
	l.buckets[minute] = b
	return b, nil
}

// Use reports whether this is the first use of id, and remembers it until the given time.
func (l *Ledger) Use(id string, until time.Time) (bool, error) {
	e := entryOf(id)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holds(e) {
		return false, nil
	}
	b, err := l.bucket(until.Unix()/60 + 1)
	if err == nil {
		_, err = b.file.WriteAt(e[:], int64(len(b.entries)*len(e)))
	}
	if err != nil {
		return false, fmt.Errorf("the server cannot record the use: %w", err)
	}
	b.entries[e] = struct{}{}
	return true, nil
}

// Used reports whether id was used, without using it.
func (l *Ledger) Used(id string) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.holds(entryOf(id)), nil
}

func (l *Ledger) holds(e entry) bool {
	now := time.Now().Unix() / 60
	for minute, b := range l.buckets {
		if _, ok := b.entries[e]; ok {
			return true
		}
		if minute < now {
			b.file.Close()
			os.Remove(b.file.Name())
			delete(l.buckets, minute)
		}
	}
	return false
}

// Close releases the files.
func (l *Ledger) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	for _, b := range l.buckets {
		closeErr := b.file.Close()
		err = errors.Join(err, closeErr)
	}
	return err
}

func entryOf(id string) entry {
	sum := sha256.Sum256([]byte(id))
	return entry(sum[:len(entry{})])
}
