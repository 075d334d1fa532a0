// Package golden pins JSON formats with files. Each file is an example in which every field is set. Nothing rewrites
// them: whoever means to change a format edits its file.
package golden

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

func read(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Decode reads testdata/NAME.json, and fails the test if the type has no place for one of its fields.
func Decode[T any](t *testing.T, name string) T {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(read(t, name)))
	decoder.DisallowUnknownFields()
	var value T
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

// Match fails the test unless the value is encoded exactly as in testdata/NAME.json, but for white space.
func Match[T any](t *testing.T, name string, value T) {
	t.Helper()
	got, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	var want bytes.Buffer
	if err := json.Indent(&want, bytes.TrimSpace(read(t, name)), "", "  "); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want.Bytes()) {
		t.Errorf("the format of %s has changed to:\n%s", name, got)
	}
}

// Full fails the test for each field that is not set, unless it is named. So a new field cannot go unpinned.
func Full[T any](t *testing.T, value T, except ...string) {
	t.Helper()
	for _, path := range unset(reflect.ValueOf(value), reflect.TypeFor[T]().String(), except) {
		t.Errorf("%s is not set: add it to the format and to its golden file", path)
	}
}

func unset(v reflect.Value, path string, except []string) []string {
	if v.IsZero() {
		return []string{path}
	}
	var paths []string
	switch v.Kind() {
	case reflect.Pointer:
		return unset(v.Elem(), path, except)
	case reflect.Slice:
		for n := range v.Len() {
			paths = append(paths, unset(v.Index(n), path, except)...)
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			paths = append(paths, unset(v.MapIndex(key), path, except)...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" && !slices.Contains(except, field.Name) {
				paths = append(paths, unset(value, path+"."+field.Name, except)...)
			}
		}
	}
	return paths
}
