package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// gaps lists the keys that only some of their curve's launches have.
func gaps(rows *series.Table) (keys []series.Key) {
	for _, curve := range list.Runs(rows.Keys, ofOneCurve) {
		launches := 0
		for _, key := range curve {
			launches = max(launches, len(rows.Of(key)))
		}
		keys = append(keys, list.Where(curve, func(key series.Key) bool { return len(rows.Of(key)) < launches })...)
	}
	return keys
}

func ofOneCurve(a, b *series.Key) bool { return a.Curve == b.Curve }

const untimed = "not judged, since nccl-tests times nothing at that size: "

// noteGaps points out what the new side has but that is not judged, or is judged on fewer launches.
func (r *Result) noteGaps(fresh *series.Table) {
	if fresh.Dropped > 0 {
		r.Notes = append(r.Notes, untimed+text.Count(fresh.Dropped, "new row", "new rows")+" of size 0")
	}
	r.note(r.byCurve("only some of the new launches have ", gaps(fresh)), "benchmarks with gaps")
}

// pair makes a test of each row that both sides have, and reports the others.
func (r *Result) pair(baseline string, base, fresh *series.Table) (tests []rowTest) {
	var missing []series.Key
	for _, key := range base.Keys {
		if samples := fresh.Of(key); samples != nil {
			tests = append(tests, newRowTest(baseline, key, r.Statistic, base.Of(key), samples))
		} else {
			missing = append(missing, key)
		}
	}
	name := baselineName(baseline)
	if len(base.Keys) == 0 {
		r.Problems = append(r.Problems, "no row is in common: "+name+" has none that can be used")
	} else if len(tests) == 0 {
		r.Problems = append(r.Problems, "no row is in common with "+name+suggestAcross(base, fresh))
	}
	if base.Dropped > 0 && fresh.Dropped == 0 {
		r.Notes = append(r.Notes, untimed+"the rows of size 0 in "+name)
	}
	baseGaps := gaps(base)
	partial := list.Where(gaps(fresh), func(key series.Key) bool { return base.Of(key) != nil && !slices.Contains(baseGaps, key) })
	added := list.Where(fresh.Keys, func(key series.Key) bool { return base.Of(key) == nil })
	r.fail(r.byCurve("the new side lacks rows of "+name+": ", missing), "benchmarks that lack rows")
	r.fail(r.byCurve("some new launches lack rows that all of "+name+" have: ", partial), "benchmarks that lack rows")
	r.note(r.byCurve("not in "+name+", so not compared: ", added), "benchmarks with new rows")
	r.note(r.byCurve("some new launches did not check their data, and "+name+" did: ", onlyCheckedIn(base, fresh)), "unchecked benchmarks")
	r.note(r.byCurve("the new launches checked their data, and some of "+name+" did not: ", onlyCheckedIn(fresh, base)), "unchecked benchmarks")
	return tests
}

// onlyCheckedIn lists the rows whose data one side has checked, and some launch of the other has not.
func onlyCheckedIn(one, other *series.Table) []series.Key {
	has := func(samples []series.Sample, checked bool) bool {
		return slices.ContainsFunc(samples, func(s series.Sample) bool { return s.Settings.Checked == checked })
	}
	return list.Where(one.Keys, func(key series.Key) bool { return has(one.Of(key), true) && has(other.Of(key), false) })
}

// needsMean reports whether medians would leave out any new launch, or most of the baseline.
func needsMean(base, fresh []series.Sample) bool {
	onlyMean := func(s series.Sample) bool {
		return math.IsNaN(s.Value(series.Median)) && !math.IsNaN(s.Value(series.Mean))
	}
	return slices.ContainsFunc(fresh, onlyMean) || 2*len(list.Where(base, onlyMean)) > len(base)
}

// side keeps the samples that have the row's figure, and notes what became of the others.
func (row *Row) side(samples []series.Sample, name string) (_ Side, incomplete bool) {
	used, lacking := series.WithFigure(samples, row.Statistic), 0
	for _, s := range samples {
		if math.IsNaN(s.Value(row.Statistic)) && series.IsFigure(s.Value(series.Mean)) {
			lacking++
		}
	}
	if lacking > 0 {
		row.Notes = append(row.Notes, fmt.Sprintf("no %s in %d of %d %s launches", row.Statistic, lacking, len(samples), name))
	}
	invalid := len(samples) - len(used) - lacking
	if invalid > 0 {
		row.Notes = append(row.Notes, fmt.Sprintf("the %s is 0, negative or unknown in %d of %d %s launches",
			row.Statistic, invalid, len(samples), name))
	}
	return Side{Launches: len(used), Samples: used}, len(used) < len(samples)
}
