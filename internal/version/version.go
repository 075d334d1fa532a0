// Package version says which build of gitgrant is running.
package version

// Build is set by the linker; see xcaddy.mk.
var Build = "dev"
