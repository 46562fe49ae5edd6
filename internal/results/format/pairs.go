package format

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

const (
	widestMatrix = 11 // ranks
	worstEntries = 10
)

// pairs gives the matrices of latency and bandwidth, or their worst entries, and then the suspects.
func pairs(record *results.Record) string {
	rows := only(record.Results, func(r results.Row) bool { return r.Pair != nil })
	if len(rows) == 0 {
		return ""
	}
	var members []int
	for _, row := range rows {
		members = append(members, row.Pair[:]...)
	}
	members = list.Set(members)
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
		cell := func(figure, marked results.Row) string {
			if figure.Error != "" {
				return "dead*"
			}
			return text.Figure(f.of(figure), f.scale) + mark(marked)
		}
		badness := func(r results.Row) float64 {
			if f.of(r) == nil || r.Error != "" {
				return math.Inf(1)
			}
			return float64(f.worse) * *f.of(r)
		}
		slices.SortStableFunc(rows, func(a, b results.Row) int { return cmp.Compare(badness(b), badness(a)) })
		// A row has the best of its tries, so a link that was slow only at times need not have a bad figure.
		marked := slices.SortedStableFunc(slices.Values(rows), func(a, b results.Row) int {
			return strings.Index(marks, mark(a)) - strings.Index(marks, mark(b))
		})
		fmt.Fprintf(&out, "# pairs: %s\n", f.title)
		if len(members) <= widestMatrix {
			worst, cells := firstOfEachPair(marked), map[[2]int]string{}
			for pair, row := range firstOfEachPair(rows) {
				cells[pair] = cell(row, worst[pair])
			}
			out.WriteString(text.If(len(cells) < len(rows), "# two ranks have a link for each NIC, and this is the worst\n") + matrix(members, cells))
			continue
		}
		fmt.Fprintf(&out, "# the median of %d pairs is %s, and the worst are:\n", len(rows), strings.TrimRight(cell(rows[len(rows)/2], results.Row{}), marks))
		for _, row := range marked[:min(len(rows), worstEntries)] {
			fmt.Fprintf(&out, "%10s  %s to %s%s\n", cell(row, row), rankName(record, row.Pair[0]), rankName(record, row.Pair[1]), through(&row))
		}
	}
	if noisy := only(rows, func(r results.Row) bool { return mark(r) == "?" }); len(noisy) > 0 {
		fmt.Fprintf(&out, "# too noisy to tell (?): %d of %d pairs\n", len(noisy), len(rows))
	}
	for _, suspect := range record.Suspects {
		fmt.Fprintf(&out, "# suspect (*): %s\n", text.Printable(suspect.Reason))
		for _, line := range signoff.Timeline(suspect) {
			fmt.Fprintf(&out, "#   %s\n", text.Printable(line))
		}
	}
	links := list.Map(rows, func(row results.Row) series.Link { return series.LinkOf(record, &row) })
	switch ofLinks, doubt := verdict.OfLinks(links); {
	case len(record.Suspects) > 0:
	case ofLinks == results.Rejected: // as from CSV, or a survey that was cut short
		out.WriteString("# suspect pairs are marked *; the record names no cause\n")
	case record.Status == results.OK && ofLinks == results.CannotTell:
		fmt.Fprintf(&out, "# cannot tell whether a pair is slow: %s\n", doubt)
	case record.Status == results.OK:
		fmt.Fprintf(&out, "# no suspect among %d pairs\n", len(rows))
	}
	return out.String()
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

// marks are those that mark gives, the worst first.
const marks = "*? "

func mark(row results.Row) string {
	switch {
	case row.Suspect, row.Error != "":
		return "*"
	case row.Link != nil && row.Link.TooNoisy:
		return "?"
	}
	return " "
}

// through names the NICs of a pair, if its row has them.
func through(row *results.Row) string {
	if row.Link == nil || row.Link.NICs == [2]string{} {
		return ""
	}
	return ", through " + text.Printable(strings.Join(slices.Compact([]string{row.Link.NICs[0], row.Link.NICs[1]}), " and "))
}

func firstOfEachPair(rows []results.Row) map[[2]int]results.Row {
	first := map[[2]int]results.Row{}
	for _, row := range slices.Backward(rows) {
		first[*row.Pair] = row
	}
	return first
}

func matrix(members []int, cells map[[2]int]string) string {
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
