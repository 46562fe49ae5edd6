package acceptance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// limits returns a criterion for each bound on a collective, and for each limit that bounds nothing. Package links
// holds every pair to the rest.
func (j *judge) limits() (criteria []results.Criterion) {
	for i, limit := range j.links.Limits {
		// One rail has a fraction of the whole job's bandwidth, so a limit must ask for it.
		byRail := strings.Contains(limit.Variant, "group")
		checks, unchecked := limit.Check(j.table(byRail))
		cannotTell := func(why string) {
			criteria = append(criteria, results.Criterion{Name: fmt.Sprint("Limit ", i+1), Verdict: results.CannotTell, Measured: why, Required: "it applies to something measured"})
		}
		if checks == nil && unchecked == nil {
			cannotTell("(" + limit.Selection() + ") matches no row")
		}
		for _, u := range unchecked {
			// A pair has a latency and a bandwidth, each under a key of its own, and a limit may select both.
			checked := slices.ContainsFunc(checks, func(c compare.LimitCheck) bool { return c.Bound == u.Bound })
			if u.Keys[0].Test != "pairs" || !checked {
				cannotTell(fmt.Sprintf("no usable figure for %s in %s, such as %s", u.Bound, text.Count(len(u.Keys), "row", "rows"), u.Keys[0]))
			}
		}
		for _, check := range checks {
			if check.Test == "pairs" {
				continue
			}
			m, floor := measurement{Collective{check.Test, byRail}, check.Bytes}, 0.0
			if check.Bound == compare.MinBusBandwidth {
				floor = check.Allowed * 1e9
			}
			j.floors[m] = max(j.floors[m], floor)
			j.bounded = j.bounded || !byRail && check.Bytes >= bandwidthBytes
			criteria = append(criteria, criterionOf(i+1, check))
		}
	}
	return criteria
}

// table has the first measurement of each collective, and one pair of each class.
func (j *judge) table(byRail bool) *series.Table {
	part, seen := results.Record{Status: results.OK, Ranks: j.record.Ranks}, map[expect.Class]bool{}
	for i := range j.record.Results {
		row := &j.record.Results[i]
		if (row.Group != nil) != byRail || row.Error != "" || row.Cycle > 0 || row.Pair != nil && seen[j.links.ClassOf(row)] {
			continue
		}
		if row.Pair != nil {
			seen[j.links.ClassOf(row)] = true
		}
		part.Results = append(part.Results, *row)
	}
	launch := series.Digest(&part, "")
	return series.Gather([]*series.Launch{launch}, func(series.Sample) bool { return launch.Status == results.OK })
}

func criterionOf(number int, check compare.LimitCheck) results.Criterion {
	measured, side := text.Words(string(check.Statistic), text.Figure(&check.Value, 1), check.Unit), "at least"
	switch check.Bound {
	case compare.MaxTime:
		side = "at most"
	case compare.MinBusBandwidth:
		measured += " of bus bandwidth"
	}
	return results.Criterion{Name: fmt.Sprintf("Limit %d: %s at %s (%s)", number, check.Test, units.Size(check.Bytes), check.Variant),
		Verdict: verdict.AcceptedIf(!check.Broken), Measured: measured, Required: fmt.Sprintf("%s %g %s", side, check.Allowed, check.Unit)}
}
