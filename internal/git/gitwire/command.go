package gitwire

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// MaxCommandSize bounds one request of protocol version 2, after inflation.
const MaxCommandSize = 64 << 20

// The commands that the gateway serves.
const (
	LsRefs = "ls-refs"
	Fetch  = "fetch"
)

// ErrNotV2 means that a server answered in an older protocol.
var ErrNotV2 = errors.New("the server does not speak git protocol version 2")

// ReadCapabilities reads a version 2 advertisement.
func ReadCapabilities(r pktline.Reader) (Caps, error) {
	if err := SkipPreamble(r); err != nil {
		return nil, err
	}
	if p, err := r.Next(); err != nil || p.Text() != "version 2" {
		return nil, ErrNotV2
	}
	var caps Caps
	err := r.Lines(func(line string) error {
		caps = append(caps, line)
		return nil
	})
	return caps, err
}

// EncodeCapabilities returns a version 2 advertisement.
func EncodeCapabilities(caps Caps) []byte {
	return append(appendLines(pktline.Append(nil, "version 2\n"), caps), pktline.FlushPkt...)
}

// Command is one request of protocol version 2.
type Command struct {
	Name string
	Caps Caps
	Args []string
}

// ReadCommand reads one request. A lone flush or the end of input gives io.EOF.
func ReadCommand(r pktline.Reader) (*Command, error) {
	cmd, inArgs := new(Command), false
	for size := 0; size <= MaxCommandSize; {
		p, err := r.Next()
		switch {
		case size == 0 && (errors.Is(err, io.EOF) || p.Kind == pktline.Flush):
			return nil, io.EOF
		case err != nil:
			return nil, pktline.NoEOF(err)
		case p.Kind == pktline.Flush && cmd.Name == "":
			return nil, errors.New("the request names no command")
		case p.Kind == pktline.Flush:
			return cmd, nil
		case p.Kind == pktline.Delim && inArgs:
			return nil, errors.New("the request has two delimiters")
		case p.Kind == pktline.Delim:
			inArgs = true
		case inArgs:
			cmd.Args = append(cmd.Args, p.Text())
		default:
			name, isCommand := strings.CutPrefix(p.Text(), "command=")
			if !isCommand {
				cmd.Caps = append(cmd.Caps, name)
			} else if cmd.Name != "" {
				return nil, errors.New("the request names two commands")
			} else {
				cmd.Name = name
			}
		}
		size += max(len(p.Raw), 32) // tiny packets cost more memory than bytes
	}
	return nil, fmt.Errorf("the request is larger than %d MiB", MaxCommandSize>>20)
}

// Encode returns the request.
func (c *Command) Encode() []byte {
	buf := appendLines(pktline.Append(nil, "command="+c.Name+"\n"), c.Caps)
	buf = appendLines(append(buf, pktline.DelimPkt...), c.Args)
	return append(buf, pktline.FlushPkt...)
}

// Has reports whether the request has an argument without a value, such as "done".
func (c *Command) Has(arg string) bool { return slices.Contains(c.Args, arg) }

// Values returns what follows each argument of that name, such as "want".
func (c *Command) Values(name string) []string {
	var values []string
	for _, arg := range c.Args {
		if key, value, ok := strings.Cut(arg, " "); ok && key == name {
			values = append(values, value)
		}
	}
	return values
}

// ReadRefs reads the answer to ls-refs.
func ReadRefs(r pktline.Reader) ([]Ref, error) {
	var refs []Ref
	err := r.Lines(func(line string) error {
		fields := strings.Split(line, " ")
		switch {
		case fields[0] == "ERR":
			return pktline.RemoteError(strings.TrimPrefix(line, "ERR "))
		case len(fields) < 2 || fields[0] != "unborn" && !OID(fields[0]).Valid():
			return fmt.Errorf("%.100q is not a listed ref", line)
		}
		ref := Ref{Name: RefName(fields[1])}
		if fields[0] != "unborn" {
			ref.ID = OID(fields[0])
		}
		for _, attribute := range fields[2:] {
			if id, ok := strings.CutPrefix(attribute, "peeled:"); ok && OID(id).Valid() {
				ref.Peeled = OID(id)
			} else if target, ok := strings.CutPrefix(attribute, "symref-target:"); ok {
				ref.Target = RefName(target)
			}
		}
		refs = append(refs, ref)
		return nil
	})
	return refs, err
}

// PackfileSection opens the part of a fetch response that carries the pack.
const PackfileSection = "packfile"

// CopyUntilPack copies a response up to its pack, or else to its end. It reports whether a
// pack follows; the line that opens that section has then been read but not copied.
func CopyUntilPack(w io.Writer, r pktline.Reader) (bool, error) {
	for {
		p, err := r.Next()
		if err != nil {
			return false, pktline.NoEOF(err)
		}
		text := p.Text()
		if text == PackfileSection {
			return true, nil
		}
		if message, failed := strings.CutPrefix(text, "ERR "); failed {
			return false, pktline.RemoteError(message)
		}
		if _, err := w.Write(p.Raw); err != nil || p.Kind == pktline.Flush {
			return false, err
		}
	}
}

// PackfileHeader returns the packet that opens the pack's section.
func PackfileHeader() []byte { return pktline.Append(nil, PackfileSection+"\n") }

// ErrorPacket returns a refusal that git prints as "fatal: remote error".
func ErrorPacket(message string) []byte { return pktline.Append(nil, "ERR "+message) }

func appendLines(buf []byte, lines []string) []byte {
	for _, line := range lines {
		buf = pktline.Append(buf, line+"\n")
	}
	return buf
}
