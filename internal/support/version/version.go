// Package version says which build of gitgrant is running.
package version

import (
	"fmt"
	"slices"
)

// Build is set by the linker; see xcaddy.mk.
var Build = "dev"

// MinGit is the oldest git that works, on the gateway and on an agent's machine.
const MinGit = "2.33"

// MinGitForMerges is the oldest git with which the gateway can try a merge.
const MinGitForMerges = "2.38"

// SupportsGit takes what `git version` prints.
func SupportsGit(text string) bool { return GitIsAtLeast(text, MinGit) }

// GitIsAtLeast compares what `git version` prints with a version such as MinGit.
func GitIsAtLeast(text, oldest string) bool {
	var found, wanted [2]int
	_, foundErr := fmt.Sscanf(text, "git version %d.%d", &found[0], &found[1])
	_, wantedErr := fmt.Sscanf(oldest, "%d.%d", &wanted[0], &wanted[1])
	return foundErr == nil && wantedErr == nil && slices.Compare(found[:], wanted[:]) >= 0
}
