package links

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// Terms are what the user has asked for.
type Terms struct {
	Threshold float64 // by how much slower than is usual in its class a link may be
	Limits    []compare.Limit
}

// Sound cores and sockets differ by nearly minExcessUS, and the tiers of a fat tree by up to tiersUS.
const minExcessUS, tiersUS = 0.5, 2.5

// minClass is the fewest links among which one can stand out.
const minClass = 3

// Judge knows what is usual in one record.
type Judge struct {
	Terms
	*expect.Machine
	// Rows are those of pairs.
	Rows []*results.Row

	record    *results.Record
	usualRate map[expect.Class]float64
	usualUS   map[tier]float64
	limits    map[selection][]compare.LimitCheck
	stalls    map[expect.End]int
}

// tier is the links of a class with one number of switches above the leaves, which is -1 if it is unknown.
type tier struct {
	expect.Class
	switches int
}

// selection is all that a limit can tell pairs apart by.
type selection struct{ across, onGPU bool }

// New does not copy the record.
func New(record *results.Record, terms Terms) *Judge {
	j := &Judge{Terms: terms, Machine: expect.New(record), record: record, usualRate: map[expect.Class]float64{}, usualUS: map[tier]float64{},
		limits: map[selection][]compare.LimitCheck{}, stalls: map[expect.End]int{}}
	rates, times, routes := map[expect.Class][]float64{}, map[tier][]float64{}, map[expect.Class]map[[2]expect.End]bool{}
	for i := range record.Results {
		row := &record.Results[i]
		if row.Pair == nil {
			continue
		}
		j.Rows = append(j.Rows, row)
		t, ends := j.tierOf(row), j.Ends(row)
		for _, end := range ends {
			if stalls := count(row, results.IncidentStall); stalls > 0 {
				j.stalls[end] += stalls
			}
		}
		if row.Error != "" || j.sharesCPU(row) {
			continue
		}
		rates[t.Class], times[t] = append(rates[t.Class], -*row.BytesPerS), append(times[t], *row.TimeUS.Median)
		if routes[t.Class] == nil {
			routes[t.Class] = map[[2]expect.End]bool{}
		}
		if ends[0].Host > ends[1].Host {
			slices.Reverse(ends[:])
		}
		if len(routes[t.Class]) < minClass {
			routes[t.Class][ends] = true
		}
	}
	for t, all := range times {
		if t.Across() && len(routes[t.Class]) < minClass { // pairs through the same two NICs are one link
			continue
		}
		j.usualRate[t.Class], j.usualUS[t] = -usual(rates[t.Class], t.Class), usual(all, t.Class)
	}
	return j
}

// usual is 0 for too few costs. Between hosts it is the best quartile, since one slow host among few spoils most links.
// Within a host it is the median, since a few pairs of cores share a cache.
func usual(costs []float64, class expect.Class) float64 {
	slices.Sort(costs)
	switch {
	case len(costs) < minClass:
		return 0
	case class.Across() || len(costs) == minClass:
		return costs[(len(costs)-1)/4]
	}
	return costs[(len(costs)-1)/2]
}

func (j *Judge) tierOf(row *results.Row) tier {
	class := j.ClassOf(row)
	switches, known := j.Uplinks(row)
	if class.Across() && !known {
		return tier{class, -1}
	}
	return tier{class, len(switches[0]) + len(switches[1])}
}

// sharesCPU tells the pairs whose ranks have one CPU between them, and so measure the scheduler.
func (j *Judge) sharesCPU(row *results.Row) bool {
	a, b := &j.record.Ranks[row.Pair[0]], &j.record.Ranks[row.Pair[1]]
	return a.Yields && b.Yields && a.Host == b.Host && a.AllowedCPUs == b.AllowedCPUs && a.AllowedCPUs == strconv.Itoa(a.CPUs[0])
}

// Compares reports whether a class has enough links for a slow one to stand out.
func (j *Judge) Compares(class expect.Class) bool { return j.usualRate[class] > 0 }

