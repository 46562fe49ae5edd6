package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// DefaultThreshold is the smallest slowdown that counts, unless Options says otherwise.
const DefaultThreshold = 0.05

// Options shape a comparison.
type Options struct {
	Threshold  float64          // a fraction; DefaultThreshold unless above 0
	Statistic  series.Statistic // the median if empty
	Limits     []Limit
	Unreadable []string     // messages about damaged files on the new side, and other problems with it
	Notes      []string     // passed on to the result
	Names      series.Names // how the result names rows and launches
}

// Baseline is a named set of earlier launches.
type Baseline struct {
	Name     string
	Launches []*series.Launch
}

// Compare judges the fresh launches against each baseline, of which there may be none, and the limits.
func Compare(baselines []Baseline, fresh []*series.Launch, o Options) *Result {
	r := newResult(o)
	fresh = r.admitNew(fresh)
	newRows := series.Gather(fresh, series.Sample.Timed)
	r.noteGaps(newRows)
	var tests []rowTest
	for _, baseline := range baselines {
		launches, assumed := series.WithRanksOf(fresh, baseline.Launches)
		launches, distinct := r.admitBaseline(Baseline{baseline.Name, launches}, fresh)
		if !distinct {
			r.doubts = append(r.doubts, baselineName(baseline.Name)+" has only the new launches themselves, so nothing was compared with it")
			continue
		}
		prefix := "logs of " + baselineName(baseline.Name) + " give no number of ranks, and are taken to have that of the new side: "
		r.note(r.byCurve(prefix, assumed), "benchmarks with assumed ranks")
		tests = append(tests, r.pair(baseline.Name, series.Gather(launches, series.Sample.Timed), newRows)...)
		r.Differences = append(r.Differences, differences(baseline.Name, launches, fresh)...)
	}
	r.judge(tests)
	r.checkLimits(o.Limits, newRows)
	if len(baselines) == 0 && len(o.Limits) == 0 {
		r.Problems = append(r.Problems, "there is neither a baseline nor a limit to compare with")
	}
	r.Unjudged = r.unjudged(newRows.Keys)
	if r.Unjudged > 0 && len(tests) > 0 {
		r.doubts = append(r.doubts, text.Count(r.Unjudged, "new row has", "new rows have")+" no baseline")
	}
	r.conclude()
	return r
}

func newResult(o Options) *Result {
	if !(o.Threshold > 0) {
		o.Threshold = DefaultThreshold
	}
	// No list is nil, so that none is null in JSON.
	return &Result{FormatVersion: 1, Threshold: o.Threshold, Statistic: cmp.Or(o.Statistic, series.Median),
		Baselines: []BaselineUsed{}, Problems: append([]string{}, o.Unreadable...), Findings: []Finding{}, Rows: []Row{},
		Limits: []LimitCheck{}, Differences: []Difference{}, Notes: append([]string{}, o.Notes...), names: o.Names}
}

