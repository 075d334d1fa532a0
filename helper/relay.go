package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gitgrant/gitgrant/helper/anonymous"
	"github.com/gitgrant/gitgrant/helper/lfsagent"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// session is one run of git against a governed repository.
type session struct {
	url     string
	gitDir  string
	fromGit *bufio.Reader
	toGit   io.Writer
}

// connect serves one of git's services. What the gateway does not cover can only be read, and only if it is public.
func (s session) connect(gitService string) error {
	err := s.relay(gitService)
	refusal, ok := errors.AsType[local.Uncovered](err)
	if !ok || gitService != "git-upload-pack" {
		return err
	}
	err = anonymous.Fetch(s.url, s.fromGit, s.toGit)
	if errors.Is(err, anonymous.ErrNotPublic) {
		return refusal
	}
	return err
}

func (s session) relay(gitService string) error {
	var packs *installer
	var outbox *lfsagent.Outbox
	switch gitService {
	case "git-upload-pack":
		packs = newInstaller()
	case "git-receive-pack":
		outbox = lfsagent.OpenOutbox(s.gitDir)
		defer outbox.Close()
	}
	service, err := local.Connect(local.GitRequest{URL: s.url, Service: gitService, ReadyPacks: packs != nil})
	if err != nil {
		return err
	}
	defer service.Close()
	// Nothing may be taken from git until it is clear who serves it.
	if gitService == "git-upload-pack" {
		if err := service.AwaitCovered(); err != nil {
			return err
		}
	}
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		if upload(service, s.fromGit, outbox) != nil {
			// The service has answered early. Git reads that answer only after it has written everything.
			_, _ = io.Copy(io.Discard, s.fromGit)
		}
		_ = service.CloseWrite() // ends a pushed pack
	}()
	err = receive(service.Packets, s.toGit, packs, uploaded)
	closeErr := packs.close()
	if err != nil || closeErr != nil {
		return errors.Join(err, closeErr)
	}
	os.Stdout.Close()
	<-uploaded
	return nil
}

// upload sends what git writes. Around a push it puts the LFS objects that git's pre-push hook has listed.
func upload(service io.Writer, stdin *bufio.Reader, outbox *lfsagent.Outbox) error {
	var files lfsagent.Files
	if outbox != nil {
		_, _ = stdin.Peek(1) // git writes only once the hook has ended
		files = outbox.Take()
		if _, err := service.Write(files.List()); err != nil {
			return err
		}
	}
	if _, err := io.CopyBuffer(struct{ io.Writer }{service}, struct{ io.Reader }{stdin}, make([]byte, 64<<10)); err != nil {
		return err
	}
	return files.Send(service)
}

func receive(packets pktline.Reader, toGit io.Writer, packs *installer, uploaded <-chan struct{}) error {
	for {
		p, err := packets.Next()
		if err != nil {
			return fmt.Errorf("the gitgrant service broke off (%w); check `gitgrant status`, then try again", err)
		}
		switch band, data := p.Split(); {
		case p.Kind == pktline.Flush:
			return nil
		case band == pktline.BandData:
			_, err = toGit.Write(data)
		case band == pktline.BandFatal, band == local.BandUncovered:
			err = errors.New(string(data))
		case closed(uploaded):
			// Wait lines and ready packs come while git still has more to say, so it was killed.
			return nil
		case band == pktline.BandProgress:
			_, _ = os.Stderr.Write(data)
		case packs != nil:
			err = packs.handle(band, data)
		default:
			err = pktline.ErrMalformed
		}
		if err != nil {
			return err
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
