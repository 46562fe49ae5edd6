package series

import (
	"fmt"
	"math"

	"github.com/ginbench/ginbench/internal/results/text"
)

// oddSlowdown is how many times as long as the next larger size a size may take. A change of protocol or of algorithm
// gains less than this.
const oddSlowdown = 5

// OddSizes warns of the sizes that took far longer than the next larger one. It is empty if there are none.
func (l *Launch) OddSizes() string {
	if l.Facts[sharedCPUsFact] != "" {
		return "" // the figures show the scheduler, as another warning has said
	}
	// nccl-tests times nothing at size 0.
	rows := Gather([]*Launch{l}, func(s Sample) bool { return s.Key().Bytes > 0 && s.typicalUS() > 0 })
	var small, large *Point
	count, worst := 0, 0.0
	for i := 1; i < len(rows.Keys); i++ {
		smaller, larger := rows.Of(rows.Keys[i-1])[0], rows.Of(rows.Keys[i])[0]
		ratio := smaller.certainUS() / larger.typicalUS()
		if rows.Keys[i-1].Curve != rows.Keys[i].Curve || ratio < oddSlowdown {
			continue
		}
		count++
		if ratio > worst {
			small, large, worst = smaller.Point, larger.Point, ratio
		}
	}
	if count == 0 {
		return ""
	}
	curve := small.Key().Curve
	warning := fmt.Sprintf("%s took %.0f times as long as %s (%.4g against %.4g us) in %s", curve.SizeWithUnit(small.Key().Bytes), worst,
		curve.SizeWithUnit(large.Key().Bytes), small.certainUS(), large.typicalUS(), curve)
	if count > 1 {
		warning += fmt.Sprintf("; %s took at least %d times as long as the next size", text.Count(count-1, "other row", "other rows"), oddSlowdown)
	}
	return warning
}

// typicalUS is the median, or the mean of a log that has none.
func (p *Point) typicalUS() float64 {
	if p.Median > 0 {
		return p.Median
	}
	return p.Mean
}

// certainUS is the minimum where the samples are too few for a percentile, since one stall can then be their median.
func (p *Point) certainUS() float64 {
	if p.Min > 0 && math.IsNaN(p.P90) {
		return p.Min
	}
	return p.typicalUS()
}
