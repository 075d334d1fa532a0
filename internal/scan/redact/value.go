package redact

import (
	"maps"
	"reflect"
	"slices"
)

// Strings returns the value with Text applied to every exported string in it, however deep.
// It changes nothing that the caller's value points to.
func Strings[T any](value T) T {
	root := reflect.ValueOf(&value).Elem()
	unknown := map[string]bool{}
	collect(root, unknown)
	changed := map[string]string{}
	maskAll(slices.Collect(maps.Keys(unknown)), changed)
	if len(changed) > 0 {
		replace(root, changed)
	}
	return value
}

func collect(v reflect.Value, unknown map[string]bool) {
	switch v.Kind() {
	case reflect.String:
		if text := v.String(); !knownClean(text) {
			unknown[text] = true
		}
	case reflect.Pointer, reflect.Interface:
		collect(v.Elem(), unknown)
	case reflect.Slice, reflect.Array:
		for n := range v.Len() {
			collect(v.Index(n), unknown)
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			collect(key, unknown)
			collect(item, unknown)
		}
	case reflect.Struct:
		for n := range v.NumField() {
			if field := v.Field(n); field.CanInterface() {
				collect(field, unknown)
			}
		}
	}
}

// replace changes v, and copies whatever v shares with others before it goes into that.
func replace(v reflect.Value, changed map[string]string) {
	if v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		if masked, ok := changed[v.String()]; ok {
			v.SetString(masked)
		}
	case reflect.Pointer:
		v.Set(replaced(v.Elem(), changed).Addr())
	case reflect.Interface:
		v.Set(replaced(v.Elem(), changed))
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
		for n := range v.Len() {
			replace(v.Index(n), changed)
		}
	case reflect.Map:
		copied := reflect.MakeMap(v.Type())
		for key, item := range v.Seq2() {
			copied.SetMapIndex(replaced(key, changed), replaced(item, changed))
		}
		v.Set(copied)
	case reflect.Struct:
		for n := range v.NumField() {
			if field := v.Field(n); field.CanSet() {
				replace(field, changed)
			}
		}
	}
}

func replaced(v reflect.Value, changed map[string]string) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	replace(copied, changed)
	return copied
}
