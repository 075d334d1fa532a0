package e2e

import "testing"

// No stack may put a certificate in the system's trust store, even one whose name starts Caddy's own CA.
func TestStackLeavesTheTrustStoreAlone(t *testing.T) {
	w := newNamedWorld(t)
	contains(t, w.log(), "root certificate trust store installation disabled")
	lacks(t, w.log(), "installing root certificate")
}
