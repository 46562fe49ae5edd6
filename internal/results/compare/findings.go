package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
)

// groupFindings makes one finding of each run of adjacent sizes with the same outcome.
func (r *Result) groupFindings() {
	alike := func(a, b *Row) bool {
		return a.Outcome == b.Outcome && (a.Requested == nil) == (b.Requested == nil) && a.Hosts.Explained() == b.Hosts.Explained()
	}
	for _, sweep := range list.Runs(r.Rows, sameCurve) {
		for _, run := range list.Runs(sweep, alike) {
			if run[0].Outcome != NoChange {
				r.Findings = append(r.Findings, r.findingOf(run, sweep))
			}
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Outcome.Compare(b.Outcome) })
}

func (r *Result) findingOf(run, sweep []Row) Finding {
	first := &run[0]
	f := Finding{Outcome: first.Outcome, Baseline: first.Baseline, Curve: first.Curve,
		MinBytes: first.Bytes, MaxBytes: run[len(run)-1].Bytes, Rows: len(run), Detectable: first.Detectable, Sides: first.Sides, Largest: first, Sweep: sweep}
	size := func(row *Row) float64 { return math.Abs(math.Log1p(*cmp.Or(row.Change, new(float64)))) }
	for i := range run {
		if size(&run[i]) > size(f.Largest) {
			f.Largest = &run[i]
		}
		if change := run[i].Change; change != nil {
			soFar := cmp.Or(f.Changes, &Interval{*change, *change})
			f.Changes = &Interval{min(soFar.Low, *change), max(soFar.High, *change)}
		}
		if own := run[i].Detectable; own == nil || f.Detectable != nil && *own > *f.Detectable {
			f.Detectable = own
		}
		if more := run[i].MoreLaunches; more != nil {
			soFar := cmp.Or(f.MoreLaunches, more)
			f.MoreLaunches = &Launches{max(soFar.Base, more.Base), max(soFar.New, more.New)}
		}
	}
	f.Text = r.names.Curve(f.Curve) + ", " + f.SizeRange(f.MinBytes, f.MaxBytes)
	if f.Changes != nil {
		if requested := f.Largest.Requested; requested != nil {
			f.Text += fmt.Sprintf(": mean %s %s (%s)", f.Quantity(), f.Changes, requested)
		} else {
			f.Text += fmt.Sprintf(": %s %s", f.Quantity(), f.Changes)
		}
	}
	f.Text = strings.TrimSpace(f.Text + " " + r.against(f.Baseline, f.Sides))
	if hosts := run[len(run)/2].Hosts; hosts != nil && (hosts.Explains || f.Outcome == Regression) {
		f.Text += "; " + hosts.String()
	} else if f.Outcome == TooLittleEvidence && f.MoreLaunches == nil && f.Detectable == nil && len(first.Notes) > 0 {
		f.Text += "; " + first.Notes[len(first.Notes)-1]
	}
	f.Text += outlook(f.Detectable, f.MoreLaunches)
	if f.Outcome == Regression || first.Requested != nil {
		if moved, phrase := series.CompareCounters(samplesOf(run)); moved != nil {
			f.Counters, f.Text = moved, f.Text+"; "+phrase
		}
	}
	return f
}

func samplesOf(rows []Row) (base, fresh []series.Sample) {
	for i := range rows {
		base, fresh = append(base, rows[i].Base.Samples...), append(fresh, rows[i].New.Samples...)
	}
	return base, fresh
}
