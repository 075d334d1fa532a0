// Package settings edits other programs' JSON and TOML files in place, and leaves every byte that it need not change.
package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Path names a value by its keys.
type Path []string

// With returns the path of a value inside this one.
func (p Path) With(keys ...string) Path { return slices.Concat(p, keys) }

func (p Path) within(outer Path) bool {
	return len(outer) <= len(p) && slices.Equal(p[:len(outer)], outer)
}

// format is a file's syntax. Values pass through it as JSON.
type format interface {
	toJSON(text []byte) ([]byte, error)
	// edit sets a value, or removes it where value is nil.
	edit(text []byte, path Path, value json.RawMessage) ([]byte, error)
}

// Syntax says how a file is written.
type Syntax struct{ format }

// The syntaxes.
var (
	JSON             = Syntax{jsonFormat{}}
	JSONWithComments = Syntax{jsonFormat{comments: true}}
	TOML             = Syntax{tomlFormat{}}
)

const bom = "\ufeff"

// Document is a file's text. After an error, which Bytes returns, its methods do nothing.
type Document struct {
	syntax     Syntax
	mark, text []byte
	crlf       bool
	err        error
}

// Parse reads a file's text.
func Parse(syntax Syntax, text []byte) *Document {
	d := &Document{syntax: syntax, text: bytes.TrimPrefix(text, []byte(bom))}
	d.mark = text[:len(text)-len(d.text)]
	if breaks := bytes.Count(text, []byte("\n")); breaks > 0 && breaks == bytes.Count(text, []byte("\r\n")) {
		d.crlf, d.text = true, bytes.ReplaceAll(d.text, []byte("\r\n"), []byte("\n"))
	}
	d.find(Path{""})
	return d
}

// Bytes returns the text as it now stands.
func (d *Document) Bytes() ([]byte, error) {
	text := d.text
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(d.mark, text), d.err
}

// Fail stops the editing.
func (d *Document) Fail(err error) { d.err = cmp.Or(d.err, err) }

func (d *Document) find(path Path) json.RawMessage {
	if d.err != nil {
		return nil
	}
	value, err := d.syntax.toJSON(d.text)
	for n, key := range path {
		var table map[string]json.RawMessage
		if err == nil && value != nil && (json.Unmarshal(value, &table) != nil || table == nil) {
			err = fmt.Errorf("%s is not a table of settings", cmp.Or(strings.Join(path[:n], "."), "its content"))
		}
		value = table[key]
	}
	d.Fail(err)
	return value
}

// Get returns a value, or the zero value where there is none.
func Get[T any](d *Document, path Path) (value T) {
	if raw := d.find(path); raw != nil && json.Unmarshal(raw, &value) != nil {
		d.Fail(fmt.Errorf("%s has a value of another type than expected", strings.Join(path, ".")))
	}
	return value
}

// Set changes a value, unless it is already so, and checks the result by reading it back.
func Set[T any](d *Document, path Path, value T) {
	var raw bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	d.Fail(encoder.Encode(value))
	d.change(path, bytes.TrimSpace(raw.Bytes()))
}

// Remove takes a value out, and then each table around it that is left empty.
func (d *Document) Remove(path Path) {
	if d.find(path) == nil {
		return
	}
	d.change(path, nil)
	if outer := path[:len(path)-1]; len(outer) > 0 && len(Get[map[string]json.RawMessage](d, outer)) == 0 {
		d.Remove(outer)
	}
}

func (d *Document) change(path Path, value json.RawMessage) {
	if same(d.find(path), value) || d.err != nil {
		return
	}
	if d.text, d.err = d.syntax.edit(d.text, path, value); !same(d.find(path), value) || d.err != nil {
		d.err = fmt.Errorf("%s is written in a form that gitgrant cannot edit", strings.Join(path, "."))
	}
}

func same(a, b json.RawMessage) bool {
	var x, y any
	return a == nil && b == nil || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
