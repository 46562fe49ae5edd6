package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
)

// groupFindings makes one finding of each run of adjacent sizes with the same verdict.
func (r *Result) groupFindings(tests []rowTest) {
	for start, run := range statistics.Runs(r.Rows, sameFinding) {
		if run[0].Verdict != NoChange {
			f := r.findingOf(run)
			if f.Verdict == Regression {
				f.addCounters(tests[start : start+len(run)])
			}
			r.Findings = append(r.Findings, f)
		}
	}
	severity := []Verdict{Regression, TooLittleEvidence, Improvement}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(severity, a.Verdict), slices.Index(severity, b.Verdict))
	})
}

func sameFinding(a, b *Row) bool {
	byHosts := func(r *Row) bool { return r.Hosts != nil && r.Hosts.Explains }
	return sameCurve(a, b) && a.Verdict == b.Verdict && byHosts(a) == byHosts(b)
}

func (r *Result) findingOf(run []Row) Finding {
	first := &run[0]
	f := Finding{Verdict: first.Verdict, Baseline: first.Baseline, Curve: first.Curve,
		MinBytes: first.Bytes, MaxBytes: run[len(run)-1].Bytes, Rows: len(run), Detectable: first.Detectable, Sides: first.Sides}
	for i := range run {
		if change := run[i].Change; change != nil {
			so := cmp.Or(f.Changes, &Interval{*change, *change})
			f.Changes = &Interval{min(so.Low, *change), max(so.High, *change)}
		}
		if own := run[i].Detectable; own == nil || f.Detectable != nil && *own > *f.Detectable {
			f.Detectable = own
		}
		if more := run[i].MoreLaunches; more != nil {
			so := cmp.Or(f.MoreLaunches, more)
			f.MoreLaunches = &Launches{max(so.Base, more.Base), max(so.New, more.New)}
		}
	}
	f.Text = series.Curve(f.Curve).String() + ", " + sizeRange(series.Curve(f.Curve), f.MinBytes, f.MaxBytes)
	if f.Changes != nil {
		quantity := "time"
		if first.HigherIsBetter {
			quantity = "rate"
		}
		f.Text += fmt.Sprintf(": %s %s", quantity, f.Changes)
	}
	f.Text += r.against(f.Baseline, f.Sides)
	if hosts := run[len(run)/2].Hosts; hosts != nil && (hosts.Explains || f.Verdict == Regression) {
		f.Text += "; " + hosts.String()
	} else if f.Verdict == TooLittleEvidence && f.MoreLaunches == nil && f.Detectable == nil && len(first.Notes) > 0 {
		f.Text += "; " + first.Notes[len(first.Notes)-1]
	}
	f.Text += outlook(f.Detectable, f.MoreLaunches)
	return f
}
