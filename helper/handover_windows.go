package main

import (
	"errors"
	"os"
	"os/exec"

	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// handOver gives git's whole dialogue to the person's own transport, before any of it has been read.
func handOver(transport *exec.Cmd) error {
	transport.Stdin, transport.Stdout, transport.Stderr = os.Stdin, os.Stdout, os.Stderr
	transport.Env = local.Unwired(os.Environ())
	if err := transport.Start(); err != nil {
		return err
	}
	// Git learns that the transport has ended from its pipes, so this process must not keep them open.
	os.Stdin.Close()
	os.Stdout.Close()
	err := transport.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok { // the transport has said why
		os.Exit(exit.ExitCode())
	}
	return err
}
