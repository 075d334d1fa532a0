package service

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

const keepCapabilities = time.Hour

type advertised struct {
	text  []byte
	taken time.Time
}

// fetch maps each of git's commands to one POST.
type fetch struct {
	conn       *connection
	readyPacks bool
	permit     *permit // nil once spent
}

func (f *fetch) run(ctx context.Context) error {
	if err := f.refresh(ctx); err != nil {
		return err
	}
	key := f.permit.RepoURL + " " + f.permit.RepoID
	known, _ := f.conn.account.capabilities.Load(key)
	caps, _ := known.(advertised)
	if time.Since(caps.taken) > keepCapabilities {
		text, err := f.conn.advertisement(ctx, f.permit, gitwire.UploadPack)
		if err != nil {
			return err
		}
		caps = advertised{text, time.Now()}
		f.conn.account.capabilities.Store(key, caps)
	}
	if err := f.conn.accept(caps.text); err != nil {
		return err
	}
	for {
		cmd, err := gitwire.ReadCommand(f.conn.fromGit)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = f.command(ctx, cmd)
		}
		if err != nil {
			return err
		}
	}
}

func (f *fetch) refresh(ctx context.Context) (err error) {
	if f.permit == nil || f.permit.aging() {
		f.permit, err = f.conn.ask(ctx, api.GrantRequest{Op: grant.Fetch})
	}
	return err
}

// command tries a second time, with a new grant, while git has been given nothing.
func (f *fetch) command(ctx context.Context, cmd *gitwire.Command) error {
	for retried := false; ; retried = true {
		if err := f.refresh(ctx); err != nil {
			return err
		}
		var extensions []string
		if f.readyPacks {
			extensions = []string{gitwire.ReadyHeader}
		}
		resp, err := f.conn.send(ctx, f.permit, gitwire.UploadPack, bytes.NewReader(cmd.Encode()), extensions...)
		if err != nil {
			if worded, ok := refusal.As(err); retried || ok && worded.Kind != refusal.Unauthenticated {
				return err
			}
			f.permit = nil
			continue
		}
		packets := pktline.NewReader(resp.Body)
		if resp.Header.Get("Content-Type") == gitwire.ReadyMediaType {
			f.readyPacks = false
			if err := f.installReady(packets, cmd.Caps.Format()); err != nil {
				resp.Body.Close()
				f.conn.log.Warn("ready packs failed; fetching the ordinary way",
					"repo", f.conn.target.Repo, "error", err)
				if _, err := f.conn.band(local.BandDiscard).Write(nil); err != nil {
					return err
				}
				f.permit = nil
				continue
			}
		}
		err = f.relay(packets)
		resp.Body.Close()
		return err
	}
}

// installReady streams the packs to the helper, which installs them only once every checksum has matched.
func (f *fetch) installReady(packets pktline.Reader, format gitwire.Format) error {
	packs, err := gitwire.ReadReady(packets)
	if err != nil {
		return err
	}
	data, end := f.conn.band(local.BandFileData), f.conn.band(local.BandFileEnd)
	for _, pack := range packs {
		sum, err := format.CopyChecked(data, packets, pack.Pack)
		if err == nil {
			_, err = io.WriteString(end, "pack-"+sum+".pack")
		}
		if err == nil {
			_, err = format.CopyChecked(data, packets, pack.Index)
		}
		if err == nil {
			_, err = io.WriteString(end, "pack-"+sum+".idx")
		}
		if err != nil {
			return err
		}
	}
	_, err = f.conn.band(local.BandInstall).Write(nil)
	return err
}

// relay passes on one whole response. Git would wait for ever on one that is cut short.
func (f *fetch) relay(packets pktline.Reader) error {
	out := bufio.NewWriterSize(f.conn.toGit, pktline.MaxPayload-1)
	hasPack, err := gitwire.CopyUntilPack(out, packets)
	if remote, ok := errors.AsType[pktline.RemoteError](err); ok {
		_, err = f.conn.toGit.Write(gitwire.ErrorPacket(safetext.Line(string(remote))))
		return err
	}
	if hasPack {
		f.permit, f.readyPacks = nil, false
		_, err = out.Write(gitwire.PackfileHeader())
	}
	for more := hasPack; more && err == nil; {
		var p pktline.Packet
		if p, err = packets.Next(); err != nil {
			break
		}
		band, _ := p.Split()
		more = p.Kind != pktline.Flush && band != pktline.BandFatal
		if _, err = out.Write(p.Raw); err == nil && (band != pktline.BandData || len(p.Raw) == 5) {
			err = out.Flush()
		}
	}
	if err == nil {
		// The end of the body tells that the endpoint has finished with the request.
		_, err = io.Copy(io.Discard, packets)
	}
	if err != nil {
		return brokeOff(pktline.NoEOF(err))
	}
	return out.Flush()
}
