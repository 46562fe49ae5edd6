package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// tone is the class that colours a verdict. Its words say the same, for those who see no colour.
type tone string

const (
	good   tone = "good"
	bad    tone = "bad"
	unsure tone = "unsure"
)

type verdict struct {
	ID, Title, Summary string
	Tone               tone
	Items              list[item]
	Remarks            list[string]
	Tables             []*table
}

type item struct {
	Tone        tone
	Badge, Text string
	Details     list[string]
}

func verdictsOf(c Content) (verdicts []verdict) {
	if c.Comparison != nil {
		verdicts = append(verdicts, comparisonVerdict(c.Comparison))
	}
	if len(c.History.LeftOut) > 0 {
		verdicts = append(verdicts, leftOutVerdict(c.History.LeftOut))
	}
	return append(verdicts, historyVerdict(c.History))
}

func toneOf(v compare.Verdict) tone {
	switch v {
	case compare.NoChange, compare.Improvement, compare.WithinLimits:
		return good
	case compare.TooLittleEvidence:
		return unsure
	}
	return bad
}

func comparisonVerdict(r *compare.Result) verdict {
	var items []item
	for _, problem := range r.Problems {
		items = append(items, item{Tone: bad, Badge: "problem", Text: problem})
	}
	for _, check := range r.Limits {
		if check.Broken {
			items = append(items, item{Tone: bad, Badge: "limit broken", Text: check.Text})
		}
	}
	for _, f := range r.Findings {
		items = append(items, item{Tone: toneOf(f.Verdict), Badge: f.Verdict.String(), Text: f.Text})
	}
	v := verdict{ID: "comparison", Title: "Comparison", Summary: r.Summary, Tone: toneOf(r.Verdict),
		Items: firstOf(items, mostItems, func(i item) item { return i }), Remarks: firstOf(r.Notes, mostItems, same)}
	if len(r.Differences) > 0 {
		v.Tables = append(v.Tables, &table{"What differs in the environment", []string{"fact", "baseline", "was", "is"},
			firstOf(r.Differences, mostItems, func(d compare.Difference) []string {
				return []string{d.Name, d.Baseline, d.Base.String(), d.New.String()}
			})})
	}
	if len(r.Rows) > 0 {
		rows := slices.Clone(r.Rows)
		order := []compare.Verdict{compare.Regression, compare.TooLittleEvidence, compare.Improvement, compare.NoChange}
		slices.SortStableFunc(rows, func(a, b compare.Row) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
		v.Tables = append(v.Tables, &table{"Rows, the most severe first", []string{"row", "baseline", "figure", "was", "is", "change", "95% interval", "verdict"},
			firstOf(rows, 5*mostItems, comparedRow)})
	}
	return v
}

func comparedRow(r compare.Row) []string {
	change, interval := "-", "-"
	if r.Change != nil {
		change = text.FinePercent(*r.Change)
	}
	if r.Interval != nil {
		interval = text.FinePercent(r.Interval.Low) + " to " + text.FinePercent(r.Interval.High)
	}
	return []string{r.Key().String(), r.Baseline, fmt.Sprint(r.Statistic, ", ", unitName(r.Unit)),
		format.Figure(r.Base.Value, 1), format.Figure(r.New.Value, 1), change, interval, r.Verdict.String()}
}

func leftOutVerdict(leftOut []history.LeftOut) verdict {
	leftOut = slices.Clone(leftOut)
	slices.Reverse(leftOut)
	v := verdict{ID: "left-out", Title: "Failed and flagged launches", Tone: unsure,
		Summary: text.Count(len(leftOut), "launch is", "launches are") + " left out of the history."}
	if slices.ContainsFunc(leftOut, func(l history.LeftOut) bool { return l.Status != results.OK }) {
		v.Tone = bad
	}
	v.Items = firstOf(leftOut, 8, func(l history.LeftOut) item {
		i := item{bad, string(l.Status), l.Why(), list[string]{Shown: []string{history.Date(l.Time) + ", " + l.Name()}}}
		if l.Reason != "" {
			i.Text = l.Reason
		}
		if l.Status == results.OK {
			i.Tone, i.Badge = unsure, "flagged"
		}
		return i
	})
	return v
}

func findingItem(kind string, f *history.Finding, details ...string) item {
	i := item{good, fmt.Sprint(f.Direction, " ", text.FinePercent(f.Change)), fmt.Sprintf("%s in %s, %s", kind, f.Curve, f.Span()), firstOf(details, 10, same)}
	if f.Direction == history.Worse {
		i.Tone = bad
	}
	return i
}

func figuresOf(f *history.Finding) string { return strings.Replace(f.Figures(), " us", " µs", 1) }

func historyVerdict(r *history.Result) verdict {
	var items []item
	for _, s := range slices.Backward(r.Shifts) {
		details := []string{history.Date(s.FirstAfter.Time) + ": " + figuresOf(&s.Finding), "Between " + s.LastBefore.Name() + " and " + s.FirstAfter.Name()}
		for _, change := range s.Changed {
			details = append(details, "Changed "+change.String())
		}
		if len(s.Changed) == 0 {
			details = append(details, "Nothing that is recorded changed there.")
		}
		items = append(items, findingItem("Shift", &s.Finding, details...))
	}
	for _, d := range slices.Backward(r.Drifts) {
		items = append(items, findingItem("Drift", &d.Finding, history.Date(d.First.Time)+" to "+history.Date(d.Last.Time)+": "+figuresOf(&d.Finding), d.Rate()))
	}
	v := verdict{ID: "changes", Title: "Shifts and drift", Summary: r.Summary(), Tone: good,
		Items: firstOf(items, mostItems, func(i item) item { return i }), Remarks: firstOf(r.Caveats(), mostItems, same)}
	if slices.ContainsFunc(items, func(i item) bool { return i.Tone == bad }) {
		v.Tone = bad
	} else if r.Judged() == 0 {
		v.Tone = unsure
	}
	return v
}
