package secrets

import (
	"bytes"
	"encoding/binary"
)

// maxStarts bounds the ways in which a rule may start, in either case, and still be tried exactly there.
const maxStarts = 400

// printable holds the bytes of ASCII text.
var printable = func() string {
	all := []byte("\t\n\r")
	for b := byte(' '); b <= '~'; b++ {
		all = append(all, b)
	}
	return string(all)
}()

// byteSet is a class of bytes.
type byteSet [256]bool

func setOf(members string) (set byteSet) {
	for _, b := range []byte(members) {
		set[b] = true
	}
	return set
}

// span returns how many bytes at the start of the text are in the set, up to a limit.
func (set *byteSet) span(text []byte, limit int) int {
	text = text[:min(len(text), limit)]
	for n, b := range text {
		if !set[b] {
			return n
		}
	}
	return len(text)
}

// spanBack is span from the end of the text.
func (set *byteSet) spanBack(text []byte, limit int) (n int) {
	for n < min(len(text), limit) && set[text[len(text)-1-n]] {
		n++
	}
	return n
}

const (
	digits       = "0123456789"
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = digits + letters
)

var (
	isText         = setOf(printable)
	isAlphanumeric = setOf(alphanumeric)
)

// sieve passes the few values that were added to it, and few others. It fits in a core's nearest cache.
type sieve [1 << 12]uint64

func sieveBit(value uint32) (word uint32, bit uint64) {
	hash := value * 0x9e3779b1 >> 14
	return hash >> 6, 1 << (hash & 63)
}

func (s *sieve) add(value uint32) {
	word, bit := sieveBit(value)
	s[word] |= bit
}

// next returns the first place from at on whose four bytes, under the mask, pass the sieve. It returns -1 for none.
func (s *sieve) next(text []byte, at int, mask uint32) int {
	for ; at+4 <= len(text); at++ {
		if word, bit := sieveBit(binary.LittleEndian.Uint32(text[at:]) & mask); s[word]&bit != 0 {
			return at
		}
	}
	return -1
}

// startIndex finds the rules that could match at a place by its first three bytes.
type startIndex struct {
	sieve sieve
	rules map[uint32][]*rule
}

const threeBytes = 1<<24 - 1

func (x *startIndex) add(r *rule, starts []string) {
	if x.rules == nil {
		x.rules = map[uint32][]*rule{}
	}
	for _, start := range starts {
		key := binary.LittleEndian.Uint32([]byte(start + "\x00"))
		x.sieve.add(key)
		x.rules[key] = append(x.rules[key], r)
	}
}

func (x *startIndex) each(text []byte, try func(at int, r *rule)) {
	for at := x.sieve.next(text, 0, threeBytes); at >= 0; at = x.sieve.next(text, at+1, threeBytes) {
		for _, r := range x.rules[binary.LittleEndian.Uint32(text[at:])&threeBytes] {
			try(at, r)
		}
	}
}

// dictionary finds fixed words in a text, by their last four bytes.
type dictionary struct {
	sieve sieve
	words map[uint32][][]byte
	short [][]byte
}

func newDictionary(words []string) *dictionary {
	d := &dictionary{words: map[uint32][][]byte{}}
	for _, word := range words {
		if len(word) < 4 {
			d.short = append(d.short, []byte(word))
			continue
		}
		key := binary.LittleEndian.Uint32([]byte(word[len(word)-4:]))
		d.sieve.add(key)
		d.words[key] = append(d.words[key], []byte(word))
	}
	return d
}

// each yields the words that the text holds, some more than once.
func (d *dictionary) each(text []byte, yield func(word []byte) bool) {
	for _, word := range d.short {
		if bytes.Contains(text, word) && !yield(word) {
			return
		}
	}
	const fourBytes = 1<<32 - 1
	for at := d.sieve.next(text, 0, fourBytes); at >= 0; at = d.sieve.next(text, at+1, fourBytes) {
		for _, word := range d.words[binary.LittleEndian.Uint32(text[at:])] {
			if bytes.HasSuffix(text[:at+4], word) && !yield(word) {
				return
			}
		}
	}
}

func (d *dictionary) anyIn(text []byte) (found bool) {
	d.each(text, func([]byte) bool {
		found = true
		return false
	})
	return found
}