// Usual gives the rate and the latency of links like a row's. Either is 0 if there are too few.
func (j *Judge) Usual(row *results.Row) (bytesPerS, us float64) {
	t := j.tierOf(row)
	return j.usualRate[t.Class], j.usualUS[t]
}

// Limit gives the tightest of the user's bounds on a row that has figures. A bound that is not set is 0, or infinite.
func (j *Judge) Limit(row *results.Row) Bar {
	key := selection{j.ClassOf(row).Across(), expect.OnGPU(row)}
	checks, known := j.limits[key]
	if !known && j.Limits != nil {
		launch := series.Digest(&results.Record{Status: results.OK, Ranks: j.record.Ranks, Results: []results.Row{*row}}, "")
		table := series.Gather([]*series.Launch{launch}, func(series.Sample) bool { return true })
		for _, limit := range j.Limits {
			found, _ := limit.Check(table) // an acceptance reports those that cannot be checked
			checks = append(checks, found...)
		}
		j.limits[key] = checks
	}
	bar := Bar{US: math.Inf(1)}
	for _, check := range checks {
		times := row.TimeUS
		bounded := map[series.Statistic]*float64{series.Mean: times.Mean, series.P99: cmp.Or(times.P99, times.Max)}[check.Statistic]
		switch check.Bound {
		case compare.MinBandwidth:
			bar.BytesPerS = max(bar.BytesPerS, check.Allowed*1e9)
		case compare.MaxTime: // as a bound on the median
			bar.US = min(bar.US, check.Allowed**times.Median / *cmp.Or(bounded, times.Median))
		}
	}
	return bar
}

// Bar is the least rate and the longest median latency of a sound link.
type Bar struct{ BytesPerS, US float64 }

// MissedBy takes a row that has figures.
func (b Bar) MissedBy(row *results.Row) bool {
	return *row.BytesPerS < b.BytesPerS || *row.TimeUS.Median > b.US
}

// Bar takes a row that has figures.
func (j *Judge) Bar(row *results.Row) Bar {
	bar, t := j.Limit(row), j.tierOf(row)
	if expected := j.Link(row); bar.BytesPerS == 0 && expected != nil && !expected.AtMost {
		bar.BytesPerS = expect.MinShare * expected.BytesPerS
	}
	if j.sharesCPU(row) {
		return bar
	}
	bar.BytesPerS = max(bar.BytesPerS, j.usualRate[t.Class]/(1+j.Threshold))
	if us, excess := j.usualUS[t], minExcessUS; us > 0 {
		if t.switches < 0 {
			excess = tiersUS
		}
		bar.US = min(bar.US, max(us*(1+j.Threshold), us+excess))
	}
	return bar
}

// State is what a link comes to.
type State int

// The states.
const (
	Sound State = iota
	TooNoisy
	Faulty
)

// State takes one of Rows. One stall may be a hiccup of the job's, but two at one NIC are a fault.
func (j *Judge) State(row *results.Row) State {
	link, ends := cmp.Or(row.Link, &results.Link{Confirmed: true}), j.Ends(row)
	stalled := count(row, results.IncidentStall) > 0
	switch {
	case row.Error != "", count(row, results.IncidentSlow, results.IncidentLoss, results.IncidentDown) > 0:
		return Faulty
	case stalled && max(j.stalls[ends[0]], j.stalls[ends[1]]) > 1:
		return Faulty
	}
	switch missed := j.Bar(row).MissedBy(row); {
	case missed && link.Confirmed:
		return Faulty
	case missed, stalled, link.Unsteady, link.Noise > j.Threshold:
		return TooNoisy
	}
	return Sound
}

func count(row *results.Row, kinds ...results.IncidentKind) (n int) {
	for i := 0; row.Link != nil && i < len(row.Link.Incidents); i++ {
		if incident := row.Link.Incidents[i]; slices.Contains(kinds, incident.Kind) {
			n += incident.Count
		}
	}
	return n
}
