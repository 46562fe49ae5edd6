package format

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// These print a record that is complete, in the formats that a run prints row by row.

// BySize splits rows into those that were measured together.
func BySize(rows []results.Row) (groups [][]results.Row) {
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && !slices.ContainsFunc(rows[:end], func(r results.Row) bool { return !takeTurns(r, rows[end]) }) {
			end++
		}
		groups, rows = append(groups, rows[:end]), rows[end:]
	}
	return groups
}

func takeTurns(a, b results.Row) bool {
	if a.Group != nil && b.Group != nil && *a.Group != *b.Group {
		return true // the next size starts with a group that has had its turn
	}
	if a.Kind() == results.KindMoE && b.Kind() == results.KindMoE {
		return takeTurnsInMoE(a, b)
	}
	sameSweep := a.Type == b.Type && a.Transport == b.Transport && a.Cycle == b.Cycle && reflect.DeepEqual(a.Root, b.Root) &&
		a.Options == b.Options && a.Metric == b.Metric && (a.Op == b.Op || a.Metric == results.CallTime)
	sameSize := a.Bytes == b.Bytes || a.Count != nil && reflect.DeepEqual(a.Count, b.Count)
	return sameSweep && sameSize && (a.Test != b.Test || a.Op != b.Op || a.Variant != b.Variant || a.Algorithm != b.Algorithm || a.InPlace != b.InPlace || a.Load != b.Load)
}

// TransportOf gives that of the first row or check.
func TransportOf(record *results.Record) string {
	for _, row := range record.Results {
		return row.Transport
	}
	for _, check := range record.Checks {
		return check.Transport
	}
	return ""
}

func isDoctorRecord(record *results.Record) bool {
	return len(record.Checks) > 0 && series.IsDoctors(record.Checks[0]) && record.Acceptance == nil
}

// WholeTable also says how the launch ended, which a run leaves to standard error.
func WholeTable(w io.Writer, record *results.Record) error {
	buffer := bufio.NewWriter(w)
	table := NewTableWriter(buffer, nil)
	for _, row := range record.Results {
		table.sizeWidth = max(table.sizeWidth, len(units.Size(row.Bytes)))
	}
	table.all = record.Results
	// The table writes to a buffer, which keeps the first failure for Flush.
	_ = table.Begin(record, TransportOf(record))
	_ = MemoryDomains(buffer, record.Memory)
	for _, rows := range BySize(record.Results) {
		if rows[0].Pair == nil {
			_ = table.Add(rows)
		}
	}
	_ = table.End(record)
	for _, check := range record.Checks {
		_ = CheckLine(buffer, check)
	}
	if isDoctorRecord(record) {
		summary, _ := verdict.Diagnosis(record.Checks)
		_, _ = fmt.Fprintf(buffer, "# %s\n", summary)
	}
	ending := "# status " + text.Printable(string(record.Status))
	if !record.Started.IsZero() {
		ending += ", started " + record.Started.Format(time.RFC3339)
	}
	if record.Error != "" {
		ending += ": " + text.Printable(record.Error)
	}
	_, _ = fmt.Fprintf(buffer, "%s\n%s\n", ending, acceptance(record, false))
	return buffer.Flush()
}
