package console

import (
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// The chart's shape, in the units of its SVG.
const (
	chartDays   = 14
	chartHeight = 100
	dayWidth    = 10
)

var dispositions = []api.Disposition{api.Allowed, api.Held, api.Refused}

// chart is a stacked bar for each day of UTC.
type chart struct {
	Bars   []bar
	Totals []bar // only disposition and count
	First  string
	Peak   int
}

type bar struct {
	Day         string
	Disposition api.Disposition
	Count, X    int
	Y, Height   float64
}

func (v *visit) chart() (c chart, _ error) {
	const day, label = 24 * time.Hour, "2 Jan"
	first := time.Now().UTC().Truncate(day).Add(-(chartDays - 1) * day)
	hours, err := v.Audit.Activity(v.r.Context(), v.caller, first)
	var counts [chartDays][3]int
	for _, hour := range hours {
		n, kind := int(hour.Hour.Sub(first)/day), slices.Index(dispositions, hour.Disposition)
		if n < chartDays && kind >= 0 {
			counts[n][kind] += hour.Total
			c.Peak = max(c.Peak, counts[n][0]+counts[n][1]+counts[n][2])
		}
	}
	c.First, c.Totals = first.Format(label), make([]bar, len(dispositions))
	for n, ofDay := range counts {
		y := float64(chartHeight)
		for kind, count := range ofDay {
			c.Totals[kind] = bar{Disposition: dispositions[kind], Count: c.Totals[kind].Count + count}
			if count > 0 {
				height := max(float64(count)/float64(c.Peak)*(chartHeight-4), 2) // one refusal among thousands still shows
				y -= height
				date := first.AddDate(0, 0, n).Format(label)
				c.Bars = append(c.Bars, bar{date, dispositions[kind], count, n*dayWidth + 1, y, height})
			}
		}
	}
	return c, err
}
