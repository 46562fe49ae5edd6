package format

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

const tableWidth = 100

type column struct {
	title string
	width int
	// When the table is too wide, the column with the highest spare goes first. 0 always stays.
	spare int
	cell  func(results.Row) string
}

func (t *TableWriter) allColumns(rows []results.Row) (columns []column) {
	first := rows[0]
	add := func(title string, width, spare int, cell func(results.Row) string) {
		columns = append(columns, column{title, width, spare, cell})
	}
	timeOf := func(title string, spare int, pick func(results.Times) *float64) {
		add(title, 7, spare, func(r results.Row) string { return text.Figure(pick(r.TimeUS), 1) })
	}
	collective, sized := first.Kind() == results.KindCollective || first.Kind() == results.KindMoE, hasSize(first)
	name := func(title string, width int, always bool, cell func(results.Row) string) {
		if always || varies(rows, cell) {
			add(title, width, 0, cell)
		}
	}
	name("test", 9, false, func(r results.Row) string { return r.Test })
	name("bytes", t.sizeWidth, sized, func(r results.Row) string { return units.Size(r.Bytes) })
	name("group", 5, first.Group != nil, func(r results.Row) string { return integer(r.Group) })
	name("transport", 9, false, func(r results.Row) string { return r.Transport })
	name("op", 10, false, func(r results.Row) string { return r.Op })
	name("algorithm", max(9, len(first.Algorithm), len(rows[len(rows)-1].Algorithm)), collective, func(r results.Row) string { return r.Algorithm })
	name("place", 5, false, placeOf)
	name("signal", 6, first.Op == "signal", func(r results.Row) string { return r.Variant.Signal })
	name("credit", 6, first.Op == "signal", func(r results.Row) string { return r.Variant.Credit })
	name("load", 8, false, func(r results.Row) string { return cmp.Or(r.Load, "none") })
	add("iters", 9, 3, func(r results.Row) string { return positive(r.Iters) })
	if first.Metric != results.HalfRoundTrip && first.Metric != results.CallTime && first.Options.MeasuredRanks == 0 {
		add("batch", 5, 0, func(r results.Row) string { return positive(r.Batch) })
	}
	if collective && sized {
		add("algbw", 7, 2, func(r results.Row) string { return text.Figure(r.BytesPerS, 1e-9) })
		add("busbw", 7, 0, func(r results.Row) string { return text.Figure(r.BusBytesPerS, 1e-9) })
	}
	if first.Metric == results.StreamIteration {
		if first.Op != "signal" {
			add("GB/s", 7, 0, func(r results.Row) string { return text.Figure(r.BytesPerS, 1e-9) })
		}
		add("Mmsg/s", 8, 0, func(r results.Row) string { return text.Figure(r.MsgsPerS, 1e-6) })
		if first.DoorbellsPerOp != nil {
			add("bell/op", 7, 1, func(r results.Row) string { return text.Figure(r.DoorbellsPerOp, 1) })
		}
	}
	if first.Kind() == results.KindOwn {
		columns = t.ownColumns(rows)
	}
	if slices.ContainsFunc(rows, hasLineRate) {
		add("%line", 5, 0, lineRateCell)
	}
	timeOf("min", 2, func(t results.Times) *float64 { return t.Min })
	timeOf("median", 0, func(t results.Times) *float64 { return t.Median })
	add("95%CI", 5, 4, func(r results.Row) string { return medianMargin(r.TimeUS) })
	timeOf("mean", 0, func(t results.Times) *float64 { return t.Mean })
	timeOf("stddev", 7, func(t results.Times) *float64 { return t.StdDev })
	timeOf("p90", 6, func(t results.Times) *float64 { return t.P90 })
	timeOf("p99", 0, func(t results.Times) *float64 { return t.P99 })
	timeOf("p99.9", 5, func(t results.Times) *float64 { return t.P999 })
	timeOf("max", 0, func(t results.Times) *float64 { return t.Max })
	if first.Straggler != nil {
		add("straggler", 9, min(first.Options.MeasuredRanks, 1), straggler)
	}
	if first.Kind() == results.KindMoE {
		columns = moeColumns(columns, rows)
	}
	if len(first.Senders) > 1 {
		add("least share", 11, 0, minShare)
	}
	if rows[len(rows)-1].Impact != nil {
		add("x median", 8, 0, impact(func(i *results.Impact) *float64 { return i.Median }, 1))
		add("x p99", 7, 0, impact(func(i *results.Impact) *float64 { return i.P99 }, 1))
		add("load GB/s", 9, 0, impact(func(i *results.Impact) *float64 { return i.LoadBytesPerS }, 1e-9))
	}
	if !first.Finished.IsZero() {
		add("finished", len(time.DateTime), 0, timestamp)
	}
	return columns
}

func positive(count int64) string {
	if count == 0 {
		return "-"
	}
	return strconv.FormatInt(count, 10)
}

func hasSize(row results.Row) bool { return row.Op != "signal" && row.Test != "barrier" }

func varies(rows []results.Row, cell func(results.Row) string) bool {
	return slices.ContainsFunc(rows, func(r results.Row) bool { return cell(r) != cell(rows[0]) })
}

func placeOf(row results.Row) string {
	if row.InPlace {
		return "in"
	}
	return "out"
}

// straggler gives the rank, and its excess as a share of the row's time.
func straggler(row results.Row) string {
	if row.Straggler == nil || row.TimeUS.Mean == nil {
		return "-"
	}
	return fmt.Sprintf("%d %+3.0f%%", row.Straggler.Rank, 100*row.Straggler.ExcessUS / *row.TimeUS.Mean)
}

func timestamp(row results.Row) string { return row.Finished.Local().Format(time.DateTime) }

func fit(columns []column) []column {
	for {
		width, sparest := 1, 0
		for i, c := range columns {
			width += 1 + c.width
			if c.spare > columns[sparest].spare {
				sparest = i
			}
		}
		if width <= tableWidth || columns[sparest].spare == 0 {
			return columns
		}
		columns = slices.Delete(columns, sparest, sparest+1)
	}
}

// medianMargin is the wider side of the median's confidence interval.
func medianMargin(t results.Times) string {
	if t.Median == nil || t.MedianLow == nil || t.MedianHigh == nil || *t.Median == 0 {
		return "-"
	}
	percent := 100 * max(*t.MedianHigh-*t.Median, *t.Median-*t.MedianLow) / *t.Median
	if percent >= 99.9 {
		return fmt.Sprintf("%.0f%%", percent)
	}
	return fmt.Sprintf("%.1f%%", percent)
}
