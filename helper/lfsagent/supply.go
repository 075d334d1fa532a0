package lfsagent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// supplyAll sends at once all that git lfs push is about to offer one by one, so that one approval covers it.
func (a *agent) supplyAll() ([]lfs.Object, error) {
	if a.governed == "" || a.outboxes != nil {
		return nil, nil // Git LFS sends them itself, or a pre-push hook has run the command
	}
	objects, err := a.storedObjects(append([]string{"push", "--dry-run"}, a.caller.args...)...)
	if err != nil {
		return nil, err
	}
	var supplied []lfs.Object
	for chunk := range slices.Chunk(objects, lfs.MaxSupplied) {
		unwanted, err := a.supply(chunk)
		if err != nil {
			return nil, err
		}
		for _, object := range chunk {
			if !slices.Contains(unwanted, object) {
				supplied = append(supplied, object)
			}
		}
	}
	return supplied, nil
}

// supplyOne is for an object that no push carries.
func (a *agent) supplyOne(object lfs.Object) error {
	if a.supplied[object] {
		return nil
	}
	unwanted, err := a.supply([]lfs.Object{object})
	if len(unwanted) > 0 {
		return errors.New(lfs.Unwanted(object))
	}
	return err
}

// supply sends the content that the upstream lacks. It leaves out, and returns, what no ref there points to.
func (a *agent) supply(objects []lfs.Object) (unwanted []lfs.Object, _ error) {
	lacks, err := a.survey(local.LFSWantedService, objects)
	if err != nil {
		return nil, err
	}
	var files Files
	var updates []gitwire.Update
	for _, lack := range lacks {
		if lack.Ref == "" {
			unwanted = append(unwanted, lack.Object)
			continue
		}
		files.objects = append(files.objects, lack.Object)
		files.paths = append(files.paths, a.objectPath(lack.OID))
		if update := (gitwire.Update{Ref: lack.Ref, Old: lack.Tip, New: lack.Tip}); !slices.Contains(updates, update) {
			updates = append(updates, update)
		}
	}
	if updates == nil {
		return unwanted, nil
	}
	return unwanted, a.pushContent(updates, files)
}

// pushContent does as git would in a push that moves no ref and has no pack.
func (a *agent) pushContent(updates []gitwire.Update, files Files) error {
	conn, err := a.connect(string(gitwire.ReceivePack))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.AwaitCovered(); err != nil {
		return err
	}
	answer := bufio.NewReader(conn.Packets.Data(io.Discard))
	if _, err := answer.ReadString('\n'); err != nil {
		return err
	}
	packets := pktline.NewReader(answer)
	if _, err := gitwire.ReadAdvertisement(packets); err != nil {
		return err
	}
	caps := append(updates[0].Old.Format().Caps(), gitwire.CapReport, gitwire.CapSideband, gitwire.CapAtomic)
	go func() {
		// After an early refusal the service reads no more, and the report says why.
		if _, err := conn.Write(append(files.List(), gitwire.EncodePush(updates, caps)...)); err == nil {
			_ = files.Send(conn)
		}
		_ = conn.CloseWrite()
	}()
	report, err := gitwire.ReadReport(packets, terminal{})
	if err != nil {
		return err
	}
	var reasons []error
	for _, u := range updates {
		if reason, answered := report[u.Ref]; !answered || reason != "" {
			reasons = append(reasons, fmt.Errorf("the LFS content for %s was not stored: %s", u.Ref.Short(), reason))
		}
	}
	return errors.Join(reasons...)
}

// terminal shows wait lines where there is one, since Git LFS shows nothing that an agent prints.
type terminal struct{}

func (terminal) Write(p []byte) (int, error) {
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONOUT$"
	}
	if file, err := os.OpenFile(name, os.O_WRONLY, 0); err == nil {
		_, _ = file.Write(p)
		file.Close()
	}
	return len(p), nil
}
