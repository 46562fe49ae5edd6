package compare

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// maxNamed keeps a long history's failures from burying the verdict.
const maxNamed = 10

func firstFew(messages []string, what string) []string {
	if len(messages) == maxNamed+1 { // "and 1 more" would save nothing
		return messages
	}
	return text.FirstFew(messages, maxNamed, what)
}

// note and fail add messages of one kind to the notes and to the problems.
func (r *Result) note(messages []string, what string) {
	r.Notes = append(r.Notes, firstFew(messages, what)...)
}

func (r *Result) fail(messages []string, what string) {
	r.Problems = append(r.Problems, firstFew(messages, what)...)
}

func newLaunches(n int) string { return text.Count(n, "new launch", "new launches") }

func baselineName(name string) string { return cmp.Or(name, "the baseline") }

// whyUnusable names a launch that failed or is flagged.
func (r *Result) whyUnusable(l *series.Launch) string {
	if l.Status == results.OK {
		return r.names.Launch(l) + ": " + l.Flagged
	}
	phrase := fmt.Sprintf("%s (%s)", r.names.Launch(l), cmp.Or(string(l.Status), "no status"))
	if l.Error != "" {
		phrase += ": " + l.Error
	}
	return phrase
}

func figure(value float64) string {
	if value != 0 && !(value > 1e-6 && value < 1e12) {
		return strconv.FormatFloat(value, 'g', 4, 64)
	}
	return text.Figure(&value, 1)
}

func (i Interval) String() string {
	if low, high := text.Percent(i.Low), text.Percent(i.High); low != high {
		return low + " to " + high
	}
	return text.Percent(i.Low)
}

// String words the launches as advice.
func (l Launches) String() string {
	switch {
	case l.Base == 0:
		return "about " + text.Count(l.New, "more new launch", "more new launches")
	case l.New == 0:
		return "about " + text.Count(l.Base, "more baseline launch", "more baseline launches")
	case l.Base == l.New:
		return "about " + text.Count(l.New, "more launch", "more launches") + " a side"
	}
	return fmt.Sprintf("about %d more baseline and %d more new launches", l.Base, l.New)
}

// maxAdvised launches a side are worth mentioning to a person. JSON has any number.
const maxAdvised = 30

// outlook says what a row with too little evidence could have shown, and what would settle it.
func outlook(detectable *float64, more *Launches) (phrase string) {
	if detectable != nil {
		phrase = "; at this spread the smallest slowdown that could have been seen is " + strings.TrimPrefix(text.Percent(*detectable), "+")
	} else if more != nil {
		phrase = "; no slowdown could have been seen"
	}
	if more != nil && max(more.Base, more.New) <= maxAdvised {
		phrase += "; " + more.String() + " would settle it"
	}
	return phrase
}

// against names a row's baseline, where there could be any doubt of it.
func (r *Result) against(baseline string, sides Sides) string {
	switch {
	case r.Across != "":
		return "for " + sides.New + " against " + sides.Base
	case len(r.Baselines) > 1:
		return "against " + baselineName(baseline)
	}
	return ""
}

// sizeList names the sizes of one curve's sorted keys, and the ends alone if they are many.
func sizeList(keys []series.Key) string {
	last := keys[len(keys)-1]
	if len(keys) > 4 {
		return fmt.Sprintf("%d sizes from %s", len(keys), last.SizeRange(keys[0].Bytes, last.Bytes))
	}
	sizes := list.Map(keys[:len(keys)-1], func(key series.Key) string { return key.Size(key.Bytes) })
	return strings.Join(append(sizes, last.SizeWithUnit(last.Bytes)), ", ")
}

// byCurve describes sorted keys, in a line for each curve.
func (r *Result) byCurve(prefix string, keys []series.Key) (lines []string) {
	for _, curve := range list.Runs(keys, ofOneCurve) {
		lines = append(lines, prefix+r.names.Curve(curve[0].Curve)+", "+sizeList(curve))
	}
	return lines
}
