package format

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

const (
	widestMatrix = 11 // ranks
	worstEntries = 10
)

// writePairs writes the matrices of latency and bandwidth, or their worst entries, and then the suspects.
func writePairs(w io.Writer, record *results.Record) error {
	rows := only(record.Results, func(r results.Row) bool { return r.Pair != nil })
	if len(rows) == 0 {
		return nil
	}
	var members []int
	for _, row := range rows {
		members = append(members, row.Pair[:]...)
	}
	slices.Sort(members)
	members = slices.Compact(members)
	var out strings.Builder
	for _, f := range []struct {
		title string
		scale float64
		worse int // the sign of a change for the worse
		of    func(results.Row) *float64
	}{
		{"median half round trip of a signal, in microseconds", 1, 1, func(r results.Row) *float64 { return r.TimeUS.Median }},
		{fmt.Sprintf("GB/s of the slower direction, in puts of %s%s", units.Size(rows[0].Options.StreamBytes), memoryOf(record, rows)), 1e-9, -1, func(r results.Row) *float64 { return r.BytesPerS }},
	} {
		cell := func(row results.Row) string {
			if row.Error != "" {
				return "dead*"
			}
			return text.Figure(f.of(row), f.scale) + cmp.Or(text.If(row.Suspect, "*"), " ")
		}
		fmt.Fprintf(&out, "# pairs: %s\n", f.title)
		if len(members) <= widestMatrix {
			out.WriteString(matrix(members, rows, cell))
			continue
		}
		badness := func(r results.Row) float64 {
			if f.of(r) == nil {
				return math.Inf(1)
			}
			return float64(f.worse) * *f.of(r)
		}
		slices.SortStableFunc(rows, func(a, b results.Row) int { return cmp.Compare(badness(b), badness(a)) })
		fmt.Fprintf(&out, "# the median of %d pairs is %s, and the worst are:\n", len(rows), strings.TrimRight(cell(rows[len(rows)/2]), " *"))
		for _, row := range rows[:min(len(rows), worstEntries)] {
			fmt.Fprintf(&out, "%10s  %s to %s\n", cell(row), rankName(record, row.Pair[0]), rankName(record, row.Pair[1]))
		}
	}
	for _, suspect := range record.Suspects {
		fmt.Fprintf(&out, "# suspect (*): %s\n", text.Printable(suspect.Reason))
	}
	var links []series.Link
	for i := range rows {
		links = append(links, series.LinkOf(record, &rows[i]))
	}
	switch ofLinks, doubt := verdict.OfLinks(links); {
	case len(record.Suspects) > 0:
	case ofLinks == results.Rejected: // as from CSV, or a survey that was cut short
		out.WriteString("# suspect pairs are marked *; the record names no cause\n")
	case record.Status == results.OK && ofLinks == results.CannotTell:
		fmt.Fprintf(&out, "# cannot tell whether a pair is slow: %s\n", doubt)
	case record.Status == results.OK:
		fmt.Fprintf(&out, "# no suspect among %d pairs\n", len(rows))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func memoryOf(record *results.Record, rows []results.Row) string {
	onGPU := slices.IndexFunc(rows, func(r results.Row) bool { return r.Options.LocalMemory != "" })
	switch {
	case onGPU < 0:
		return ""
	case !slices.ContainsFunc(rows, func(r results.Row) bool { return r.Options.LocalMemory == "" }):
		return " in GPU memory"
	case series.LinkOf(record, &rows[onGPU]).Class() == schema.WithinHosts:
		return " in GPU memory within hosts, and host memory between them"
	}
	return " in GPU memory between hosts, and host memory within them"
}

func rankName(record *results.Record, rank int) string {
	if rank < 0 || rank >= len(record.Ranks) {
		return fmt.Sprint("rank ", rank)
	}
	return fmt.Sprintf("rank %d (%s)", rank, text.Printable(record.Ranks[rank].Host))
}

func matrix(members []int, rows []results.Row, cell func(results.Row) string) string {
	cells := map[[2]int]string{}
	for _, row := range rows {
		cells[*row.Pair] = cell(row)
	}
	text := "# rank"
	for _, b := range members {
		text += fmt.Sprintf("%7d ", b)
	}
	for _, a := range members {
		text += fmt.Sprintf("\n%6d", a)
		for _, b := range members {
			text += fmt.Sprintf(" %7s", cmp.Or(cells[[2]int{min(a, b), max(a, b)}], "- "))
		}
	}
	return text + "\n"
}
