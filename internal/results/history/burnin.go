package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// BurnIn is how one launch that repeated its sweep went. Its changes are of each row's mean time.
type BurnIn struct {
	Launch
	Status   results.Status `json:"status"`
	Started  time.Time      `json:"started"`
	Finished time.Time      `json:"finished"`
	Cycles   int            `json:"cycles"`
	Rows     int            `json:"rows"`
	// TooFew says that the cycles are too few to show a slow period.
	TooFew bool `json:"too_few_cycles"`
	// Sensitivity is the least slowdown that counts as slow in the median row: the threshold, or more where that is noisy.
	Sensitivity float64      `json:"sensitivity"`
	Timeline    []Interval   `json:"timeline"`
	Stalls      []Stall      `json:"stalls"` // oldest first, as are the slow periods
	SlowPeriods []SlowCycles `json:"slow_periods"`

	Verdict results.Verdict `json:"-"`
}

// Interval is one of the equal parts of a burn-in.
type Interval struct {
	From          time.Time `json:"from"`
	Change        float64   `json:"change"` // from what is usual for each row, as a geometric mean
	LongestRoundS float64   `json:"longest_round_s"`
}

// Stall is a round that took far longer than its row's usually do.
type Stall struct {
	curve
	Bytes   int64     `json:"bytes"`
	Ended   time.Time `json:"ended"`
	Seconds float64   `json:"seconds"`
}

// SlowCycles is a slow period within a burn-in. Its curve, size, change and hosts are those of its median row.
type SlowCycles struct {
	curve
	Bytes  int64             `json:"bytes"`
	From   time.Time         `json:"from"`
	To     time.Time         `json:"to"`
	Rows   int               `json:"rows"` // that were slow
	Change float64           `json:"change"`
	Hosts  *series.HostShift `json:"hosts,omitempty"`

	Periods []series.Period `json:"-"` // of that row, through the whole launch
	UsualUS float64         `json:"-"`
}

const (
	minStall      = 100 * time.Millisecond
	minSlowPeriod = time.Second
	intervals     = 12
)

// repeatedRow is one row of a burn-in.
type repeatedRow struct {
	*series.Point
	cycles []cycle
	usual  float64 // the logarithm of its mean time
	limit  float64 // the excess from which a cycle is slow
}

// cycle is a row in one cycle, or in several that the record has merged.
type cycle struct {
	series.Period
	row    *repeatedRow
	excess float64 // the logarithm of its mean over the usual one
}

func (c cycle) slow() bool { return c.excess >= c.row.limit }

// longestRound falls back on the longest iteration, which is all that CSV has.
func (c cycle) longestRound() (seconds float64, ended time.Time) {
	if c.LongestRoundEnded.IsZero() && c.MaxUS != nil {
		return *c.MaxUS / 1e6, c.Finished
	}
	return c.LongestRoundS, c.LongestRoundEnded
}

// repeatedRowOf takes as usual the level of the fastest quarter, so that a run may be slow for most of its time.
func repeatedRowOf(p *series.Point, threshold float64) *repeatedRow {
	logs := list.Map(p.Periods, func(period series.Period) float64 { return math.Log(*period.MeanUS) })
	row := &repeatedRow{Point: p, limit: statistics.SlowLimit(logs, threshold)}
	sorted := slices.Sorted(slices.Values(logs))
	steady, _ := slices.BinarySearch(sorted, statistics.Quantile(sorted, 0.25)+row.limit)
	row.usual = stats.Median(sorted[:steady])
	for i, period := range p.Periods {
		row.cycles = append(row.cycles, cycle{period, row, logs[i] - row.usual})
	}
	return row
}

// burnInOf returns nil for a launch that is none.
func burnInOf(l *series.Launch, threshold float64) *BurnIn {
	b := &BurnIn{Launch: launchOf(l), Status: l.Status, Stalls: []Stall{}, SlowPeriods: []SlowCycles{}}
	if l.Interrupted {
		b.Status = results.Interrupted
	}
	var rows []*repeatedRow
	var all []cycle
	var limits []float64
	for i := range l.Points {
		if p := &l.Points[i]; len(p.Periods) >= statistics.MinSegment || len(p.Periods) > 0 && !p.Periods[0].LongestRoundEnded.IsZero() {
			row := repeatedRowOf(p, math.Log1p(threshold))
			rows = append(rows, row)
			all = append(all, row.cycles...)
			limits = append(limits, row.limit)
			b.Cycles = max(b.Cycles, cyclesOf(row.cycles))
			b.Stalls = append(b.Stalls, row.stalls()...)
		}
	}
	if rows == nil {
		return nil
	}
	slices.SortStableFunc(all, func(a, b cycle) int { return a.Finished.Compare(b.Finished) })
	b.Started, b.Finished = spanOf(all)
	b.Rows, b.Sensitivity, b.TooFew = len(rows), min(math.Expm1(stats.Median(limits)), math.MaxFloat64), b.Cycles < 2*statistics.MinSegment
	slices.SortStableFunc(b.Stalls, func(a, b Stall) int { return a.Ended.Compare(b.Ended) })
	b.Stalls = slices.CompactFunc(b.Stalls, func(a, b Stall) bool { return a.Ended.Equal(b.Ended) }) // groups share their rounds
	seconds := int(b.Finished.Sub(b.Started) / time.Second)                                          // the timeline is labelled in whole ones
	b.addTimeline(all, max(min(intervals, b.Cycles, seconds), 1))
	if !b.TooFew {
		b.addSlowPeriods(rows, all, threshold)
	}
	b.Verdict = b.judge(threshold)
	return b
}

