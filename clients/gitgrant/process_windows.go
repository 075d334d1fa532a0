package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

// become runs the agent and ends with its exit status. Ctrl-C is the agent's to handle.
func become(path string, args, environ []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cmd := exec.Command(path, args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = environ
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	return err
}

// asSystemService answers the service manager, where that started this process, and then logs to the event log.
func asSystemService(ctx context.Context, log io.Writer, run func(context.Context, io.Writer) error) error {
	events, err := eventlog.Open("gitgrant")
	if err != nil {
		return err
	}
	defer events.Close()
	if err := svc.Run("gitgrant", windowsService{events, run}); !errors.Is(err, windows.ERROR_FAILED_SERVICE_CONTROLLER_CONNECT) {
		return err
	}
	return run(ctx, log)
}

type windowsService struct {
	events *eventlog.Log
	run    func(context.Context, io.Writer) error
}

func (s windowsService) Write(line []byte) (int, error) {
	return len(line), s.events.Info(1, string(line))
}

func (s windowsService) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (bool, uint32) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- s.run(ctx, s) }()
	status <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	for {
		select {
		case err := <-ended:
			if err == nil {
				return false, 0
			}
			_ = s.events.Error(1, err.Error()) // there is nowhere else to say it
			return true, 1
		case request := <-requests:
			if request.Cmd == svc.Interrogate {
				status <- request.CurrentStatus
			} else {
				stop()
			}
		}
	}
}
