//go:build unix

package main

import (
	"os"
	"syscall"
)

// become replaces this process, so that signals and the exit status are the agent's own.
func become(path string, args []string) error { return syscall.Exec(path, args, os.Environ()) }
