// Package lfsagent is the helper as a standalone transfer agent of Git LFS, which starts several and gives each one object at a time.
//
// A download goes through the service. An upload during a push is only listed: it travels with the push.
// Any other upload supplies content for pointers that the upstream already has. For an owner that is not
// governed, Git LFS itself does the transfer, with the wiring taken away.
package lfsagent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Flag starts the helper as the agent.
const Flag = "--lfs-agent"

type message struct {
	Event     string `json:"event"`
	Operation string `json:"operation,omitempty"`
	Remote    string `json:"remote,omitempty"`
	lfs.Object
	Path  string   `json:"path,omitempty"`
	Bytes int64    `json:"bytesSoFar,omitempty"`
	Delta int64    `json:"bytesSinceLast,omitempty"`
	Error *failure `json:"error,omitempty"`
}

type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func failureOf(err error) *failure { return &failure{2, "gitgrant: " + safetext.Line(err.Error())} }

type agent struct {
	place
	governed  string // the repository's plain URL, or empty where its owner is not governed
	service   *local.Conn
	uncovered local.Uncovered // why the gateway gives this agent nothing, once it has said so
	outboxes  []string
	caller    caller
	supplied  map[lfs.Object]bool // what git lfs push has no more need to send
	atExit    func()
}

// Run speaks Git LFS's protocol until that ends it.
func Run(in io.Reader, out io.Writer) error {
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	var start message
	if err := decoder.Decode(&start); err != nil {
		return err
	}
	a := &agent{caller: findCaller()}
	defer a.close()
	var ready struct {
		Error *failure `json:"error,omitempty"`
	}
	if err := a.begin(start); err != nil {
		ready.Error = failureOf(err)
	}
	if err := encoder.Encode(ready); err != nil || ready.Error != nil {
		return err
	}
	// Most agents get no object, so each looks around only at its first.
	prepare := sync.OnceValue(func() error { return a.prepare(start) })
	for {
		var m message
		if err := decoder.Decode(&m); err != nil || m.Event == "terminate" {
			return err
		}
		done := message{Event: "complete", Object: m.Object}
		_, err := lfs.ParseObject(m.String())
		if err == nil {
			err = prepare()
		}
		if err == nil && m.Event == "upload" {
			err = a.upload(m)
		} else if err == nil {
			done.Path, err = a.download(m.Object)
		}
		if err != nil {
			done.Error = failureOf(err)
		} else if err := encoder.Encode(message{Event: "progress", Object: m.Object, Bytes: m.Size, Delta: m.Size}); err != nil {
			return err
		}
		if err := encoder.Encode(done); err != nil {
			return err
		}
	}
}

func (a *agent) close() {
	if a.service != nil {
		a.service.Close()
	}
	if a.atExit != nil {
		a.atExit()
	}
}

// begin does the work that concerns a whole command of Git LFS, and not one object.
func (a *agent) begin(start message) error {
	var work func() ([]lfs.Object, error)
	if start.Operation != "upload" {
		if options := a.caller.verifiedPrune(); options != nil {
			work = func() ([]lfs.Object, error) { return nil, a.checkPrune(options) }
		}
	} else if a.caller.command == "push" && !a.caller.hasOption("stdin", "") {
		work = a.supplyAll
	}
	if work == nil {
		return nil
	}
	if err := a.locate(start); err != nil {
		return err
	}
	supplied, err := a.shareWork(work)
	a.supplied = lfs.SetOf(supplied)
	return err
}

func (a *agent) locate(start message) (err error) {
	if a.gitDir != "" {
		return nil
	}
	a.place, err = locate(start.Remote, start.Operation == "upload")
	if err != nil {
		return err
	}
	a.governed, err = route.Governed(route.Parse(a.repoURL()), "ssh")
	if err != nil || a.governed == "" || start.Operation != "upload" {
		return err
	}
	if a.elsewhere {
		return errors.New("LFS content travels with its push, so it cannot go to another repository " +
			"that the gateway serves; remove the LFS URL from the config")
	}
	a.outboxes = openOutboxes(a.gitDir)
	return nil
}

func (a *agent) prepare(start message) (err error) {
	if err := a.locate(start); err != nil || a.governed == "" || start.Operation == "upload" {
		return err
	}
	a.service, err = a.connect(local.LFSService)
	if errors.As(err, &a.uncovered) {
		return nil // what is public can still be downloaded
	}
	return err
}

func (a *agent) upload(m message) error {
	if a.governed == "" {
		return a.directly(nil, io.Discard, "push", "--object-id", a.remote, m.OID)
	}
	path, err := filepath.Abs(m.Path)
	if info, statErr := os.Stat(path); err != nil || statErr != nil || info.Size() != m.Size {
		return fmt.Errorf("LFS object %.10s is missing or damaged here; run git lfs fetch --all, or git lfs fsck", m.OID)
	}
	if a.outboxes == nil {
		return a.supplyOne(m.Object)
	}
	for _, dir := range a.outboxes {
		// Another push in this repository may have ended since.
		if err := os.WriteFile(filepath.Join(dir, m.String()), []byte(path), 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (a *agent) download(object lfs.Object) (string, error) {
	if err := os.MkdirAll(a.tempDir, 0o777); err != nil {
		return "", err
	}
	// Each Git LFS that ends removes the files here whose names start with the id of a stored object.
	path := filepath.Join(a.tempDir, fmt.Sprint("gitgrant-", os.Getpid(), "-", object.OID))
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	if a.governed == "" {
		err = a.directly(pointerTo(object), file, "smudge")
	} else {
		err = a.downloadGoverned(object, file)
	}
	closeErr := file.Close()
	err = errors.Join(err, closeErr)
	if err != nil {
		os.Remove(path)
	}
	return path, err
}

func (a *agent) downloadGoverned(object lfs.Object, w io.Writer) error {
	if a.uncovered != "" {
		return downloadPublic(a.governed, object, w, a.uncovered)
	}
	if _, err := a.service.Write(pktline.Append(nil, object.String())); err != nil {
		return err
	}
	err := a.service.AwaitCovered()
	if refusal, ok := errors.AsType[local.Uncovered](err); ok {
		a.uncovered = refusal // and so for this agent's other objects too
		return downloadPublic(a.governed, object, w, refusal)
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(w, a.service.Packets.Data(io.Discard))
	return err
}
