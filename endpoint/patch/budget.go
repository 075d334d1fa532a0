package patch

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// What one request stores. Small texts have room of their own, so no large one can crowd them out.
const (
	maxSmall  = 64 << 10
	smallRoom = 16 << 20
	largeRoom = 4 << 20
)

// Budget shares a request's room among its diffs and messages. Where it runs
// out, the longest are cut to one length, whatever their names and their order.
type Budget struct{ small, large pool }

// NewBudget returns the room of one request.
func NewBudget() *Budget { return &Budget{small: pool{room: smallRoom}, large: pool{room: largeRoom}} }

// Text is a text under a Budget. It is final after Settle.
type Text struct {
	kept   string
	size   int // of the whole
	copies int
}

// Add takes a text that the request will store a number of times.
func (b *Budget) Add(text string, copies int) *Text {
	t := &Text{kept: text, size: len(text), copies: copies}
	p := &b.large
	if len(text) <= maxSmall {
		p = &b.small
	}
	p.texts = append(p.texts, t)
	p.used += len(text) * copies
	if p.used > 2*p.room { // which bounds the memory, and changes no result
		p.fit()
	}
	return t
}

// Settle cuts the texts to their shares.
func (b *Budget) Settle() {
	b.small.fit()
	b.large.fit()
}

// Cut reports whether some of the text is left out.
func (t *Text) Cut() bool { return len(t.kept) < t.size }

// String returns what is kept, and a last line that says how much is not.
func (t *Text) String() string {
	if !t.Cut() {
		return t.kept
	}
	kept := t.kept
	if kept != "" && !strings.HasSuffix(kept, "\n") {
		kept += "\n"
	}
	return fmt.Sprintf("%s%s%d more bytes are not stored\n", kept, review.CutMark, t.size-len(t.kept))
}

type pool struct {
	room, used int
	texts      []*Text
}

// fit gives each text, from the shortest up, at most an equal share of the room that is left.
func (p *pool) fit() {
	slices.SortStableFunc(p.texts, func(a, b *Text) int { return a.size - b.size })
	copies := 0
	for _, t := range p.texts {
		copies += t.copies
	}
	p.used = 0
	for _, t := range p.texts {
		if share := (p.room - p.used) / copies; len(t.kept) > share {
			for share > 0 && !utf8.RuneStart(t.kept[share]) {
				share--
			}
			t.kept = strings.Clone(t.kept[:share])
		}
		p.used += len(t.kept) * t.copies
		copies -= t.copies
	}
}
