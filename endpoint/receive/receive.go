// Package receive takes pushes. A push is spooled to disk (spool.go), inspected in a quarantine (examine.go), decided
// by a reviewer and perhaps held (push.go), and only then sent upstream as a pack built from the allowed tips alone
// (forward.go). Every ref ends with one answer in the report, and only the upstream's word makes that a success.
package receive

import (
	"os"
	"sync"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Server receives pushes under one configuration.
type Server struct {
	Repositories repository.Opener
	// Issuer decides the pushes whose grant names a digest of their updates. It is nil behind another issuer.
	Issuer review.Reviewer
	// Plain decides the pushes whose grant names its refs.
	Plain    PlainRules
	Limits   limits.Limits
	Shares   *limits.Shares
	TempFile func() (*os.File, error)
	// Stopping reports that the process is shutting down, which ends held pushes.
	Stopping func() bool
	Log      *zap.Logger
}

// Advertise answers with the upstream's branches and tags.
func (s *Server) Advertise(x *exchange.Exchange) error {
	repo, err := s.Repositories.OpenGranted(x.Context(), x.Claims)
	if err != nil {
		return err
	}
	// The inspection will need the default branch, and would report a failure.
	var asking sync.WaitGroup
	asking.Go(func() { _, _ = repo.DefaultBranch(x.Context()) })
	defer asking.Wait()
	adv, err := repo.ReadAdvertisement(x.Context())
	if err != nil {
		return err
	}
	// The mirror catches up while git builds its pack.
	if m, err := repo.Mirror(adv.Caps.Format()); err == nil {
		m.Prefetch(gitwire.Tips(adv.Refs))
		m.Release()
	}
	// Push options are offered so that they can be refused with a reason.
	caps := adv.Caps.Only(gitwire.CapReport, gitwire.CapSideband, gitwire.CapAtomic,
		"delete-refs", "quiet", "object-format")
	caps = append(caps, "ofs-delta", gitwire.CapPushOptions, repository.AgentCap())
	offer := gitwire.Advertisement{Refs: adv.Refs, Caps: caps}
	return x.Answer(x.Service.MediaType("advertisement"), append(x.Service.Preamble(), offer.Encode()...))
}
