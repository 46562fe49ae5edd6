package ingest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// role is what a column holds.
type role int

const (
	ignored role = iota
	size
	sentSize // of a derived datatype, whose size is its extent
	iterations
	validation
	bandwidth
	figure // any other
)

// column says how to read the cells below a title.
type column struct {
	role role
	// A figure goes into a field of the row, multiplied by the scale.
	field func(*results.Row) **float64
	scale float64
}

// The columns of times, which all tools print in microseconds.
var (
	meanTime   = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.Mean }, 1}
	minTime    = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.Min }, 1}
	maxTime    = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.Max }, 1}
	medianTime = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.Median }, 1}
	deviation  = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.StdDev }, 1}
	p90Time    = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.P90 }, 1}
	p99Time    = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.P99 }, 1}
	p999Time   = column{figure, func(r *results.Row) **float64 { return &r.TimeUS.P999 }, 1}
)

func byteRate(unit float64) column {
	return column{bandwidth, func(r *results.Row) **float64 { return &r.BytesPerS }, unit}
}

func messageRate(unit float64) column {
	return column{figure, func(r *results.Row) **float64 { return &r.MsgsPerS }, unit}
}

// columnTable reads rows with one number under each title, as OSU, perftest and the GIN tests print them.
type columnTable struct {
	table
	columns []column
	// decimals are those of the previous row's last field, and width is that row's length. They show whether the
	// log's last line has been cut short.
	decimals, width int
	lastSize        int64
	// shortLines are rows that lack one cell. They are kept only if no row of the table is whole.
	shortLines  []line
	hasWholeRow bool
	superseded  bool // by a table of an unknown tool, whose rows may well fit these columns
}

// readHeading takes the heading that starts at an offset in a line's text.
func (t *columnTable) readHeading(l *line, offset int, byTitle map[string]column) {
	t.setColumns(l.text[offset:], byTitle)
	t.reachHeading(l, offset)
	if t.template.Test != "" {
		return
	}
	// Such rows are named after their tool, so that they are not compared with a test that they may not be of.
	t.template.Test = t.record.Source.Tool + "_latency"
	if t.placeOf(bandwidth) >= 0 {
		t.template.Test, t.template.Metric = "bw", results.StreamIteration
	}
	t.warnOfTable("the table has no title, so its test is unknown")
}

// setColumns splits a heading into titles. A title ends at its unit, when it is a known one, or at a gap of two spaces.
func (t *columnTable) setColumns(heading string, byTitle map[string]column) {
	t.columns, t.lastSize, t.superseded = nil, 0, false
	title, words := "", 0
	for word, rest := firstWord(heading); word != ""; word, rest = firstWord(rest) {
		gap := len(heading) - len(word) - len(rest)
		heading = rest
		if _, goesOn := byTitle[title+word]; title != "" && !goesOn && gap > 1 && !strings.HasPrefix(word, "(") && !strings.HasPrefix(word, "[") {
			t.columns, title, words = append(t.columns, column{}), "", 0
		}
		title, words = title+word, words+1
		if c, found := byTitle[title]; found || strings.HasSuffix(word, ")") || strings.HasSuffix(word, "]") || words > 4 {
			t.columns, title, words = append(t.columns, c), "", 0
		}
	}
	if title != "" {
		t.columns = append(t.columns, column{})
	}
}

// placeOf gives -1 if no column has the role.
func (t *columnTable) placeOf(wanted role) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return c.role == wanted })
}

var anyHeading = regexp.MustCompile(`(?i)^#?\s*(size|bytes)\b.*\b(u?sec|us|latency|time|mean|avg|bandwidth|[mg]i?b/s)\b`)

