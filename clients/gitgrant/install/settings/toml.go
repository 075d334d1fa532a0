package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

type tomlFormat struct{}

// table is whatever TOML holds.
type table = map[string]any

func (tomlFormat) toJSON(text []byte) ([]byte, error) {
	root := table{}
	if err := toml.Unmarshal(text, &root); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := located.Position()
			cause = fmt.Sprintf("line %d: %s", line, cause)
		}
		return nil, fmt.Errorf("it is not valid TOML (%s)", cause)
	}
	return json.Marshal(root)
}

// statement is a table's heading or one assignment, as whole lines.
type statement struct {
	table, path Path // they are the same for a heading
	start, end  int
}

func statements(text []byte) (all []statement) {
	parser := unstable.Parser{KeepComments: true}
	var current Path
	var starts []int
	for parser.Reset(text); parser.NextExpression(); {
		node := parser.Expression()
		offset := node.Raw.Offset
		var keys Path
		if node.Kind != unstable.Comment {
			for key := node.Key(); key.Next(); keys = append(keys, string(key.Node().Data)) {
				if keys == nil {
					offset = key.Node().Raw.Offset
				}
			}
		}
		starts = append(starts, bytes.LastIndexByte(text[:offset], '\n')+1)
		switch node.Kind {
		case unstable.Table, unstable.ArrayTable:
			current = keys
			all = append(all, statement{table: keys, path: keys, start: starts[len(starts)-1]})
		case unstable.KeyValue:
			all = append(all, statement{table: current, path: current.With(keys...), start: starts[len(starts)-1]})
		}
	}
	starts = append(starts, len(text))
	for i := range all {
		next, _ := slices.BinarySearch(starts, all[i].start+1)
		end := len(bytes.TrimRight(text[:starts[next]], " \t\r\n"))
		all[i].end = end + bytes.IndexByte(text[end:], '\n') + 1
	}
	return all
}

func (tomlFormat) edit(text []byte, path Path, raw json.RawMessage) ([]byte, error) {
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), '\n')
	}
	var value any
	root := table{}
	if err := toml.Unmarshal(text, &root); err != nil || raw != nil && json.Unmarshal(raw, &value) != nil {
		return nil, errors.New("the value cannot be written")
	}
	all, parent := statements(text), path[:len(path)-1]
	for _, s := range all {
		// The value has a statement of its own, or stands inside an inline table.
		if len(s.path) > len(s.table) && path.within(s.path) {
			line, err := assignment(s.path[len(s.table):], changed(root, s.path, path, value))
			return slices.Concat(text[:s.start], line, text[s.end:]), err
		}
	}
	for _, s := range slices.Backward(all) {
		switch {
		case value == nil && s.path.within(path):
			text = slices.Concat(text[:s.start], text[s.end:])
		case value != nil && s.path.within(parent) && parent.within(s.table):
			line, err := assignment(path[len(s.table):], value)
			return slices.Concat(text[:s.end], line, text[s.end:]), err
		}
	}
	if value == nil {
		return text, nil
	}
	line, err := assignment(path[len(parent):], value)
	if len(text) > 0 {
		text = append(slices.Clip(text), '\n')
	}
	return slices.Concat(text, []byte("["+dotted(parent)+"]\n"), line), err
}

// changed sets or removes the value at path, and returns what then stands at outer.
func changed(root table, outer, path Path, value any) any {
	at, found := root, any(nil)
	for depth, key := range path {
		switch {
		case depth < len(path)-1 && at[key] == nil:
			at[key] = table{}
		case depth < len(path)-1:
		case value == nil:
			delete(at, key)
		default:
			at[key] = value
		}
		if depth == len(outer)-1 {
			found = at[key]
		}
		at, _ = at[key].(table)
	}
	return found
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func dotted(keys Path) string {
	keys = slices.Clone(keys)
	for i, key := range keys {
		if !bareKey.MatchString(key) {
			keys[i] = strconv.Quote(key)
		}
	}
	return strings.Join(keys, ".")
}

func assignment(keys Path, value any) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	var line bytes.Buffer
	err := toml.NewEncoder(&line).SetTablesInline(true).Encode(table{"k": value})
	return slices.Concat([]byte(dotted(keys)), bytes.TrimPrefix(line.Bytes(), []byte("k"))), err
}
