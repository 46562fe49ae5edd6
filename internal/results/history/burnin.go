package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// BurnIn is the course of one launch that repeated its sweep. Its changes are of each row's mean time.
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
	Sensitivity float64       `json:"sensitivity"`
	Timeline    []Interval    `json:"timeline"`
	Stalls      []Stall       `json:"stalls"` // oldest first, as are the slow periods
	SlowPeriods []SlowStretch `json:"slow_periods"`
}

// Interval is one of the equal parts of a burn-in.
type Interval struct {
	From          time.Time `json:"from"`
	Change        float64   `json:"change"` // from what is usual for each row, as a geometric mean
	LongestRoundS float64   `json:"longest_round_s"`
}

// Stall is a round that took far longer than its row's usually do.
type Stall struct {
	Curve
	Bytes   int64     `json:"bytes"`
	Ended   time.Time `json:"ended"`
	Seconds float64   `json:"seconds"`
}

// SlowStretch is a slow period within a burn-in. Its curve, size, change and hosts are those of its median row.
type SlowStretch struct {
	Curve
	Bytes  int64             `json:"bytes"`
	From   time.Time         `json:"from"`
	To     time.Time         `json:"to"`
	Rows   int               `json:"rows"` // that were slow
	Change float64           `json:"change"`
	Hosts  *series.HostShift `json:"hosts,omitempty"`
}

const (
	leastStall, leastStretch = 100 * time.Millisecond, time.Second
	intervals                = 12
)

// course is one row of a burn-in.
type course struct {
	key     series.Key
	moments []moment
	limit   float64 // of a moment's excess
}

type moment struct {
	series.Period
	course *course
	excess float64 // the logarithm of its mean over the usual one
}

func (m moment) slow() bool { return m.excess >= m.course.limit }

// longestRound falls back on the longest iteration, which is all that CSV has.
func (m moment) longestRound() (seconds float64, ended time.Time) {
	if m.LongestRoundEnded.IsZero() && m.MaxUS != nil {
		return *m.MaxUS / 1e6, m.Finished
	}
	return m.LongestRoundS, m.LongestRoundEnded
}

// courseOf takes as usual the level of the fastest quarter, so that a run may be slow for most of its time.
func courseOf(p *series.Point, least float64) *course {
	logs := make([]float64, len(p.Periods))
	for i, period := range p.Periods {
		logs[i] = math.Log(*period.MeanUS)
	}
	c := &course{key: p.Key(), limit: statistics.SlowLimit(logs, least)}
	sorted := slices.Sorted(slices.Values(logs))
	steady, _ := slices.BinarySearch(sorted, statistics.Quantile(sorted, 0.25)+c.limit)
	usual := stats.Median(sorted[:steady])
	for i, period := range p.Periods {
		c.moments = append(c.moments, moment{period, c, logs[i] - usual})
	}
	return c
}

// burnInOf returns nil for a launch that is none.
func burnInOf(l *series.Launch, threshold float64) *BurnIn {
	b := &BurnIn{Launch: launchOf(l), Status: l.Status, Stalls: []Stall{}, SlowPeriods: []SlowStretch{}}
	if l.Interrupted {
		b.Status = results.Interrupted
	}
	var courses []*course
	var all []moment
	var limits []float64
	for i := range l.Points {
		if p := &l.Points[i]; len(p.Periods) >= statistics.MinSegment || len(p.Periods) > 0 && !p.Periods[0].LongestRoundEnded.IsZero() {
			c := courseOf(p, math.Log1p(threshold))
			courses, all, limits = append(courses, c), append(all, c.moments...), append(limits, c.limit)
			b.Cycles, b.Stalls = max(b.Cycles, cyclesOf(c.moments)), append(b.Stalls, c.stalls()...)
		}
	}
	if courses == nil {
		return nil
	}
	slices.SortStableFunc(all, func(a, b moment) int { return a.Finished.Compare(b.Finished) })
	b.Started, b.Finished = spanOf(all)
	b.Rows, b.Sensitivity, b.TooFew = len(courses), min(math.Expm1(stats.Median(limits)), math.MaxFloat64), b.Cycles < 2*statistics.MinSegment
	slices.SortStableFunc(b.Stalls, func(a, b Stall) int { return a.Ended.Compare(b.Ended) })
	b.Stalls = slices.CompactFunc(b.Stalls, func(a, b Stall) bool { return a.Ended.Equal(b.Ended) }) // groups share their rounds
	seconds := int(b.Finished.Sub(b.Started) / time.Second)                                          // the timeline is labelled in whole ones
	b.addTimeline(all, max(min(intervals, b.Cycles, seconds), 1))
	if !b.TooFew {
		b.addSlowPeriods(courses, all, threshold)
	}
	return b
}