func (r *Result) admitNew(launches []*series.Launch) (admitted []*series.Launch) {
	var failures, flags []string
	checks, doubtful := 0, 0
	for _, l := range launches {
		name := "new launch " + r.names.Launch(l)
		switch {
		case l.Status != results.OK:
			failures = append(failures, "new launch "+r.whyUnusable(l))
			continue
		case l.Empty:
			failures = append(failures, name+" ended well, but has no rows")
			continue
		case l.OnlyChecks():
			checks++
			continue
		case l.Flagged != "":
			flags = append(flags, name+": "+l.Flagged)
		}
		if l.Interrupted {
			flags = append(flags, name+" was interrupted, and its finished cycles are used")
		}
		if dead := slices.IndexFunc(l.Links, func(link series.Link) bool { return math.IsNaN(link.LatencyUS) }); dead >= 0 {
			pair := l.Links[dead].Pair
			failures = append(failures, fmt.Sprintf("%s has a dead pair: ranks %d and %d", name, pair[0], pair[1]))
		}
		for _, suspect := range l.Suspects {
			flags = append(flags, name+": "+suspect.Reason)
		}
		if l.Flagged != "" || len(l.Suspects) > 0 {
			doubtful++
		}
		admitted = append(admitted, l)
	}
	if doubtful > 0 {
		r.doubts = append(r.doubts, text.Count(doubtful, "new launch names a suspect or has", "new launches name a suspect or have")+" only one rank")
	}
	r.fail(failures, "failed new launches")
	r.note(flags, "unusable new launches")
	r.NewLaunches = len(admitted)
	switch {
	case len(launches) == 0:
		r.Problems = append(r.Problems, "the new side has no launch")
	case checks == len(launches):
		r.Problems = append(r.Problems, "the new side has only launches of check or doctor, which time nothing: show and report give their outcomes")
	case checks > 0:
		r.Notes = append(r.Notes, "not judged: "+newLaunches(checks)+" of check or doctor, whose outcomes show and report give")
	}
	return admitted
}

// admitBaseline leaves out the new launches, which would be compared with themselves. distinct is false if
// the baseline held nothing else.
func (r *Result) admitBaseline(baseline Baseline, fresh []*series.Launch) (admitted []*series.Launch, distinct bool) {
	isNew := make(map[string]bool, len(fresh))
	for _, l := range fresh {
		isNew[l.ID] = l.ID != ""
	}
	var leftOut []string
	shared := false
	for _, l := range baseline.Launches {
		switch {
		case isNew[l.ID]:
			shared = true
		case !l.Usable():
			leftOut = append(leftOut, "left out of "+baselineName(baseline.Name)+": "+r.whyUnusable(l))
		case !l.OnlyChecks():
			admitted = append(admitted, l)
		}
	}
	r.note(leftOut, "launches left out")
	r.Baselines = append(r.Baselines, BaselineUsed{baseline.Name, len(admitted), len(leftOut)})
	return admitted, len(admitted) > 0 || !shared
}

func (r *Result) unjudged(keys []series.Key) int {
	judged := map[series.Key]bool{}
	for i := range r.Rows {
		judged[r.Rows[i].Key] = true
	}
	for _, check := range r.Limits {
		judged[check.Key] = true
	}
	return len(keys) - len(judged)
}

// conclude gives the outcome of the worst thing found.
func (r *Result) conclude() {
	found, rows, broken := []Outcome{WithinLimits}, map[Outcome]int{}, 0
	if len(r.Problems) > 0 {
		found = append(found, Failed)
	}
	if len(r.doubts) > 0 {
		found = append(found, TooLittleEvidence)
	}
	for i := range r.Rows {
		found = append(found, r.Rows[i].Outcome)
		rows[r.Rows[i].Outcome]++
	}
	for _, check := range r.Limits {
		if check.Broken {
			found = append(found, LimitBroken)
			broken++
		}
	}
	r.Outcome = slices.MinFunc(found, Outcome.Compare)
	var parts, tally []string
	if len(r.Problems) > 0 {
		parts = append(parts, text.Count(len(r.Problems), "problem", "problems"))
	}
	for _, kind := range []struct {
		outcome Outcome
		words   string
	}{{Regression, "slower"}, {Improvement, "faster"}, {TooLittleEvidence, "unsettled"}, {NoChange, "unchanged"}} {
		if n := rows[kind.outcome]; n > 0 {
			tally = append(tally, fmt.Sprint(n, " ", kind.words))
		}
	}
	if len(tally) > 0 {
		parts = append(parts, "of "+text.Count(len(r.Rows), "row", "rows")+", "+strings.Join(tally, ", "))
	}
	if len(r.Limits) > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s broken", broken, text.Count(len(r.Limits), "bound", "bounds")))
	}
	r.Summary = r.Outcome.String() + ": " + strings.Join(append(parts, r.doubts...), "; ")
}
