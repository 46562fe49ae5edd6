package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// logReader deals out the lines of a log to its tables.
type logReader struct {
	*input
	blocks blocks
	tables []tableParser
	// byLabel has the last table of each rank or host, since pdsh and the like interleave whole runs.
	byLabel map[string]tableParser
	ahead   hints
	above   string   // the last line that was no row
	fields  []string // of the current line
}

// hints were seen before the table that they describe, and hold for no later one.
type hints struct {
	program   string
	gpuBuffer bool
	ranks     int // in Intel MPI's list
	commands  []command
}

// readLog reads any mixture of tables, JSON, CSV and other text, and gives the records in the file's order.
func readLog(in *input, text string) ([]results.Record, error) {
	r := &logReader{input: in, byLabel: map[string]tableParser{}, blocks: blocks{json: map[string]*block{}, csv: map[string]*block{}}}
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	if err := in.checkLines(text); err != nil {
		return nil, err
	}
	var l line
	for number := 1; text != ""; number++ {
		raw, rest, ended := strings.Cut(text, "\n")
		text = rest
		l = splitLine(raw, maxPrefixes)
		l.number, l.ended = number, ended
		b := r.blocks.take(raw, &l, rest)
		switch {
		case len(raw) > maxLineBytes && (b == nil || b.separator != ""):
			return nil, in.errorAt(number, errLongLine)
		case b != nil && b.separator != "" && len(b.lines) > maxFigureLines+1:
			return nil, in.errorAt(number, errTooManyLines)
		case len(r.blocks.all) > maxRecords:
			return nil, in.errorAt(number, errTooManyRecords)
		case b == nil, len(b.lines) == 1 && !b.known: // a stray brace may start any line
			r.take(&l)
		case len(r.tables) > 0 && b.known: // another program has printed its results
			r.tables[len(r.tables)-1].common().distance = far
		}
		if err := r.checkLimits(); err != nil {
			return nil, in.errorAt(number, err)
		}
	}
	return r.finish()
}

// finish makes a failed record of a damaged block, unless nothing else could be read.
func (r *logReader) finish() ([]results.Record, error) {
	byLine := map[int][]results.Record{}
	for _, t := range slices.Backward(r.tables) { // a table may have something to say of those before it
		t.common().judgeSrunWarning()
		if t.end() {
			byLine[t.common().record.Source.Line] = []results.Record{t.common().finished()}
		}
	}
	var damage []error
	hasRecords := slices.ContainsFunc(r.blocks.all, func(b *block) bool { return bytes.Contains(b.data, []byte(recordKey)) })
	for _, b := range r.blocks.all {
		records, err := b.read(r.input)
		if hasRecords && b.isCutRecord() {
			err = r.errorAt(b.lines[0], damagedJSON(io.ErrUnexpectedEOF))
		}
		if errors.As(err, new(limitError)) {
			return nil, err
		}
		if err := r.checkLimits(); err != nil {
			return nil, r.errorAt(b.lines[0], err)
		}
		if err != nil {
			d := newDraft(r.input, "ginbench", b.lines[0])
			d.fail(results.FailureOther, err.Error())
			d.record.Warnings = []string{err.Error()}
			records, damage = []results.Record{d.record}, append(damage, err)
		}
		byLine[b.lines[0]] = records
	}
	var records []results.Record
	for _, line := range slices.Sorted(maps.Keys(byLine)) {
		records = append(records, byLine[line]...)
	}
	switch err := r.checkLimits(); {
	case err != nil || records == nil:
		return nil, fmt.Errorf("%s: %w", r.origin.File, cmp.Or(err, ErrUnrecognized))
	case len(records) == len(damage):
		return nil, damage[0]
	}
	return records, nil
}

// current is the table that a line belongs to, or nil.
func (r *logReader) current(l *line) tableParser {
	if len(r.tables) > 1 {
		if t, found := r.byLabel[l.label]; found && (l.label != "" || t.common().stage < atFooter) {
			return t
		}
	}
	if len(r.tables) == 0 {
		return nil
	}
	return r.tables[len(r.tables)-1]
}

// open starts a table at a line, and gives what was said of it beforehand.
func (r *logReader) open(l *line, tool string, t tableParser) (said hints) {
	common := t.common()
	common.draft = newDraft(r.input, tool, l.number)
	common.record.Started = parseStamp(l.stamp)
	r.tables = append(r.tables, t)
	r.byLabel[l.label] = t
	said, r.ahead = r.ahead, hints{}
	return said
}

func (r *logReader) take(l *line) {
	t := r.current(l)
	if strings.Contains(l.text, "CCL ") && !cutDebugMessage(l, t) || l.text == "" {
		return
	}
	inTable := t != nil && t.common().stage >= atHeading
	if inTable && r.takeRow(t, l) {
		t.common().distance = 0
		return
	}
	defer func() { r.above = l.text }()
	r.noteRanks(l)
	r.noteCommand(l)
	if r.startNCCL(l) || r.startOSU(l) || r.startPerftest(l) || r.startUCX(l) || r.startGIN(l) || t == nil {
		return
	}
	t.note(l)
	t.common().takeOtherOutput(l, inTable)
}

func (r *logReader) takeRow(t tableParser, l *line) bool {
	common := t.common()
	if r.fields = appendFields(r.fields[:0], common.margin.cut(l.text)); len(r.fields) > 0 && t.row(l, r.fields) {
		return true
	}
	if common.margin == (margin{}) || common.hasRows() {
		return false
	}
	// What stood before the heading may have been stray output, rather than a prefix of every line.
	if t.row(l, appendFields(r.fields[:0], l.text)) && common.hasRows() {
		common.margin = margin{}
		return true
	}
	return false
}

// looksLikeRow is true of a line that starts with a number or is mostly numbers, unless it is a sentence.
func looksLikeRow(text string) bool {
	numbers, words := 0, 0
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c <= ' ' || c == ',' }) {
		if _, ok := parseFigure(word); ok {
			numbers++
		} else {
			words++
		}
	}
	return numbers > 0 && numbers >= words && text[0] != '#' || startsWithDigit(text) && (words <= 3 || numbers > 1)
}
