package ingest

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// quantity is what a column holds.
type quantity int

const (
	ignored quantity = iota
	size
	iterations
	validation
	meanTime
	minTime
	maxTime
	medianTime
	deviation
	p90Time
	p99Time
	p999Time
	byteRate
	messageRate
)

// column is a quantity, and the factor that brings it to our unit.
type column struct {
	quantity quantity
	scale    float64
}

// columnTable reads rows with one number under each title, as OSU, perftest and the GIN tests print them.
type columnTable struct {
	table
	columns []column
	// decimals and width are those of the last field and of the last line, to tell whether one is whole.
	decimals, width int
}

// setColumns knows the end of a title by its unit, or by its being known.
func (t *columnTable) setColumns(heading string, known map[string]column) {
	t.columns = nil
	title, words := "", 0
	for word := range strings.FieldsSeq(heading) {
		title, words = title+word, words+1
		if c, found := known[title]; found || strings.HasSuffix(word, ")") || strings.HasSuffix(word, "]") || words > 4 {
			t.columns, title, words = append(t.columns, c), "", 0
		}
	}
	if title != "" {
		t.columns = append(t.columns, column{})
	}
}

func (t *columnTable) has(wanted quantity) bool {
	for _, c := range t.columns {
		if c.quantity == wanted {
			return true
		}
	}
	return false
}

func (t *columnTable) row(l *line, fields []string) bool {
	if !startsWithDigit(fields[0]) {
		return false
	}
	last := fields[len(fields)-1]
	if !l.ended && looksLikeRow(strings.Join(fields, " ")) && (len(fields) < len(t.columns) || !t.isWhole(l, last)) {
		t.fail("the log breaks off inside a row")
		return false
	}
	if len(fields) != len(t.columns) {
		return false
	}
	before := len(t.record.Results)
	row := t.addRow()
	for i, c := range t.columns {
		if !t.setCell(row, c, fields[i]) {
			t.dropRows(before)
			return false
		}
	}
	if row.Metric == results.StreamIteration && row.MsgsPerS == nil && row.BytesPerS != nil && row.Bytes > 0 {
		row.MsgsPerS = t.figure(*row.BytesPerS / float64(row.Bytes))
	}
	t.decimals, t.width = decimalsOf(last), len(l.whole)
	return true
}

// isWhole judges the last field of a line that has no line feed.
func (t *columnTable) isWhole(l *line, last string) bool {
	if t.decimals > 0 || !startsWithDigit(last) {
		return decimalsOf(last) == t.decimals || !startsWithDigit(last)
	}
	return len(l.whole) == t.width
}

func (t *columnTable) setCell(row *results.Row, c column, text string) (ok bool) {
	switch c.quantity {
	case size:
		row.Bytes, ok = parseCount(text)
		return ok
	case iterations:
		row.Iters, ok = parseCount(text)
		return ok
	case validation:
		switch text {
		case "Pass":
			row.Wrong = t.counts.of(0)
		case "Fail":
			t.fail(fmt.Sprintf("wrong values at %d bytes", row.Bytes))
		}
		return text == "Pass" || text == "Fail"
	case ignored:
		_, ok = parseFigure(strings.TrimPrefix(text, "-"))
		return ok
	}
	value, ok := parseFigure(text)
	*c.quantity.in(row) = t.figure(scaled(value, c.scale))
	return ok
}

func (q quantity) in(row *results.Row) **float64 {
	switch q {
	case minTime:
		return &row.TimeUS.Min
	case maxTime:
		return &row.TimeUS.Max
	case medianTime:
		return &row.TimeUS.Median
	case deviation:
		return &row.TimeUS.StdDev
	case p90Time:
		return &row.TimeUS.P90
	case p99Time:
		return &row.TimeUS.P99
	case p999Time:
		return &row.TimeUS.P999
	case byteRate:
		return &row.BytesPerS
	case messageRate:
		return &row.MsgsPerS
	}
	return &row.TimeUS.Mean
}

// nameUntitled names the rows of a table whose title is missing after its tool, so that they are
// compared with no test that they may not be.
func (t *columnTable) nameUntitled() {
	t.template.Test = t.record.Source.Tool + "_latency"
	if t.has(byteRate) {
		t.template.Test, t.template.Metric = "bw", results.StreamIteration
	}
	t.warnOfTable("the table has no title, so which test it is of is unknown")
}
