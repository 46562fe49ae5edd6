package ingest

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/results"
)

const maxWarnings = 100 // of one table

// draft is a record that is still being read.
type draft struct {
	*input
	record   results.Record
	template results.Row // what the banner says of every row
	unlisted int         // warnings beyond maxWarnings
}

func newDraft(in *input, tool string, line int) draft {
	source := in.origin
	source.Tool, source.Line = tool, line
	in.records++
	return draft{input: in, record: results.Record{FormatVersion: results.FormatVersion, Status: results.OK, Source: &source}}
}

// addRow returns a copy of the template at the end of the rows, valid until the next is added.
func (d *draft) addRow() *results.Row {
	rows := d.record.Results
	if len(rows) == cap(rows) {
		// Rows are large, so append's small steps cost much, and the tables of one log are mostly alike.
		rows = slices.Grow(rows, max(len(rows), min(d.lastRows, 256), 1))
	}
	rows = rows[:len(rows)+1]
	rows[len(rows)-1] = d.template
	d.record.Results, d.rows, d.lastRows = rows, d.rows+1, len(rows)
	return &rows[len(rows)-1]
}

// dropRows takes back all but the first rows.
func (d *draft) dropRows(kept int) {
	d.rows -= len(d.record.Results) - kept
	d.record.Results = d.record.Results[:kept]
}

func (d *draft) hasRows() bool { return len(d.record.Results) > 0 }

func (d *draft) warn(line int, message string) {
	if len(d.record.Warnings) >= maxWarnings {
		d.unlisted++
		return
	}
	d.record.Warnings = append(d.record.Warnings, fmt.Sprintf("%s:%d: %s", d.origin.File, line, message))
}

func (d *draft) warnUnreadable(line int, text string) {
	d.warn(line, fmt.Sprintf("this row cannot be read, and is left out: %.160q", text))
}

// warnOfTable is for what concerns all rows, and so is never crowded out.
func (d *draft) warnOfTable(message string) {
	d.record.Warnings = append(d.record.Warnings, fmt.Sprintf("%s:%d: %s", d.origin.File, d.record.Source.Line, message))
}

// fail keeps the first reason, which is nearest to the cause. Wrong data replaces any other, since it decides a verdict.
func (d *draft) fail(kind results.FailureKind, reason string) {
	if d.record.Status == results.OK || kind == results.FailureWrongData && !d.record.Failure.Is(kind) {
		d.record.Status, d.record.Failure, d.record.Error = results.Failed, &results.Failure{Kind: kind}, fmt.Sprintf("%.300s", reason)
	}
}

func (d *draft) failWrongData(detail string) {
	d.fail(results.FailureWrongData, "wrong values: "+detail)
}

func (d *draft) failCutOff() {
	d.fail(results.FailureUnfinished, "the log breaks off before the end of the table")
}

func (d *draft) failCutRow() { d.fail(results.FailureUnfinished, "the log breaks off inside a row") }

func (d *draft) setLibrary(name, version string) {
	if d.record.Build.Libraries == nil {
		d.record.Build.Libraries = map[string]string{}
	}
	if version != "" {
		d.record.Build.Libraries[name] = version
	}
}

func (d *draft) addRank(rank results.Rank) {
	d.record.Ranks = append(d.record.Ranks, rank)
	d.ranks++
}

func (d *draft) setRankCount(count int) {
	d.ranks += count - len(d.record.Ranks)
	if d.ranks > maxRanks {
		return // the input is about to be refused
	}
	d.record.Ranks = make([]results.Rank, count)
	for i := range d.record.Ranks {
		d.record.Ranks[i].Rank = i
	}
}

func (d *draft) finished() results.Record {
	if !d.hasRows() {
		d.fail(results.FailureUnfinished, "the table has no rows")
	}
	if d.unlisted > 0 {
		d.warnOfTable(fmt.Sprintf("%d more warnings about this table are not listed", d.unlisted))
	}
	return d.record
}

// stage is how far a table has come. A line of a stage that is past belongs to the next table.
type stage int

const (
	atVersion stage = iota
	atTitle
	atSettings
	atDevices
	atHeading
	atFooter
)

// table is what the readers of all tools' text have in common.
type table struct {
	draft
	stage  stage
	margin margin
	// distance counts the lines of other output since the last row.
	distance int
	footless bool // the tool prints no footer, so only distance shows that the table has ended

	srunWarning srunWarning // the latest
}

func (t *table) common() *table { return t }

// reachHeading notes the heading that starts at an offset in a line's text.
func (t *table) reachHeading(l *line, offset int) {
	t.stage, t.margin, t.distance = atHeading, marginOf(l.text[:offset]), 0
}

// tableParser reads one table of one tool.
type tableParser interface {
	common() *table
	// row takes a line below the heading, and reports whether it has dealt with it.
	row(l *line, fields []string) bool
	// note takes any other line.
	note(l *line)
	// end settles the status. It reports false if what began like a table was none.
	end() bool
}
