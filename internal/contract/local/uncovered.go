package local

import "github.com/gitgrant/gitgrant/internal/git/pktline"

// Uncovered is a refusal for want of a role, a listing or an enrolment, rather than by a rule.
type Uncovered string

func (u Uncovered) Error() string { return string(u) }

// AwaitCovered waits for the service's next packet. It returns Uncovered where that says so, and else leaves it unread.
func (c *Conn) AwaitCovered() error {
	if length, _ := c.Packets.Peek(4); len(length) < 4 || string(length) == pktline.FlushPkt {
		return nil // the next read reports a failure
	}
	if head, _ := c.Packets.Peek(5); len(head) < 5 || pktline.Band(head[4]) != BandUncovered {
		return nil
	}
	p, err := c.Packets.Next()
	if err != nil {
		return err
	}
	_, reason := p.Split()
	return Uncovered(reason)
}
