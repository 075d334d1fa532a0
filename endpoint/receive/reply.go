package receive

import (
	"io"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// reply is the answer to a push while it is under way. What is written to it, git shows as "remote:" lines.
type reply struct {
	push *gitwire.Push

	mu        sync.Mutex
	out       io.Writer // nil once the report is written
	keepalive *time.Timer
}

// keepAlive starts the empty packets that keep proxies from closing a quiet connection.
// It is for after the upload: an earlier answer would disturb that.
func (r *reply) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keepalive = time.AfterFunc(review.Pulse, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, err := r.send(pktline.BandData, nil); err == nil && r.out != nil {
			r.keepalive.Reset(review.Pulse)
		}
	})
}

func (r *reply) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.send(pktline.BandProgress, p)
}

func (r *reply) send(band pktline.Band, p []byte) (int, error) {
	if r.out == nil || !r.push.Caps.Has(gitwire.CapSideband) {
		return len(p), nil
	}
	return pktline.NewBandWriter(r.out, band).Write(p)
}

// end stops the keepalives, and returns the writer that nothing else will use again.
func (r *reply) end() io.Writer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keepalive != nil {
		r.keepalive.Stop()
	}
	out := r.out
	r.out = nil
	return out
}

func (r *reply) finish(report gitwire.Report) error {
	return gitwire.WriteReport(r.end(), r.push, report)
}

// bestEffort is a writer whose failure must not stop the work that it reports on.
type bestEffort struct{ w io.Writer }

func (b bestEffort) Write(p []byte) (int, error) {
	_, _ = b.w.Write(p)
	return len(p), nil
}
