package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/transport"
)

// probeEvery is how soon a killed git is noticed. Until then its push could still use an approval.
const probeEvery = 50 * time.Millisecond

func (c *connection) push(ctx context.Context) error {
	open, err := c.ask(ctx, api.GrantRequest{Op: grant.Push})
	if err != nil {
		return err
	}
	advertisement, err := c.advertisement(ctx, open, gitwire.ReceivePack)
	if err != nil {
		return err
	}
	if err := c.accept(advertisement); err != nil {
		return err
	}
	objects, err := lfs.ReadList(c.fromGit)
	if err != nil {
		return err
	}
	if _, err := c.fromGit.Peek(1); errors.Is(err, io.EOF) {
		return nil // git gave up by itself, and has said why
	}
	push, err := gitwire.ReadPush(c.fromGit)
	if err != nil || len(push.Updates) == 0 {
		return err
	}
	report := gitwire.Report{}
	if err := c.submit(ctx, push, objects, report); err != nil {
		report.Refuse(push.Updates, err.Error())
	}
	return gitwire.WriteReport(c.toGit, push, report)
}

// submit names the updates to the issuer, and streams those that it has not refused to the endpoint.
func (c *connection) submit(ctx context.Context, push *gitwire.Push, objects []lfs.Object, report gitwire.Report) error {
	request := api.GrantRequest{
		Op: grant.Push, Updates: push.Updates, Atomic: push.Caps.Has(gitwire.CapAtomic), HasOptions: push.HasOptions, Signed: push.Signed,
	}
	var start []byte
	for peeked := false; ; peeked = true {
		named, err := c.ask(ctx, request)
		if err != nil {
			return err
		}
		maps.Copy(report, named.Refused)
		if request.Updates = report.Open(request.Updates); len(request.Updates) == 0 {
			return nil
		}
		// A small pack is sent whole, on the warm connection. Git may take long to start a large one.
		if !peeked && gitwire.NeedPack(request.Updates) {
			if start, err = io.ReadAll(io.LimitReader(c.fromGit, transport.SmallBody)); err != nil {
				return err
			}
		}
		if named.aging() {
			continue
		}
		caps := append(push.Caps.Only(gitwire.CapAtomic, "object-format"), gitwire.CapReport, gitwire.CapSideband)
		head := gitwire.EncodePush(request.Updates, caps)
		var extensions []string
		if len(objects) > 0 && len(start) > 0 {
			head, extensions = append(head, lfs.EncodeList(objects)...), []string{lfs.Header}
		}
		var body io.Reader = bytes.NewReader(append(head, start...))
		if len(start) == transport.SmallBody {
			body = io.MultiReader(body, c.fromGit)
		}
		return c.upload(ctx, named, body, extensions, push, report)
	}
}

func (c *connection) upload(ctx context.Context, named *permit, body io.Reader, extensions []string, push *gitwire.Push, report gitwire.Report) error {
	ctx, cancel := context.WithCancel(ctx)
	var probing sync.WaitGroup
	defer probing.Wait()
	defer cancel()
	progress, toGit := io.Discard, &lockedWriter{w: c.toGit}
	if push.Caps.Has(gitwire.CapSideband) {
		progress = pktline.NewBandWriter(toGit, pktline.BandProgress)
		probing.Go(func() { probeGit(ctx, toGit) })
	}
	resp, err := c.send(ctx, named, gitwire.ReceivePack, body, extensions...)
	if _, refused := refusal.As(err); refused {
		return err
	}
	if err == nil {
		defer resp.Body.Close()
		var answered gitwire.Report
		answered, err = gitwire.ReadReport(pktline.NewReader(resp.Body), progress)
		for _, u := range report.Open(push.Updates) {
			if reason, ok := answered[u.Ref]; ok && err == nil {
				report[u.Ref] = reason
			}
		}
	}
	if err != nil {
		c.log.Warn("a push got no answer", "repo", c.target.Repo, "error", err)
		return fmt.Errorf("the connection to the gateway at %s was lost, so the outcome is unknown; "+
			"run git fetch to see whether the ref moved", c.account.enrolment.Gateway)
	}
	return nil
}

// probeGit sends keepalives. Git has closed its side after the pack, so only a write shows that it has gone.
func probeGit(ctx context.Context, toGit io.Writer) {
	keepalive := pktline.NewBandWriter(toGit, pktline.BandData)
	for tick := time.Tick(probeEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_, _ = keepalive.Write(nil) // a failure ends the connection's context
		}
	}
}

// lockedWriter keeps the packets of two writers whole.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
