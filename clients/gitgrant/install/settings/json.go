package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

type jsonFormat struct{ comments bool }

func parseJSON(text []byte) (hujson.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	return hujson.Parse(bytes.Clone(text))
}

func (f jsonFormat) toJSON(text []byte) ([]byte, error) {
	root, err := parseJSON(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not valid JSON (%s)", strings.TrimPrefix(err.Error(), "hujson: "))
	case !f.comments && !root.IsStandard():
		return nil, errors.New("it is not valid JSON, since it has a comment or a trailing comma")
	}
	root.Standardize()
	return root.Pack(), nil
}

func (jsonFormat) edit(text []byte, path Path, value json.RawMessage) ([]byte, error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	object, step := root.Value.(*hujson.Object), "  "
	if len(object.Members) > 0 {
		before := string(object.Members[0].Name.BeforeExtra)
		if at := strings.LastIndex(before, "\n"); at >= 0 && strings.TrimSpace(before[at:]) == "" {
			step = before[at+1:]
		}
	}
	for depth, key := range path {
		indent, at := strings.Repeat(step, depth+1), -1
		for i, member := range object.Members {
			if member.Name.Value.(hujson.Literal).String() == key {
				at = i // the last one counts
			}
		}
		if at < 0 {
			if at = len(object.Members); at == 0 && len(bytes.TrimSpace(object.AfterExtra)) == 0 {
				object.AfterExtra = hujson.Extra("\n" + strings.Repeat(step, depth))
			}
			object.Members = append(object.Members, hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: hujson.Extra("\n" + indent), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: new(hujson.Object)},
			})
		}
		switch member := &object.Members[at].Value; {
		case depth < len(path)-1:
			object = member.Value.(*hujson.Object)
		case value == nil:
			object.Members = slices.Delete(object.Members, at, at+1)
			if last := len(object.Members) - 1; last >= 0 {
				object.AfterExtra, object.Members[last].Value.AfterExtra = slices.Concat(object.Members[last].Value.AfterExtra, object.AfterExtra), nil // or it would keep a comma
			}
		default:
			var indented bytes.Buffer
			err := json.Indent(&indented, value, indent, step)
			parsed, parseErr := hujson.Parse(indented.Bytes())
			if member.Value = parsed.Value; err != nil || parseErr != nil {
				return nil, errors.Join(err, parseErr)
			}
		}
	}
	return root.Pack(), nil
}