func (t *columnTable) row(l *line, fields []string) bool {
	if !startsWithDigit(l.text) && t.hasRows() && containsAny(strings.ToLower(l.text), "size", "bytes") && anyHeading.MatchString(l.text) {
		t.superseded, t.distance = true, far
	}
	if t.superseded || !startsWithDigit(fields[0]) {
		return false
	}
	hasFigure := slices.ContainsFunc(fields, func(field string) bool { return decimalsOf(field) > 0 })
	if size, ok := parseCount(fields[0]); ok && t.distance > 0 && size < t.lastSize { // sizes start again, below a heading that is not known
		t.superseded, t.distance = hasFigure && len(fields) == len(t.columns) && !slices.ContainsFunc(fields[:min(len(fields), 2)], isWord), far
		return false
	}
	last := fields[len(fields)-1]
	if !l.ended && !t.isOver() && looksLikeRow(strings.Join(fields, " ")) && (len(fields) < len(t.columns) || !t.isWhole(l, last)) {
		t.failCutRow()
		return false
	}
	short := len(fields) == len(t.columns)-1 && len(fields) > 1 && hasFigure
	lacksFigure := short && t.columns[len(fields)].role != validation // and it is not known which
	extraWord := len(fields) == len(t.columns)+1 && isWord(last) && hasFigure && t.distance == 0
	onlyCounts := !hasFigure && startsWithDigit(last) // as other programs print them
	switch {
	case len(fields) != len(t.columns) && !short && !extraWord:
		return false
	case lacksFigure && t.hasWholeRow:
		return false
	case onlyCounts && t.hasRows() && (t.decimals > 0 || t.distance > 0):
		return false
	}
	t.cells = t.template
	for i, c := range t.columns[:min(len(fields), len(t.columns))] {
		if !c.read(&t.cells, fields[i]) {
			return false
		}
	}
	if lacksFigure {
		t.shortLines = append(t.shortLines, *l)
	} else if !t.hasWholeRow {
		t.dropShortRows()
	}
	row := t.addRow()
	*row = t.cells
	if i := t.placeOf(validation); i >= 0 && i < len(fields) {
		row.Wrong = t.noteWord(l.number, fields[i])
	}
	if extraWord {
		t.noteWord(l.number, last)
	}
	if row.Kind() == results.KindBandwidth && row.MsgsPerS == nil && row.BytesPerS != nil && row.Bytes > 0 {
		row.MsgsPerS = known(*row.BytesPerS / float64(row.Bytes))
	}
	t.lastSize, _ = parseCount(fields[0])
	t.decimals, t.width = decimalsOf(last), len(l.whole)
	return true
}

func (t *columnTable) dropShortRows() {
	t.dropRows(len(t.record.Results) - len(t.shortLines))
	for _, l := range t.shortLines {
		t.warnUnreadable(l.number, l.text)
	}
	t.shortLines, t.hasWholeRow = nil, true
}

func (t *columnTable) warnOfShortRows() {
	if t.shortLines != nil {
		t.warnOfTable("every row has one cell fewer than the heading, so the last column is assumed to be missing")
	}
}

// isWord tells a remark from a figure, even a damaged one.
func isWord(field string) bool {
	_, isFigure := parseFigure(field)
	return !isFigure && !strings.ContainsAny(field, "0123456789")
}

// noteWord takes the outcome of a row's check, or a stray word after the row. It gives the number of wrong values, if known.
func (d *draft) noteWord(line int, word string) *int64 {
	switch outcome := strings.ToLower(strings.Trim(word, "()[]*.!")); {
	case strings.HasPrefix(outcome, "pass"), outcome == "ok":
		return new(int64)
	case strings.HasPrefix(outcome, "fail"), strings.HasPrefix(outcome, "error"), outcome == "wrong":
		d.failWrongData(fmt.Sprintf("line %d says %s", line, word))
	case !strings.HasPrefix(outcome, "skip") && outcome != "n/a":
		d.warn(line, fmt.Sprintf("the word %.40q is not understood; its row is kept", word))
	}
	return nil
}

// isWhole judges the last field of a line that has no line feed.
func (t *columnTable) isWhole(l *line, last string) bool {
	if t.decimals > 0 || !startsWithDigit(last) {
		return decimalsOf(last) == t.decimals || !startsWithDigit(last)
	}
	return len(l.whole) == t.width
}

func (c column) read(row *results.Row, text string) (ok bool) {
	switch c.role {
	case size, sentSize:
		row.Bytes, ok = parseCount(text)
		return ok
	case iterations:
		row.Iters, ok = parseCount(text)
		return ok
	case validation, ignored:
		_, ok = parseFigure(strings.TrimPrefix(text, "-"))
		return ok || isWord(text)
	}
	value, ok := parseFigure(text)
	*c.field(row) = known(scaled(value, c.scale))
	return ok
}
