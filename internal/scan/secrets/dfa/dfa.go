// Package dfa says quickly whether a regular expression could match.
//
// Go's regexp takes tens of nanoseconds for each byte, and a table of states takes about two. The table is filled as
// texts need it. The answer errs only toward yes: assertions such as \b are taken to hold, all characters beyond
// ASCII are alike, and a table that has grown too large says yes. So regexp confirms each yes, and no match is lost.
package dfa

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

const maxStates = 2000

// DFA is safe for use by many goroutines.
type DFA struct {
	prog     *syntax.Prog
	anywhere bool
	// Bytes that every instruction treats alike share a class, which keeps the table small.
	classOf [256]uint8
	classes int
	// start is the first state, and midWord the first state between two letters, where a leading \b fails.
	start, midWord state
	// table holds a row for each state, with the next state for each class. It is
	// replaced when it grows, so no entry of an older table names a row beyond it.
	table atomic.Pointer[[]atomic.Uint32]

	mu      sync.Mutex
	states  map[string]state
	threads map[state][]uint32 // the instructions that wait for a character in each state
}

// state is the place of a row in the table. Those below the first row stand for themselves.
type state uint32

const (
	unknown state = iota // an entry that is not worked out yet
	no
	yes
	firstRow
)

// AtStart returns a DFA for matches that start at a given place.
func AtStart(expr string) (*DFA, error) { return compile(expr, false) }

// Anywhere returns a DFA for matches that start at that place or later.
func Anywhere(expr string) (*DFA, error) { return compile(expr, true) }

func compile(expr string, anywhere bool) (*DFA, error) {
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	d := &DFA{prog: prog, anywhere: anywhere, states: map[string]state{}, threads: map[state][]uint32{}}
	d.table.Store(new([]atomic.Uint32))
	d.classify()
	d.start = d.stateOf([]uint32{uint32(prog.Start)}, 0)
	d.midWord = d.stateOf([]uint32{uint32(prog.Start)}, syntax.EmptyWordBoundary)
	return d, nil
}

func (d *DFA) classify() {
	var distinct []*syntax.Inst
	for pc := range d.prog.Inst {
		inst := &d.prog.Inst[pc]
		same := func(other *syntax.Inst) bool { return other.Arg == inst.Arg && slices.Equal(other.Rune, inst.Rune) }
		if len(inst.Rune) > 0 && !slices.ContainsFunc(distinct, same) {
			distinct = append(distinct, inst)
		}
	}
	// Class 0 starts a character beyond ASCII, and class 1 continues it.
	classes := map[string]uint8{}
	signature := make([]byte, len(distinct))
	for b := range byte(utf8.RuneSelf) {
		for i, inst := range distinct {
			signature[i] = 0
			if takes(inst, b) {
				signature[i] = 1
			}
		}
		if classes[string(signature)] == 0 {
			classes[string(signature)] = uint8(len(classes) + 2)
		}
		d.classOf[b] = classes[string(signature)]
	}
	for b := utf8.RuneSelf; b < len(d.classOf); b++ {
		if !utf8.RuneStart(byte(b)) {
			d.classOf[b] = 1
		}
	}
	d.classes = len(classes) + 2
}

// takes reports whether an instruction accepts the byte's character or, beyond ASCII, any character there.
func takes(inst *syntax.Inst, b byte) bool {
	if b < utf8.RuneSelf {
		return inst.MatchRune(rune(b))
	}
	last := inst.Rune[len(inst.Rune)-1]
	// Without regard to case, k is also the Kelvin sign and s the long s.
	return last > unicode.MaxASCII || inst.MatchRune('\u212a') || inst.MatchRune('\u017f')
}

// stateOf follows the instructions that take no character, but not an assertion that is known to fail.
func (d *DFA) stateOf(pending []uint32, fails syntax.EmptyOp) state {
	var threads []uint32
	seen := map[uint32]bool{}
	for len(pending) > 0 {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &d.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return yes
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&fails == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			threads = append(threads, pc)
		}
	}
	if len(threads) == 0 && !d.anywhere {
		return no
	}
	slices.Sort(threads)
	key := fmt.Sprint(threads)
	if d.states[key] == unknown {
		if len(d.states) == maxStates {
			return yes
		}
		d.states[key] = d.addRow()
		d.threads[d.states[key]] = threads
	}
	return d.states[key]
}

func (d *DFA) addRow() state {
	row := int(firstRow) + len(d.states)*d.classes
	if old := *d.table.Load(); len(old) < row+d.classes {
		grown := make([]atomic.Uint32, 2*(row+d.classes))
		for i := range old {
			grown[i].Store(old[i].Load())
		}
		d.table.Store(&grown)
	}
	return state(row)
}

// fill works out one entry of the table.
func (d *DFA) fill(from state, b byte) state {
	d.mu.Lock()
	defer d.mu.Unlock()
	var pending []uint32
	for _, pc := range d.threads[from] {
		inst := &d.prog.Inst[pc]
		if takes(inst, b) {
			pending = append(pending, inst.Out)
		}
		// A byte that continues a character is none itself, unless the text is not UTF-8. Both are followed.
		if !utf8.RuneStart(b) {
			pending = append(pending, pc)
		}
	}
	if d.anywhere {
		pending = append(pending, uint32(d.prog.Start))
	}
	to := d.stateOf(pending, 0)
	(*d.table.Load())[int(from)+int(d.classOf[b])].Store(uint32(to))
	return to
}

// walk returns the state after a text.
func (d *DFA) walk(s state, text []byte) state {
	table := *d.table.Load()
	for _, b := range text {
		if s < firstRow {
			break
		}

		next := state(table[int(s)+int(d.classOf[b])].Load())
		if next == unknown {
			next = d.fill(s, b)
			table = *d.table.Load()
		}
		s = next
	}
	return s
}

// MayMatch reports whether the expression could match at the start of the text. With midWord, no word starts there.
func (d *DFA) MayMatch(text []byte, midWord bool) bool {
	if midWord {
		return d.walk(d.midWord, text) == yes
	}
	return d.walk(d.start, text) == yes
}

// Starts lists the texts of three bytes of the alphabet with which a match could start, if there are at most limit.
func (d *DFA) Starts(alphabet string, limit int) (starts []string, few bool) {
	var extend func(s state, text string)
	extend = func(s state, text string) {
		switch {
		case len(starts) > limit || s == no:
		case len(text) == 3:
			starts = append(starts, text)
		default:
			for _, b := range []byte(alphabet) {
				extend(d.walk(s, []byte{b}), text+string(b))
			}
		}
	}
	extend(d.start, "")
	return starts, len(starts) <= limit
}
