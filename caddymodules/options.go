package caddymodules

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/dustin/go-humanize"
)

// option reads one line of a block. The dispenser stands on the option's name.
type option struct {
	parse              func(*caddyfile.Dispenser) error
	repeats, mandatory bool
}

type options map[string]option

func (o option) required() option {
	o.mandatory = true
	return o
}

// parseDirective reads a name that has a block and no arguments.
func parseDirective(d *caddyfile.Dispenser, opts options) error {
	d.Next()
	if name := d.Val(); d.NextArg() {
		return d.Errf("%s takes no argument: put its options in a block", name)
	}
	return parseBlock(d, opts)
}

func parseBlock(d *caddyfile.Dispenser, opts options) error {
	opening, seen := d.Token(), map[string]bool{}
	names := slices.Sorted(maps.Keys(opts))
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name := strings.ToLower(d.Val())
		o, known := opts[name]
		switch {
		case !known:
			return d.Errf("unknown option %q: use one of %s", d.Val(), strings.Join(names, ", "))
		case seen[name] && !o.repeats:
			return d.Errf("%s is given twice: remove one", name)
		}
		seen[name] = true
		if err := o.parse(d); err != nil {
			return err
		}
	}
	for _, name := range names {
		if opts[name].mandatory && !seen[name] {
			return errorAt(opening, fmt.Errorf("%s is missing: add it to this block", name))
		}
	}
	return nil
}

func errorAt(token caddyfile.Token, err error) error {
	return fmt.Errorf("%w, at %s:%d", err, token.File, token.Line)
}

func oneArg(d *caddyfile.Dispenser) (string, error) {
	name, args := d.Val(), d.RemainingArgs()
	if len(args) != 1 {
		return "", d.Errf("%s takes one value, and has %d: put a value with spaces in quotes", name, len(args))
	}
	return args[0], nil
}

func value[T any](into *T, parse func(string) (T, error)) option {
	return option{parse: func(d *caddyfile.Dispenser) error {
		arg, err := oneArg(d)
		if err != nil {
			return err
		}
		if *into, err = parse(arg); err != nil {
			return d.WrapErr(err)
		}
		return nil
	}}
}

func values[T any](into *[]T, parse func(string) (T, error)) option {
	return option{repeats: true, parse: func(d *caddyfile.Dispenser) error {
		name, args := d.Val(), d.RemainingArgs()
		if len(args) == 0 {
			return d.Errf("%s needs at least one value", name)
		}
		for _, arg := range args {
			parsed, err := parse(arg)
			if err != nil {
				return d.WrapErr(err)
			}
			*into = append(*into, parsed)
		}
		return nil
	}}
}

func asTyped(s string) (string, error) { return s, nil }

// word and words take keywords, in any case.
func word[T ~string](into *T) option {
	return value(into, func(s string) (T, error) { return T(strings.ToLower(s)), nil })
}

func words[T ~string](into *[]T) option {
	return values(into, func(s string) (T, error) { return T(strings.ToLower(s)), nil })
}

func text(into *string) option   { return value(into, asTyped) }
func list(into *[]string) option { return values(into, asTyped) }

func flag(set func()) option {
	return option{parse: func(d *caddyfile.Dispenser) error {
		if name := d.Val(); d.NextArg() {
			return d.Errf("%s takes no value: remove %q", name, d.Val())
		}
		set()
		return nil
	}}
}

func size(into *int64) option {
	return value(into, func(s string) (int64, error) {
		bytes, err := humanize.ParseBytes(s)
		if err != nil || bytes == 0 || bytes > math.MaxInt64/2 || strings.Contains(s, ",") {
			return 0, fmt.Errorf("%q is not a size: write it like 500MiB or 2GiB", s)
		}
		return int64(bytes), nil
	})
}

func count(into *int) option {
	return value(into, func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < 1 {
			return 0, fmt.Errorf("%q is not a count: write a whole number above zero", s)
		}
		return n, nil
	})
}

func duration[T ~int64](into *T) option {
	return value(into, func(s string) (T, error) {
		d, err := caddy.ParseDuration(strings.ToLower(s))
		if err != nil || d <= 0 {
			return 0, fmt.Errorf("%q is not a duration: write it like 90s, 5m or 1d", s)
		}
		return T(d), nil
	})
}
