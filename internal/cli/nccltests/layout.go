package nccltests

import (
	"bufio"
	"errors"
	"fmt"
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
		case first.Kind() == results.KindCollective && complete && (len(rows) == 1 || len(rows) == 2 && !first.InPlace && rows[1].InPlace):
			continue
		case len(rows) > 1 || first.Options.Sharing == "":
		case first.Metric == results.StreamIteration && first.BytesPerS != nil && first.MsgsPerS != nil:
			continue
		case (first.Metric == results.HalfRoundTrip || first.Metric == results.LocalCompletion) && first.TimeUS.Mean != nil:
			continue
		}
		return errors.New("--format nccl can show only one variant of a GIN benchmark or of a collective")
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
		if isImported(record) {
			settings.takeImported(record)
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
			if row.CPUMeanUS != nil && other.CPUMeanUS != nil && *other.CPUMeanUS > *row.CPUMeanUS {
				row.CPUMeanUS = other.CPUMeanUS
			}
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

func isImported(record *results.Record) bool {
	return record.Source != nil && record.Source.Tool != "ginbench"
}

// takeImported takes the counts that the other tool ran with.
func (s *Settings) takeImported(record *results.Record) {
	if row := s.Asked; row.WarmupIters != nil {
		s.Warmup, s.Iterations = *row.WarmupIters, row.Iters
	}
	for _, row := range record.Results {
		if s.MinBytes > 0 && int(row.Bytes) > s.MinBytes {
			s.Factor = float64(row.Bytes) / float64(s.MinBytes)
			break
		}
	}
	for _, rank := range record.Ranks {
		if first := record.Ranks[0]; rank.PID != 0 && rank.PID == first.PID && rank.Host == first.Host {
			s.GPUs++
		}
	}
}

// origin is the first line above another tool's rows. It has the options that shaped them, as ingest reads them back.
func (s *Settings) origin(record *results.Record) string {
	row := s.Asked
	options := row.Engine
	if number := slices.Index([]string{"", "local", "symmetric"}, row.Options.Registration); number > 0 {
		options += fmt.Sprint(" -R ", number)
	}
	if row.Options.Blocking != 0 {
		options += fmt.Sprint(" -z ", row.Options.Blocking)
	}
	if row.Options.LocalMemory != "device" {
		options += " -Y " + row.Options.LocalMemory
	}
	tool, libraries := record.Source.Tool, record.Build.Libraries
	library := text.If(libraries["nccl"] != "", "on NCCL "+libraries["nccl"])
	return harmless(text.Words("measured by", tool, libraries[tool], library, "as", s.Program, options))
}
