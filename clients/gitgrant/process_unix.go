//go:build unix

package main

import (
	"context"
	"io"
	"syscall"
)

// become replaces this process, so that signals and the exit status are the agent's own.
func become(path string, args, environ []string) error { return syscall.Exec(path, args, environ) }

// asSystemService has nothing to add: systemd and launchd use signals.
func asSystemService(ctx context.Context, log io.Writer, run func(context.Context, io.Writer) error) error {
	return run(ctx, log)
}
