package statistics

import (
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/stats"
)

// SlowLimit is how far above its usual level a value must be to count as slow: by the threshold, and by 4 standard
// deviations. Those are estimated from the differences between neighbours, which a slow period hardly touches.
func SlowLimit(y []float64, threshold float64) float64 {
	deviation, steps := minNoise, []float64(nil)
	for i := 1; i < len(y); i++ {
		steps = append(steps, math.Abs(y[i]-y[i-1]))
	}
	if steps != nil {
		deviation = max(stats.Median(steps)/0.954, minNoise)
	}
	return max(threshold, 4*deviation)
}

// lengthsTried is how many independent tests the runs of all lengths amount to. The simulations of package history
// hold it to the promised rate of false alarms.
const lengthsTried = 4

// SlowPeriods finds runs of slow launches that are too short, or too near an end, to be levels of their own.
// A run counts if launches so slow would hardly be adjacent by chance.
func (t Trend) SlowPeriods() (periods []Change) {
	excess := make([]float64, len(t.y))
	for _, p := range t.pieces {
		for i := p.start; i < p.end; i++ {
			excess[i] = t.Sign * (t.y[i] - p.at(float64(i)))
		}
	}
	limit, all := SlowLimit(excess, t.Threshold), NewSample(excess)
	for start, run := range list.RunsWhere(excess, func(value float64) bool { return value >= limit }) {
		end := start + len(run)
		misplacedCut := slices.ContainsFunc(t.pieces[1:], func(p piece) bool { return p.start >= start && p.start <= end })
		if len(run) >= MinSegment && !misplacedCut && lengthsTried*ChanceOfRun(len(t.y), all.Above(slices.Min(run)), len(run)) < t.Alpha {
			during := stats.Median(t.y[start:end])
			periods = append(periods, Change{First: start, Last: end - 1, Before: during - t.Sign*stats.Median(run), After: during})
		}
	}
	return periods
}

// ChanceOfRun bounds the chance that, of n values in random order, some run of a length holds only the k slowest.
func ChanceOfRun(n, k, length int) float64 {
	chance := float64(n - length + 1)
	for i := range length {
		chance *= float64(k-i) / float64(n-i)
	}
	return chance
}

// withoutEndedPeriod drops a last piece that is only a slow period and the one or two steady launches since, which are
// too few for a piece of their own.
func (t Trend) withoutEndedPeriod() Trend {
	n, count := len(t.y), len(t.pieces)
	if count < 2 {
		return t
	}
	shorter := t
	shorter.pieces = slices.Clone(t.pieces[:count-1])
	usual := &shorter.pieces[count-2]
	usual.end = n
	ended := func(p Change) bool { return p.First <= t.pieces[count-1].start+CutTolerance && p.Last >= n-MinSegment }
	if t.Sign*(t.y[n-1]-usual.at(float64(n-1))) < t.Threshold && slices.ContainsFunc(shorter.SlowPeriods(), ended) {
		return shorter
	}
	return t
}
