package nccltests

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Format is --format nccl. For a collective, Live is to be replaced by that of its Settings.
var Format = format.Format{Name: "nccl", Holds: format.Benchmarks, Write: writeWhole, Fits: fits, Remark: asComment, OneLineASize: true,
	Live: func(stdout, stderr io.Writer, _ []int) format.Printer { return &ginTable{w: stdout, stderr: stderr} }}

// fits says why a record cannot be written in the layouts of nccl-tests, if it cannot.
func fits(record *results.Record) error {
	for _, rows := range format.BySize(mergeGroups(record.Results)) {
		first := rows[0]
		complete := !slices.ContainsFunc(rows, func(r results.Row) bool { return !isTimed(r) })
		switch {
		case first.Test != record.Results[0].Test, first.Senders != nil:
		case first.Kind() == results.KindCollective && complete && len(rows) == 2 && !first.InPlace && rows[1].InPlace:
			continue
		case len(rows) > 1 || first.Options.Sharing == "":
		case first.Metric == results.StreamIteration && first.BytesPerS != nil && first.MsgsPerS != nil:
			continue
		case (first.Metric == results.HalfRoundTrip || first.Metric == results.LocalCompletion) && first.TimeUS.Mean != nil:
			continue
		}
		return errors.New("--format nccl has room only for one variant of a GIN benchmark, or of a collective in both placements")
	}
	return nil
}

// writeWhole takes a record that fits has passed.
func writeWhole(w io.Writer, record *results.Record) error {
	buffer := bufio.NewWriter(w) // which keeps the first failure for Flush
	groups := format.BySize(mergeGroups(record.Results))
	if len(groups) > 0 && groups[0][0].Kind() != results.KindCollective {
		table := &ginTable{w: buffer, stderr: io.Discard}
		for _, rows := range groups {
			_ = table.Add(rows)
		}
		return buffer.Flush()
	}
	settings := Settings{Warmup: -1, Iterations: -1, Calls: 1, Average: MeanOfRanks}
	if len(groups) > 0 {
		first, last := groups[0][0], groups[len(groups)-1][0]
		settings.Program, settings.MinBytes, settings.MaxBytes = text.Printable(first.Test)+"_perf", int(first.Bytes), int(last.Bytes)
		settings.Asked = first
		settings.Calls, settings.Unalign = max(first.Options.Calls, 1), first.Options.Unalign
		if first.Wrong != nil {
			settings.Checks = 1
		}
	}
	table := settings.Live(buffer, nil, nil)
	_ = table.Begin(record, text.Printable(format.TransportOf(record)))
	for _, rows := range groups {
		_ = table.Add(rows)
	}
	_ = table.End(record)
	return buffer.Flush()
}

// mergeGroups gives one row for all groups, as nccl-tests does: it has the times of all ranks, and the size and
// bus factor of the first group, which is rank 0's.
func mergeGroups(rows []results.Row) (merged []results.Row) {
	for _, groups := range series.ByRound(rows) {
		row := groups[0]
		for _, other := range groups[1:] {
			row.RankMeanUS = slices.Concat(row.RankMeanUS, other.RankMeanUS)
			if !isTimed(row) || !isTimed(other) || *other.TimeUS.Mean <= *row.TimeUS.Mean {
				continue
			}
			scale := *row.TimeUS.Mean / *other.TimeUS.Mean
			algorithm, bus := *row.BytesPerS*scale, *row.BusBytesPerS*scale
			row.TimeUS, row.BytesPerS, row.BusBytesPerS = other.TimeUS, &algorithm, &bus
		}
		merged = append(merged, row)
	}
	return merged
}

func isTimed(row results.Row) bool {
	return row.TimeUS.Mean != nil && row.BytesPerS != nil && row.BusBytesPerS != nil
}
