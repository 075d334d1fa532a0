// Package version says which build of gitgrant is running.
package version

import "fmt"

// Build is set by the linker; see xcaddy.mk.
var Build = "dev"

// MinGit is the oldest git that works, on the gateway and on an agent's machine.
const MinGit = "2.33"

// SupportsGit takes what `git version` prints.
func SupportsGit(text string) bool {
	var major, minor int
	_, err := fmt.Sscanf(text, "git version %d.%d", &major, &minor)
	return err == nil && (major > 2 || major == 2 && minor >= 33)
}
