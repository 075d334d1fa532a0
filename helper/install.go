package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// installer puts ready packs into a new repository. They keep temporary names until all are verified.
type installer struct {
	dir     string
	current *os.File
	whole   []wholeFile
	synced  chan error
}

type wholeFile struct {
	*os.File
	name string
}

// newInstaller returns nil where git must index the pack itself: in a repository that
// has objects or borrows them, or whose config asks for checks or for shared permissions.
func newInstaller() *installer {
	gitDir := os.Getenv("GIT_DIR")
	if gitDir == "" || os.Getenv("GIT_OBJECT_DIRECTORY")+os.Getenv("GIT_ALTERNATE_OBJECT_DIRECTORIES")+os.Getenv("GIT_COMMON_DIR") != "" {
		return nil
	}
	objects := filepath.Join(gitDir, "objects")
	for folder, want := range map[string]int{".": 2, "pack": 0, "info": 0} {
		if entries, err := os.ReadDir(filepath.Join(objects, folder)); err != nil || len(entries) != want {
			return nil
		}
	}
	out, err := exec.Command("git", "config", "--get-regexp", `^((fetch|transfer)\.fsckobjects|core\.sharedrepository)$`).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		return nil
	}
	for line := range strings.Lines(string(out)) {
		if !strings.HasSuffix(line, " false\n") {
			return nil
		}
	}
	return &installer{dir: filepath.Join(objects, "pack")}
}

func (in *installer) handle(band pktline.Band, data []byte) (err error) {
	switch name := string(data[:min(len(data), 100)]); {
	case band == local.BandFileData && in.current == nil:
		// Read-only less the umask, as git makes them.
		temp := fmt.Sprintf("tmp_pack_%d_%d", os.Getpid(), len(in.whole))
		if in.current, err = os.OpenFile(filepath.Join(in.dir, temp), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444); err != nil {
			return err
		}
		fallthrough
	case band == local.BandFileData:
		_, err = in.current.Write(data)
	case band == local.BandFileEnd && in.current != nil && filepath.IsLocal(name) && filepath.Base(name) == name:
		in.whole, in.current = append(in.whole, wholeFile{in.current, name}), nil
	case band == local.BandInstall:
		err = in.install()
	case band == local.BandDiscard:
		in.discard()
	default:
		err = pktline.ErrMalformed
	}
	return err
}

// install renames each pack before its index, by which git finds it. The
// files reach the disk while git checks them, and before the helper ends.
func (in *installer) install() error {
	var paths []string
	for _, file := range in.whole {
		path := filepath.Join(in.dir, file.name)
		if err := file.Close(); err != nil {
			return err
		}
		if err := os.Rename(file.Name(), path); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	in.whole, in.synced = nil, make(chan error, 1)
	go func() {
		var err error
		for _, path := range paths {
			syncErr := syncFile(path)
			err = errors.Join(err, syncErr)
		}
		in.synced <- err
	}()
	return nil
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); !errors.Is(err, os.ErrPermission) { // Windows syncs only what is open for writing
		return err
	}
	return nil
}

func (in *installer) discard() {
	if in.current != nil {
		in.whole = append(in.whole, wholeFile{File: in.current})
	}
	for _, file := range in.whole {
		file.Close()
		os.Remove(file.Name())
	}
	in.current, in.whole = nil, nil
}

func (in *installer) close() error {
	if in == nil {
		return nil
	}
	if in.discard(); in.synced == nil {
		return nil
	}
	return <-in.synced
}
