package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
)

// groupFindings makes one finding of each run of adjacent sizes with the same verdict.
func groupFindings(rows []Row, nameBaseline bool) []Finding {
	findings := []Finding{}
	for _, run := range runs(rows, func(a, b *Row) bool { return sameCurve(a, b) && a.Verdict == b.Verdict }) {
		if run[0].Verdict != NoChange {
			findings = append(findings, findingOf(run, nameBaseline))
		}
	}
	severity := []Verdict{Regression, TooLittleEvidence, Improvement}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(severity, a.Verdict), slices.Index(severity, b.Verdict))
	})
	return findings
}

// runs cuts the rows wherever two neighbours do not belong together.
func runs(rows []Row, together func(a, b *Row) bool) (all [][]Row) {
	start := 0
	for i := range rows {
		if i+1 == len(rows) || !together(&rows[i], &rows[i+1]) {
			all, start = append(all, rows[start:i+1]), i+1
		}
	}
	return all
}

func findingOf(run []Row, nameBaseline bool) Finding {
	first := &run[0]
	f := Finding{Verdict: first.Verdict, Baseline: first.Baseline, Curve: first.Curve,
		MinBytes: first.Bytes, MaxBytes: run[len(run)-1].Bytes, Rows: len(run)}
	for i := range run {
		if change := run[i].Change; change != nil {
			so := cmp.Or(f.Changes, &Interval{*change, *change})
			f.Changes = &Interval{min(so.Low, *change), max(so.High, *change)}
		}
		if more := run[i].MoreLaunches; more != nil {
			so := cmp.Or(f.MoreLaunches, more)
			f.MoreLaunches = &Launches{max(so.Base, more.Base), max(so.New, more.New)}
		}
	}
	f.Text = series.Curve(f.Curve).String() + ", " + sizeRange(f.MinBytes, f.MaxBytes)
	if f.Changes != nil {
		quantity := "time"
		if first.HigherIsBetter {
			quantity = "rate"
		}
		f.Text += fmt.Sprintf(": %s %s", quantity, f.Changes)
	}
	if nameBaseline {
		f.Text += " against " + baselineName(f.Baseline)
	}
	if f.MoreLaunches != nil {
		f.Text += "; " + f.MoreLaunches.String() + " would settle it"
	} else if f.Verdict == TooLittleEvidence && len(first.Notes) > 0 {
		f.Text += "; " + first.Notes[len(first.Notes)-1]
	}
	return f
}
