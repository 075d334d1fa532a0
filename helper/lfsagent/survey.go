package lfsagent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gofrs/flock"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// connect opens a connection of its own to a service for the governed repository.
func (a *agent) connect(service string) (*local.Conn, error) {
	return local.Connect(local.GitRequest{URL: a.governed, Service: service})
}

// survey asks which of the objects the upstream lacks.
func (a *agent) survey(service string, objects []lfs.Object) ([]lfs.Lack, error) {
	conn, err := a.connect(service)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Write(lfs.EncodeList(objects)); err != nil {
		return nil, err
	}
	if err := conn.AwaitCovered(); err != nil {
		return nil, err
	}
	return lfs.ReadLacks(pktline.NewReader(conn.Packets.Data(io.Discard)))
}

func (p place) objectPath(oid string) string {
	return filepath.Join(filepath.Dir(p.tempDir), "objects", oid[:2], oid[2:4], oid)
}

// listedID finds the ids at the start of the lines that prune, push and ls-files print.
var listedID = regexp.MustCompile(`(?m)^(?: \* |\S+ )?([0-9a-f]{64})\b`)

// runLFS returns what a command of Git LFS prints. Off a terminal, it would print only the last line of some lists.
func runLFS(command ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"lfs"}, command...)...)
	cmd.Env = append(os.Environ(), "GIT_LFS_FORCE_PROGRESS=1", "LC_ALL=C")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git lfs %s failed: %w", command[0], err)
	}
	return string(out), nil
}

// storedObjects returns the objects that a command of Git LFS lists, and that are stored here.
func (p place) storedObjects(command ...string) ([]lfs.Object, error) {
	listing, err := runLFS(command...)
	if err != nil {
		return nil, err
	}
	return p.storedOf(listing)
}

func (p place) storedOf(listing string) ([]lfs.Object, error) {
	var ids []string
	for _, match := range listedID.FindAllStringSubmatch(listing, -1) {
		ids = append(ids, match[1])
	}
	slices.Sort(ids)
	var objects []lfs.Object
	for _, oid := range slices.Compact(ids) {
		info, err := os.Stat(p.objectPath(oid))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, lfs.Object{OID: oid, Size: info.Size()})
	}
	return objects, nil
}

// shareWork does work in only the first of the agents that one Git LFS starts, and gives each of them its result.
// Git LFS starts one after the other, and none after a failure. The first holds a lock for as long as it lives.
func (a *agent) shareWork(work func() ([]lfs.Object, error)) ([]lfs.Object, error) {
	if a.caller.pid == 0 {
		return work()
	}
	if err := os.MkdirAll(a.tempDir, 0o777); err != nil {
		return nil, err
	}
	path := filepath.Join(a.tempDir, fmt.Sprint("gitgrant-shared-", a.caller.pid))
	lock := flock.New(path + ".lock")
	first, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !first {
		file, err := os.Open(path)
		if err != nil {
			return work() // the first has not finished, or Git LFS has swept its folder
		}
		defer file.Close()
		return lfs.ReadList(pktline.NewReader(file))
	}
	a.atExit = func() {
		os.Remove(path)
		lock.Close()
		os.Remove(lock.Path())
	}
	os.Remove(path) // a killed agent may have left one
	objects, err := work()
	if err != nil {
		a.atExit() // Git LFS kills an agent that refuses
		return nil, err
	}
	return objects, os.WriteFile(path, lfs.EncodeList(objects), 0o600)
}
