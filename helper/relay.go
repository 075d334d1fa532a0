package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"

	"github.com/gitgrant/gitgrant/internal/local"
	"github.com/gitgrant/gitgrant/internal/pktline"
)

func relay(service *local.Conn, gitService string, stdin io.Reader) error {
	fetching := gitService == "git-upload-pack"
	var packs *installer
	if fetching {
		packs = newInstaller()
	}
	if err := local.Send(service, local.Connect{Service: gitService, ReadyPacks: packs != nil}); err != nil {
		return err
	}
	var gitLeft atomic.Bool
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		if _, err := io.CopyBuffer(struct{ io.Writer }{service}, struct{ io.Reader }{stdin}, make([]byte, 64<<10)); err != nil {
			// The service has answered early. Git reads that answer only after it has written everything.
			_, _ = io.Copy(io.Discard, stdin)
		}
		if gitLeft.Store(fetching); fetching {
			service.Close()
		} else {
			_ = closeWrite(service.Conn) // ends the pack
		}
	}()
	err := receive(service.Packets, packs)
	if gitLeft.Load() {
		err = nil
	}
	if err = errors.Join(err, packs.close()); err == nil {
		os.Stdout.Close()
		<-uploaded
	}
	return err
}

func closeWrite(conn net.Conn) error { return conn.(interface{ CloseWrite() error }).CloseWrite() }

func receive(packets pktline.Reader, packs *installer) error {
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
		case band == pktline.BandProgress:
			_, _ = os.Stderr.Write(data)
		case band == pktline.BandFatal:
			err = errors.New(string(data))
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
