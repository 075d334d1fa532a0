package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gitgrant/gitgrant/helper/lfsagent"
	"github.com/gitgrant/gitgrant/internal/local"
	"github.com/gitgrant/gitgrant/internal/pktline"
)

func relay(service *local.Conn, gitService string, stdin *bufio.Reader) error {
	var packs *installer
	var outbox *lfsagent.Outbox
	switch gitService {
	case "git-upload-pack":
		packs = newInstaller()
	case "git-receive-pack":
		outbox = lfsagent.OpenOutbox(os.Getenv("GIT_DIR"))
		defer outbox.Close()
	}
	if err := local.Send(service, local.Connect{Service: gitService, ReadyPacks: packs != nil}); err != nil {
		return err
	}
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		if upload(service, stdin, outbox) != nil {
			// The service has answered early. Git reads that answer only after it has written everything.
			_, _ = io.Copy(io.Discard, stdin)
		}
		_ = service.CloseWrite() // ends a pushed pack
	}()
	err := receive(service.Packets, packs, uploaded)
	closeErr := packs.close()
	err = errors.Join(err, closeErr)
	if err == nil {
		os.Stdout.Close()
		<-uploaded
	}
	return err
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

func receive(packets pktline.Reader, packs *installer, uploaded <-chan struct{}) error {
	for {
		p, err := packets.Next()
		if err != nil {
			return fmt.Errorf("the gitgrant service broke off (%w); check `gitgrant status`, then try again", err)
		}
		switch band, data := p.Split(); {
		case p.Kind == pktline.Flush:
			return nil
		case band == pktline.BandData:
			_, err = os.Stdout.Write(data)
		case band == pktline.BandFatal:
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
