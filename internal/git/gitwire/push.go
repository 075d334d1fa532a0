package gitwire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// MaxUpdates bounds the refs of one push.
const MaxUpdates = 20_000

// maxPushLines also leaves room for shallow lines, options and a certificate.
const maxPushLines = 5 * MaxUpdates

// ErrTooManyUpdates refuses a push past MaxUpdates.
var ErrTooManyUpdates = fmt.Errorf("the push names more than %d refs; push them in smaller groups", MaxUpdates)

// Caps is a list of protocol capabilities.
type Caps []string

// The capabilities that change how a push is read or answered.
const (
	CapAtomic      = "atomic"
	CapSideband    = "side-band-64k"
	CapReport      = "report-status"
	CapPushOptions = "push-options"
)

// Has reports whether the capability is present, with or without a value.
func (c Caps) Has(name string) bool {
	_, ok := c.Value(name)
	return ok
}

// Value returns what follows "name=".
func (c Caps) Value(name string) (string, bool) {
	for _, capability := range c {
		if key, value, _ := strings.Cut(capability, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Only returns the capabilities that have one of the names.
func (c Caps) Only(names ...string) Caps {
	return slices.DeleteFunc(slices.Clone(c), func(capability string) bool {
		key, _, _ := strings.Cut(capability, "=")
		return !slices.Contains(names, key)
	})
}

// Format returns the object format that the capabilities announce.
func (c Caps) Format() Format {
	if value, _ := c.Value("object-format"); Format(value) == SHA256 {
		return SHA256
	}
	return SHA1
}

// Push is what git sends ahead of the pack. Shallow lines are dropped, since the
// gateway holds the whole history; of options and signatures only the fact is kept.
type Push struct {
	Updates    []Update
	Caps       Caps
	HasOptions bool
	Signed     bool
}

// HasPack reports whether a pack follows. A push of deletes has none.
func (p *Push) HasPack() bool { return NeedPack(p.Updates) }

// NeedPack reports whether any of the updates sets a ref.
func NeedPack(updates []Update) bool {
	return slices.ContainsFunc(updates, func(u Update) bool { return !u.New.IsZero() })
}

// ReadPush reads up to the first byte of the pack.
func ReadPush(r pktline.Reader) (*Push, error) {
	push, lines := new(Push), 0
	count := func(string) error {
		if lines++; lines > maxPushLines {
			return ErrTooManyUpdates
		}
		return nil
	}
	err := r.Lines(func(line string) error {
		if err := count(line); err != nil {
			return err
		}
		return push.add(line)
	})
	if err == nil && len(push.Updates) > 0 && push.Caps.Has(CapPushOptions) {
		before := lines
		err = r.Lines(count)
		push.HasOptions = lines > before
	}
	if err != nil {
		return nil, err
	}
	return push, CheckUpdates(push.Updates)
}

func (p *Push) add(line string) error {
	first := len(p.Updates) == 0 && !p.Signed
	if id, ok := strings.CutPrefix(line, "shallow "); ok && first && OID(id).Valid() {
		return nil
	}
	if first {
		var caps string
		line, caps, _ = strings.Cut(line, "\x00")
		p.Caps = strings.Fields(caps)
		p.Signed = line == "push-cert"
	}
	fields := strings.SplitN(line, " ", 3)
	switch {
	case len(fields) == 3 && OID(fields[0]).Valid():
		update := Update{Old: OID(fields[0]), New: OID(fields[1]), Ref: RefName(fields[2])}
		p.Updates = append(p.Updates, update)
		return CheckUpdates([]Update{update})
	case p.Signed:
		return nil // the certificate's own lines
	}
	return fmt.Errorf("%.100q is not a push command", line)
}

// EncodePush returns the commands that precede a pack.
func EncodePush(updates []Update, caps Caps) []byte {
	var buf []byte
	for i, u := range updates {
		line := u.String()
		if i == 0 {
			line += "\x00 " + strings.Join(caps, " ")
		}
		buf = pktline.Append(buf, line)
	}
	return append(buf, pktline.FlushPkt...)
}

// Advertisement is what receive-pack says first.
type Advertisement struct {
	Refs []Ref
	Caps Caps
}

// ReadAdvertisement reads a receive-pack advertisement. It keeps only branches and tags.
func ReadAdvertisement(r pktline.Reader) (*Advertisement, error) {
	if err := SkipPreamble(r); err != nil {
		return nil, err
	}
	adv := new(Advertisement)
	return adv, r.Lines(func(line string) error {
		line, caps, first := strings.Cut(line, "\x00")
		if first {
			adv.Caps = strings.Fields(caps)
		}
		id, name, _ := strings.Cut(line, " ")
		switch {
		case id == "ERR":
			return pktline.RemoteError(name)
		case id == "version", id == "shallow":
		case !OID(id).Valid():
			return fmt.Errorf("%.100q is not an advertised ref", line)
		case RefName(name).IsBranchOrTag():
			adv.Refs = append(adv.Refs, Ref{Name: RefName(name), ID: OID(id)})
		}
		return nil
	})
}

// Encode returns the advertisement without the HTTP preamble.
func (a *Advertisement) Encode() []byte {
	refs := a.Refs
	if len(refs) == 0 {
		refs = []Ref{{Name: "capabilities^{}", ID: a.Caps.Format().Zero()}}
	}
	var buf []byte
	caps := "\x00" + strings.Join(a.Caps, " ")
	for _, ref := range refs {
		buf = pktline.Append(buf, string(ref.ID)+" "+string(ref.Name)+caps+"\n")
		caps = ""
	}
	return append(buf, pktline.FlushPkt...)
}

// Preamble returns what precedes an advertisement over HTTP.
func (s Service) Preamble() []byte {
	return append(pktline.Append(nil, "# service="+string(s)+"\n"), pktline.FlushPkt...)
}

// SkipPreamble passes over the preamble, where there is one.
func SkipPreamble(r pktline.Reader) error {
	head, err := r.Peek(5)
	if err != nil {
		return fmt.Errorf("no advertisement: %w", pktline.NoEOF(err))
	}
	if head[4] != '#' {
		return nil
	}
	return r.Lines(func(string) error { return nil })
}
