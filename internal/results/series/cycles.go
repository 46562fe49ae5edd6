package series

import (
	"iter"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/results"
)

// Period is a row in one cycle of a burn-in, or in several of which the record keeps one row.
type Period struct {
	results.Period
	Probes Probes
}

// periodOf also takes a row that only has the time of day, as CSV and -S 1 leave it. Its longest round is unknown.
func periodOf(record *results.Record, row *results.Row) []Period {
	period := results.Period{Cycles: 1, Started: row.Finished, Finished: row.Finished, MeanUS: row.TimeUS.Mean, MaxUS: row.TimeUS.Max}
	if row.Period != nil {
		period = *row.Period
	}
	if period.Finished.IsZero() || period.MeanUS == nil || *period.MeanUS <= 0 {
		return nil
	}
	return []Period{{period, probesOf(record, row)}}
}

// endedBurnIn reports whether a record was interrupted after a whole cycle. That is how -N 0 ends, and it takes
// nothing from the rows that were finished.
func endedBurnIn(record *results.Record) bool {
	return record.Status == results.Interrupted && slices.ContainsFunc(record.Results, func(row results.Row) bool { return row.Cycle > 0 })
}

// ByRound splits rows into those of groups that ran at the same time. They come in the order of their colours.
func ByRound(rows []results.Row) iter.Seq2[int, []results.Row] {
	return list.Runs(rows, func(a, b *results.Row) bool { return a.Group != nil && b.Group != nil && *b.Group > *a.Group })
}
