package format

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// TableWriter writes the rows of one test as they are measured.
type TableWriter struct {
	w         io.Writer
	sizeWidth int
	columns   []column
	heading   string
	ranks     []results.Rank
	under     []results.Row // the heading
	all       []results.Row // if they are known beforehand, so that empty columns can be left out
}

// NewTableWriter returns a table with room for these sizes.
func NewTableWriter(w io.Writer, sizes []int) *TableWriter {
	t := &TableWriter{w: w, sizeWidth: len("bytes")}
	for _, size := range sizes {
		t.sizeWidth = max(t.sizeWidth, len(units.Size(int64(size))))
	}
	return t
}

// Begin writes the placement.
func (t *TableWriter) Begin(record *results.Record, transport string) error {
	t.ranks = record.Ranks
	return Placement(t.w, record, transport)
}

// End writes the rows that make sense only together. Standard error tells of a failure.
func (t *TableWriter) End(record *results.Record) error {
	return write(t.w, footer(t.under, t.ranks)+pairs(record)+network(record.Results)+slowestGroup(record.SlowestGroup))
}

// Add writes the rows of one size, under a new heading if they start a sweep of something else.
func (t *TableWriter) Add(rows []results.Row) error {
	var text strings.Builder
	if now := heading(rows); now != t.heading {
		t.columns, t.heading = fit(slices.DeleteFunc(t.allColumns(rows), t.isEmpty)), now
		text.WriteString(footer(t.under, t.ranks) + now)
		t.under = slices.Grow(t.under[:0], len(t.all))
		text.WriteString("#" + t.line(func(c column) string { return c.title })[1:])
	}
	t.under = append(t.under, rows...)
	for _, row := range rows {
		text.WriteString(t.line(func(c column) string { return c.cell(row) }))
		text.WriteString(histogram(row.Histogram))
	}
	return write(t.w, text.String())
}

func (t *TableWriter) isEmpty(c column) bool {
	return t.all != nil && !slices.ContainsFunc(t.all, func(r results.Row) bool { return c.cell(r) != "-" && c.cell(r) != "" })
}

func (t *TableWriter) line(cell func(column) string) string {
	line := " "
	for _, c := range t.columns {
		line += fmt.Sprintf(" %*s", c.width, text.Printable(cell(c)))
	}
	return line + "\n"
}

func histogram(bins []results.Bin) string {
	const barWidth = 56
	var out strings.Builder
	most := int64(1)
	for _, bin := range bins {
		most = max(most, bin.Count)
	}
	for _, bin := range bins {
		bar := strings.Repeat("*", 1+int((barWidth-1)*float64(max(bin.Count, 0))/float64(most)))
		fmt.Fprintf(&out, "# %10s to %8s %12d %s\n", text.Figure(&bin.LowUS, 1), text.Figure(&bin.HighUS, 1), bin.Count, bar)
	}
	return out.String()
}

func slowestGroup(g *results.SlowestGroup) string {
	if g == nil {
		return ""
	}
	return fmt.Sprintf("# slowest: group %d, with a mean time %.2f times that of the other groups; ranks %s on %s\n",
		g.Group, g.Ratio, ranges.Format(g.Ranks), text.Printable(strings.Join(g.Hosts, ", ")))
}
