//go:build ruleguard

// Package lint holds the project's own lint rules, which golangci-lint runs through gocritic.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// eagerErrors finds cmp.Or and errors.Join used as if they stopped at the first error. Go evaluates every argument,
// so a rename given after a write runs even when the write has failed. Calls that only build an error are allowed.
//
// A pattern is matched in one way only, so each position needs a pattern of its own.
func eagerErrors(m dsl.Matcher) {
	isStep := func(v dsl.Var) bool {
		return v.Type.Implements("error") && v.Node.Is("CallExpr") &&
			!v.Text.Matches(`^(error|errors\.New|\w+\.Errorf)\(`)
	}
	const advice = "$step runs even after an earlier error: give it a statement of its own"
	m.Match(`errors.Join($_, $step, $*_)`, `cmp.Or($_, $step, $*_)`).Where(isStep(m["step"])).Report(advice)
	m.Match(`errors.Join($_, $_, $step, $*_)`, `cmp.Or($_, $_, $step, $*_)`).Where(isStep(m["step"])).Report(advice)
	m.Match(`errors.Join($_, $*_, $step)`, `cmp.Or($_, $*_, $step)`).Where(isStep(m["step"])).Report(advice)
}

// returnOrder finds a variable that is returned beside a call which changes it. Go leaves open which comes first.
func returnOrder(m dsl.Matcher) {
	m.Match(`return $*_, $x, $*_, $_($*_, &$x, $*_)`).Report("$x may be read before the call changes it: call first")
}