func cyclesOf(moments []moment) (cycles int) {
	for _, m := range moments {
		cycles += m.Cycles
	}
	return cycles
}

func spanOf(moments []moment) (from, to time.Time) {
	return slices.MinFunc(moments, func(a, b moment) int { return a.Started.Compare(b.Started) }).Started,
		slices.MaxFunc(moments, func(a, b moment) int { return a.Finished.Compare(b.Finished) }).Finished
}

// stalls are measured from the calmest period, since in a long record every other one may hold a stall.
func (c *course) stalls() (stalls []Stall) {
	usual := math.Inf(1)
	for i, m := range c.moments {
		// The first cycle leaves out its first round, which may be the only long one.
		if seconds, _ := m.longestRound(); seconds > 0 && (i > 0 || len(c.moments) < statistics.MinSegment) {
			usual = min(usual, seconds)
		}
	}
	for _, m := range c.moments {
		if seconds, ended := m.longestRound(); seconds >= usual+max(leastStall.Seconds(), 2*usual) {
			stalls = append(stalls, Stall{Curve(c.key.Curve), c.key.Bytes, ended, seconds})
		}
	}
	return stalls
}

func (b *BurnIn) addTimeline(all []moment, parts int) {
	length := b.Finished.Sub(b.Started)/time.Duration(parts) + 1
	partAt := func(when time.Time) int { return min(max(int(when.Sub(b.Started)/max(length, 1)), 0), parts-1) }
	sums, counts, longest := make([]float64, parts), make([]float64, parts), make([]float64, parts)
	for _, m := range all {
		// A row counts in every part that it overlaps, so that a stall leaves none empty.
		for part := partAt(m.Started); part <= partAt(m.Finished); part++ {
			sums[part], counts[part] = sums[part]+m.excess, counts[part]+1
		}
		seconds, ended := m.longestRound()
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
func (b *BurnIn) addSlowPeriods(courses []*course, all []moment, threshold float64) {
	type run struct {
		moments  []moment
		from, to time.Time
	}
	var runs []run
	along := func(moments []moment) {
		for _, slow := range statistics.RunsWhere(moments, moment.slow) {
			if from, to := spanOf(slow); cyclesOf(slow) >= statistics.MinSegment && to.Sub(from) >= leastStretch {
				runs = append(runs, run{slow, from, to})
			}
		}
	}
	for _, c := range courses {
		along(c.moments)
	}
	along(all)
	slices.SortStableFunc(runs, func(a, b run) int { return a.from.Compare(b.from) })
	for len(runs) > 0 {
		whole := runs[0]
		for runs = runs[1:]; len(runs) > 0 && !runs[0].from.After(whole.to); runs = runs[1:] {
			if whole.moments = append(whole.moments, runs[0].moments...); runs[0].to.After(whole.to) {
				whole.to = runs[0].to
			}
		}
		b.SlowPeriods = append(b.SlowPeriods, stretchOf(whole.moments, whole.from, whole.to, threshold))
	}
}

func stretchOf(moments []moment, from, to time.Time, threshold float64) SlowStretch {
	excesses := map[*course][]float64{}
	for _, m := range moments {
		excesses[m.course] = append(excesses[m.course], m.excess)
	}
	type row struct {
		*course
		excess float64
	}
	var rows []row
	for c, its := range excesses {
		rows = append(rows, row{c, stats.Median(its)})
	}
	typical := statistics.MedianBy(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.excess, b.excess), a.key.Compare(b.key)) })
	var usual, during []series.Reading
	for _, m := range typical.moments {
		if reading := (series.Reading{Time: *m.MeanUS, Probes: m.Probes}); !m.slow() {
			usual = append(usual, reading)
		} else if !m.Started.Before(from) && !m.Finished.After(to) {
			during = append(during, reading)
		}
	}
	return SlowStretch{Curve(typical.key.Curve), typical.key.Bytes, from, to, len(rows), min(math.Expm1(typical.excess), math.MaxFloat64),
		series.CompareHosts(typical.key.Curve, usual, during, threshold)}
}