func (b *BurnIn) judge(threshold float64) results.Verdict {
	unexplained := slices.ContainsFunc(b.SlowPeriods, func(s SlowCycles) bool { return !s.Hosts.Explained() })
	switch {
	case b.Whole.Status != results.OK || len(b.Stalls) > 0 || unexplained:
		return results.Rejected
	case len(b.SlowPeriods) > 0 || b.TooFew || b.Sensitivity > 4*threshold: // noise could hide a slow period
		return results.CannotTell
	}
	return results.Accepted
}

func cyclesOf(all []cycle) (n int) {
	for _, c := range all {
		n += c.Cycles
	}
	return n
}

func spanOf(cycles []cycle) (from, to time.Time) {
	return slices.MinFunc(cycles, func(a, b cycle) int { return a.Started.Compare(b.Started) }).Started,
		slices.MaxFunc(cycles, func(a, b cycle) int { return a.Finished.Compare(b.Finished) }).Finished
}

// stalls sets each cycle's longest round against the shortest of those. A median would not do, since a long record
// merges cycles, and most of the merged ones may then hold a stall.
func (row *repeatedRow) stalls() (stalls []Stall) {
	usual := math.Inf(1)
	for i, c := range row.cycles {
		// The first cycle leaves out its first round, which may be the only long one.
		if seconds, _ := c.longestRound(); seconds > 0 && (i > 0 || len(row.cycles) < statistics.MinSegment) {
			usual = min(usual, seconds)
		}
	}
	for _, c := range row.cycles {
		if seconds, ended := c.longestRound(); seconds >= usual+max(minStall.Seconds(), 2*usual) {
			stalls = append(stalls, Stall{curveOf(row.Key().Curve), row.Key().Bytes, ended, seconds})
		}
	}
	return stalls
}

func (b *BurnIn) addTimeline(all []cycle, parts int) {
	length := b.Finished.Sub(b.Started)/time.Duration(parts) + 1
	partAt := func(when time.Time) int { return min(max(int(when.Sub(b.Started)/max(length, 1)), 0), parts-1) }
	sums, counts, longest := make([]float64, parts), make([]float64, parts), make([]float64, parts)
	for _, c := range all {
		// A row counts in every part that it overlaps, so that a stall leaves none empty.
		for part := partAt(c.Started); part <= partAt(c.Finished); part++ {
			sums[part] += c.excess
			counts[part]++
		}
		seconds, ended := c.longestRound()
		longest[partAt(ended)] = max(longest[partAt(ended)], seconds)
	}
	for part := range parts {
		if counts[part] > 0 {
			b.Timeline = append(b.Timeline, Interval{b.Started.Add(time.Duration(part) * length), min(math.Expm1(sums[part]/counts[part]), math.MaxFloat64), longest[part]})
		}
	}
}

// addSlowPeriods looks along each row, for what slows only some sizes, and along the sweep, for what is over within a
// cycle or two. Runs that overlap in time are one period.
func (b *BurnIn) addSlowPeriods(rows []*repeatedRow, all []cycle, threshold float64) {
	type run struct {
		cycles   []cycle
		from, to time.Time
	}
	var runs []run
	along := func(cycles []cycle) {
		for _, slow := range list.RunsWhere(cycles, cycle.slow) {
			if from, to := spanOf(slow); cyclesOf(slow) >= statistics.MinSegment && to.Sub(from) >= minSlowPeriod {
				runs = append(runs, run{slow, from, to})
			}
		}
	}
	for _, row := range rows {
		along(row.cycles)
	}
	along(all)
	slices.SortStableFunc(runs, func(a, b run) int { return a.from.Compare(b.from) })
	for len(runs) > 0 {
		whole := runs[0]
		for runs = runs[1:]; len(runs) > 0 && !runs[0].from.After(whole.to); runs = runs[1:] {
			whole.cycles = append(whole.cycles, runs[0].cycles...)
			if runs[0].to.After(whole.to) {
				whole.to = runs[0].to
			}
		}
		b.SlowPeriods = append(b.SlowPeriods, slowCyclesOf(whole.cycles, whole.from, whole.to, threshold))
	}
}

func slowCyclesOf(cycles []cycle, from, to time.Time, threshold float64) SlowCycles {
	rows, ofRow := list.Group(cycles, func(c cycle) *repeatedRow { return c.row })
	excess := map[*repeatedRow]float64{}
	for _, row := range rows {
		excess[row] = stats.Median(list.Map(ofRow[row], func(c cycle) float64 { return c.excess }))
	}
	typical := statistics.MedianBy(rows, func(a, b *repeatedRow) int {
		return cmp.Or(cmp.Compare(excess[a], excess[b]), a.Key().Compare(b.Key()))
	})
	var usual, during []series.Reading
	for _, c := range typical.cycles {
		if reading := (series.Reading{Time: *c.MeanUS, Probes: c.Probes}); !c.slow() {
			usual = append(usual, reading)
		} else if !c.Started.Before(from) && !c.Finished.After(to) {
			during = append(during, reading)
		}
	}
	key := typical.Key()
	return SlowCycles{curveOf(key.Curve), key.Bytes, from, to, len(excess), min(math.Expm1(excess[typical]), math.MaxFloat64),
		series.CompareHosts(key.Curve, series.Mean, usual, during, threshold), typical.Periods, math.Exp(typical.usual)}
}
