package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// ownColumns come before the times, in the table of a benchmark that is written on package bench.
func (t *TableWriter) ownColumns(rows []results.Row) (columns []column) {
	count, messages := "count", "Mmsg/s"
	if rows[0].Test == "kv" {
		count, messages = "tokens", "Mpiece/s"
	}
	if rows[0].Count != nil {
		columns = append(columns, column{count, 6, 0, func(r results.Row) string { return integer(r.Count) }})
	}
	columns = append(columns, column{"bytes", max(t.sizeWidth, 7), 0, func(r results.Row) string { return units.Size(r.Bytes) }})
	if width := 0; slices.ContainsFunc(rows, func(r results.Row) bool { return r.Algorithm != "" }) {
		for _, r := range rows {
			width = max(width, len("variant"), utf8.RuneCountInString(text.Printable(r.Algorithm)))
		}
		columns = append(columns, column{"variant", width, 0, func(r results.Row) string { return variantName(&r) }})
	}
	spareBatch := 0
	if rows[0].Batch == 1 {
		spareBatch = 8
	}
	columns = append(columns,
		column{"iters", 9, 3, func(r results.Row) string { return positive(r.Iters) }},
		column{"batch", 5, spareBatch, func(r results.Row) string { return positive(r.Batch) }},
		column{"GB/s", 7, 0, func(r results.Row) string { return text.Figure(r.BytesPerS, 1e-9) }},
		column{messages, 8, 0, func(r results.Row) string { return text.Figure(r.MsgsPerS, 1e-6) }})
	if len(rows) > 1 {
		columns = append(columns, column{"x best", 6, 0, func(r results.Row) string { return overBest(r, t.under) }})
	}
	return columns
}

// overBest is a row's median time over the least among the rows of its size, which are the last so far.
func overBest(row results.Row, rows []results.Row) string {
	if row.TimeUS.Median == nil || *row.TimeUS.Median <= 0 {
		return "-"
	}
	best := *row.TimeUS.Median
	for _, other := range slices.Backward(rows) {
		if other.Bytes != row.Bytes || other.Cycle != row.Cycle {
			break
		}
		best = min(best, *cmp.Or(other.TimeUS.Median, &best))
	}
	return fmt.Sprintf("%.2f", *row.TimeUS.Median/best)
}

func ownLegend(rows []results.Row) (legend string) {
	if rows[0].Kind() != results.KindOwn {
		return ""
	}
	legend = "# " + text.Printable(cmp.Or(rows[0].Options.LocalMemory, "host")) + " memory; rates are the total of the timed ranks"
	legend += text.If(len(rows) > 1, "; x best is the median divided by the lowest median at that size") + "\n"
	if unchecked := uncheckedVariants(rows); unchecked != nil {
		legend += "# not checked: " + text.Printable(strings.Join(unchecked, ", ")) + "\n"
	}
	return legend
}

// uncheckedVariants is nil unless only some of a benchmark's variants have a Check.
func uncheckedVariants(rows []results.Row) (names []string) {
	for _, row := range rows {
		if row.Kind() == results.KindOwn && row.Wrong == nil {
			names = append(names, variantName(&row))
		}
	}
	if len(names) == len(rows) {
		return nil
	}
	return names
}
