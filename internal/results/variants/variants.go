// Package variants compares the variants of a benchmark that took turns in one launch: what each option costs, and
// which variant is the fastest.
//
// Both go by the time that the rows show: the median, or for a stream the mean, from which its rate comes. A cost is the
// difference between the rows with an option and those without it. Its interval comes from the turns, in each of which
// every variant had one round.
package variants

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Option is one way in which variants differ.
type Option struct {
	Name          string // in Cost.Option and Row.TookEffect
	With, Without string // its two settings, in words
	Question      string // what its cost is the cost of
	On            func(*results.Row) bool
}

// Options are all that there are.
var Options = []Option{
	{"signal", "strong signals", "weak signals", "strong over weak signals", func(r *results.Row) bool { return r.Variant.Signal == "strong" }},
	{"credit", "credits checked", "credits skipped", "checking credits over skipping", func(r *results.Row) bool { return r.Variant.Credit != "skip" }},
	{"aggregate", "doorbell held", "doorbell for each put", "holding the doorbell over ringing it for each put", func(r *results.Row) bool { return r.Options.Aggregate }},
}

// Setting is the option's setting in a row, in words.
func (o Option) Setting(row *results.Row) string {
	return cmp.Or(text.If(o.On(row), o.With), o.Without)
}

// Set is the rows that differ only in their variant.
type Set []*results.Row

// Sets has the rows that differ only in their Options. It keeps their order, and leaves out those that have no time.
func Sets(rows []results.Row) []Set {
	return setsWithout(rows, func(r *results.Row) { r.Variant, r.Options.Aggregate = results.Variant{}, false })
}

// setsWithout puts rows together that are alike once forget has changed a copy of each.
func setsWithout(rows []results.Row, forget func(*results.Row)) (sets []Set) {
	type key struct {
		series.Key
		cycle int
	}
	places := map[key]int{}
	for i, plain := range rows {
		if figureOf(&plain) == nil {
			continue
		}
		forget(&plain)
		k := key{series.KeyOf(new(results.Record), &plain), plain.Cycle}
		if _, known := places[k]; !known {
			places[k], sets = len(sets), append(sets, nil)
		}
		sets[places[k]] = append(sets[places[k]], &rows[i])
	}
	return sets
}

// Varies holds if the set has both settings of an option.
func (s Set) Varies(o Option) bool {
	return slices.ContainsFunc(s, func(r *results.Row) bool { return o.On(r) != o.On(s[0]) })
}

// Matters holds if the option varies, and changes what the engine executes.
func (s Set) Matters(o Option) bool {
	return s.Varies(o) && slices.ContainsFunc(s, func(r *results.Row) bool {
		effect, listed := r.TookEffect[o.Name]
		return effect || !listed
	})
}

// ByMedian says whether a row is compared by its median, and not by its mean.
func ByMedian(row *results.Row) bool {
	return row.Metric != results.StreamIteration && row.TimeUS.Median != nil
}

func figureOf(row *results.Row) *float64 {
	if ByMedian(row) {
		return row.TimeUS.Median
	}
	return row.TimeUS.Mean
}

func timeOf(row *results.Row) float64 { return *figureOf(row) }

func byTime(a, b *results.Row) int { return cmp.Compare(timeOf(a), timeOf(b)) }
