// Package limits bounds what one push, and one machine, may take of an endpoint.
package limits

import (
	"cmp"
	"time"
)

// Limits bound one push, one machine's share, and the wait for an upstream. Zero means the default.
type Limits struct {
	PushSize       int64
	Objects        int
	ObjectSize     int64
	InflatedSize   int64
	InspectTimeout time.Duration
	IdleTimeout    time.Duration
	LFSSize        int64 // of the objects of one push, and of one download
	Transfers      int   // of one machine at once
	Spool          int64 // of one machine's pushes at once
}

// WithDefaults fills in the limits that are not set.
func (l Limits) WithDefaults() Limits {
	l.PushSize = cmp.Or(l.PushSize, 2<<30)
	l.Objects = cmp.Or(l.Objects, 1_000_000)
	l.ObjectSize = cmp.Or(l.ObjectSize, 1<<30)
	l.InflatedSize = cmp.Or(l.InflatedSize, 16<<30)
	l.InspectTimeout = cmp.Or(l.InspectTimeout, 10*time.Minute)
	l.IdleTimeout = cmp.Or(l.IdleTimeout, 2*time.Minute)
	l.LFSSize = cmp.Or(l.LFSSize, 5<<30)
	l.Transfers = cmp.Or(l.Transfers, 256)
	l.Spool = cmp.Or(l.Spool, 2*(l.PushSize+l.LFSSize))
	return l
}

// Strictest returns the lowest value of each limit, with defaults filled in first. Of none, it returns the defaults.
func Strictest(all []Limits) Limits {
	if len(all) == 0 {
		return Limits{}.WithDefaults()
	}
	l := all[0].WithDefaults()
	for _, other := range all[1:] {
		other = other.WithDefaults()
		l.PushSize = min(l.PushSize, other.PushSize)
		l.Objects = min(l.Objects, other.Objects)
		l.ObjectSize = min(l.ObjectSize, other.ObjectSize)
		l.InflatedSize = min(l.InflatedSize, other.InflatedSize)
		l.InspectTimeout = min(l.InspectTimeout, other.InspectTimeout)
		l.IdleTimeout = min(l.IdleTimeout, other.IdleTimeout)
		l.LFSSize = min(l.LFSSize, other.LFSSize)
		l.Transfers = min(l.Transfers, other.Transfers)
		l.Spool = min(l.Spool, other.Spool)
	}
	return l
}
