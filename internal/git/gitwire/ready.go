package gitwire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// Ready packs are gitgrant's extension to fetch. A client that sends
// ReadyHeader may get an answer of type ReadyMediaType, which is:
//
//	one packet per pack: "<pack size> <index size>"
//	a flush
//	each pack and its index, unframed
//	an ordinary fetch response whose pack is empty
const (
	ReadyHeader    = "Gitgrant-Ready-Packs"
	ReadyMediaType = "application/x-gitgrant-ready-packs"
)

// ReadyPack gives the sizes of one pack and its index.
type ReadyPack struct{ Pack, Index int64 }

// EncodeReady returns the list that opens an answer with ready packs.
func EncodeReady(packs []ReadyPack) []byte {
	var buf []byte
	for _, p := range packs {
		buf = pktline.Append(buf, fmt.Sprintf("%d %d\n", p.Pack, p.Index))
	}
	return append(buf, pktline.FlushPkt...)
}

// ReadReady reads that list.
func ReadReady(r pktline.Reader) ([]ReadyPack, error) {
	var packs []ReadyPack
	err := r.Lines(func(line string) error {
		first, second, _ := strings.Cut(line, " ")
		pack, packErr := strconv.ParseInt(first, 10, 64)
		index, indexErr := strconv.ParseInt(second, 10, 64)
		if packErr != nil || indexErr != nil || pack <= 0 || index <= 0 {
			return fmt.Errorf("%.100q does not describe a ready pack", line)
		}
		packs = append(packs, ReadyPack{pack, index})
		return nil
	})
	return packs, err
}
