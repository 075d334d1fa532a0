//go:build unix

package main

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// handOver becomes the person's own transport, before any of git's dialogue has been read.
func handOver(transport *exec.Cmd) error {
	if transport.Err != nil {
		return transport.Err
	}
	return syscall.Exec(transport.Path, transport.Args, local.Unwired(os.Environ()))
}
