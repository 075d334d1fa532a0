//go:build ruleguard

package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// hiddenEffects finds an if or a switch whose init statement does more than declare, since a reader takes that line
// for a mere test. An assignment that ends in an error, as in "if n, err = f(); err != nil", is ordinary Go and passes.
//
// The statements of a body have a block as their parent, so one whose parent is the if or the switch is its init.
func hiddenEffects(m dsl.Matcher) {
	isInit := func(v dsl.Var) bool {
		return v.Node.Parent().Is("IfStmt") || v.Node.Parent().Is("SwitchStmt") || v.Node.Parent().Is("TypeSwitchStmt")
	}
	const advice = "this effect is hidden in a condition: give it a statement of its own"
	m.Match(
		`$_($*_);`, `<-$_;`, `$_ <- $_`, `$*_ := <-$_`, `$*_ = <-$_`,
		`$_++`, `$_--`, `$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ %= $_`,
		`$_ |= $_`, `$_ &= $_`, `$_ ^= $_`, `$_ &^= $_`, `$_ <<= $_`, `$_ >>= $_`,
	).Where(isInit(m["$$"])).Report(advice)
	m.Match(`$*_, $last = $*_`).Where(isInit(m["$$"]) && !m["last"].Type.Is("error")).Report(advice)
}
