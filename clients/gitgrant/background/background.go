// Package background keeps one of gitgrant's commands running: as a systemd user unit where there is systemd, else as a plain process.
package background

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// ErrRunning means that another process holds the lock.
var ErrRunning = errors.New("it is already running")

// Lock marks this process as the one that runs, until it unlocks or ends.
func Lock(path string) (unlock func(), _ error) {
	lock := flock.New(path)
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond) // Running takes the lock for a moment
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrRunning
	} else if err != nil {
		return nil, err
	}
	return func() { lock.Close() }, os.WriteFile(path+".pid", []byte(strconv.Itoa(os.Getpid())), 0o600)
}

// Job is one run of this program that holds a Lock.
type Job struct {
	Name     string // of the unit
	Args     []string
	LockFile string
}

// Log returns the file that takes the job's output.
func (j Job) Log() string { return strings.TrimSuffix(j.LockFile, ".lock") + ".log" }

// Running reports whether a process holds the lock.
func (j Job) Running() bool {
	lock := flock.New(j.LockFile, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Start returns once ready does not fail, and says how the job runs.
func (j Job) Start(ready func() error) (how string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if how = "as the systemd user unit " + j.Name; hasSystemd() {
		err = j.startUnit(self)
	} else {
		how, err = "in the background, until the next reboot", j.spawn(self)
	}
	if err != nil {
		return "", err
	}
	if err := await(ready); err != nil {
		stopErr := j.Stop()
		return "", errors.Join(fmt.Errorf("it did not start (%w); read %s", err, j.Log()), stopErr)
	}
	return how, nil
}

func await(done func() error) (err error) {
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err = done(); err == nil {
			break
		}
	}
	return err
}

func (j Job) spawn(self string) error {
	log, err := os.OpenFile(j.Log(), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(self, j.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = filepath.Dir(j.LockFile), log, log, detached
	return cmd.Start()
}

// Stop ends the job, if it runs. The stored id counts only while the lock shows that its process lives.
func (j Job) Stop() error {
	if err := j.removeUnit(); err != nil || !j.Running() {
		return err
	}
	text, err := os.ReadFile(j.LockFile + ".pid")
	pid, _ := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return fmt.Errorf("cannot tell which process holds %s", j.LockFile)
	}
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Signal(stopSignal)
	}
	if err != nil {
		return err
	}
	return await(func() error {
		if j.Running() {
			return fmt.Errorf("process %d is still ending", pid)
		}
		return nil
	})
}
