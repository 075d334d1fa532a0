package gitwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

const (
	maxReport = MaxUpdates * (MaxRefLength + maxReason)
	maxReason = 2000
)

// Report holds each ref's answer to a push: "" where it was accepted, else the reason.
type Report map[RefName]string

// Refuse gives the reason to each of the updates that has no answer yet.
func (r Report) Refuse(updates []Update, reason string) {
	for _, u := range updates {
		if _, answered := r[u.Ref]; !answered {
			r[u.Ref] = reason
		}
	}
}

// Open returns the updates that have no answer yet.
func (r Report) Open(updates []Update) []Update {
	var open []Update
	for _, u := range updates {
		if _, answered := r[u.Ref]; !answered {
			open = append(open, u)
		}
	}
	return open
}

// ReadReport reads a multiplexed report, and copies messages to progress as they come.
func ReadReport(r pktline.Reader, progress io.Writer) (Report, error) {
	data, err := io.ReadAll(io.LimitReader(r.Data(progress), maxReport))
	if err != nil {
		return nil, err
	}
	report, unpack := Report{}, ""
	err = pktline.NewReader(bytes.NewReader(data)).Lines(func(line string) error {
		word, rest, _ := strings.Cut(line, " ")
		ref, reason, _ := strings.Cut(rest, " ")
		switch {
		case word == "unpack":
			unpack = rest
		case unpack == "":
			return errors.New("the report does not start with the unpack status")
		case word == "ok" && unpack == "ok":
			report[RefName(ref)] = ""
		case (word == "ok" || word == "ng") && unpack != "ok":
			report[RefName(ref)] = "the upstream could not unpack the push: " + unpack
		case word == "ng" && reason != "":
			report[RefName(ref)] = reason
		default:
			return fmt.Errorf("%.100q is not a report line", line)
		}
		return nil
	})
	return report, err
}

// WriteReport answers a push in the form that its capabilities ask for.
// A ref without an answer is never called accepted.
func WriteReport(w io.Writer, push *Push, report Report) error {
	buf := pktline.Append(nil, "unpack ok\n")
	for _, u := range push.Updates {
		reason, answered := report[u.Ref]
		if !answered {
			reason = "the outcome is unknown; run git fetch to see whether the ref moved"
		}
		if reason == "" {
			buf = pktline.Append(buf, "ok "+string(u.Ref)+"\n")
		} else {
			buf = pktline.Append(buf, "ng "+string(u.Ref)+" "+safetext.Cut(safetext.Line(reason), maxReason)+"\n")
		}
	}
	buf = append(buf, pktline.FlushPkt...)
	if !push.Caps.Has(CapSideband) {
		_, err := w.Write(buf)
		return err
	}
	if _, err := pktline.NewBandWriter(w, pktline.BandData).Write(buf); err != nil {
		return err
	}
	_, err := io.WriteString(w, pktline.FlushPkt)
	return err
}
