package ingest

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

func columnName(cell string) string {
	name := strings.Trim(cell, " \t\r\u00a0\""+byteOrderMark)
	if n := len(schema.LabelPrefix); len(name) > n && strings.EqualFold(name[:n], schema.LabelPrefix) {
		return schema.LabelPrefix + name[n:] // a label's key keeps its case
	}
	return strings.ReplaceAll(strings.ToLower(name), " ", "_")
}

// csvSeparator gives "" unless the line is the header of ginbench's CSV.
func csvSeparator(line string) string {
	for _, separator := range []string{",", ";", "\t", "|"} {
		var names []string
		for cell := range strings.SplitSeq(line, separator) {
			names = append(names, columnName(cell))
		}
		if slices.Contains(names, "test") && slices.Contains(names, "bytes") && slices.Contains(names, "mean_us") {
			return separator
		}
	}
	return ""
}

// csvReader reads one header of ginbench's CSV and the rows below it.
type csvReader struct {
	*input
	header   []string
	places   map[string]int // in the header, by name
	decimal  string
	launches []*draft
	// byIdentity finds a row's launch even if the rows have been sorted.
	byIdentity map[string]*draft

	row                       results.Row
	launch                    schema.Launch
	rowColumns, launchColumns []schema.Column // bound to those two
}

func readCSV(in *input, b *block) ([]results.Record, error) {
	reader := csv.NewReader(bytes.NewReader(b.data))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = rune(b.separator[0]), -1, b.separator != "\t"
	var rows [][]string
	var lines []int
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax := new(csv.ParseError); errors.As(err, &syntax) {
			return nil, in.errorAt(b.lines[syntax.StartLine-1], syntax.Err)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		line, _ := reader.FieldPos(0)
		rows, lines = append(rows, cells), append(lines, b.lines[line-1])
	}

	r := &csvReader{input: in, places: map[string]int{}, byIdentity: map[string]*draft{}}
	for _, column := range schema.Columns(&r.row, &r.launch) {
		if column.OfLaunch {
			r.launchColumns = append(r.launchColumns, column)
		} else {
			r.rowColumns = append(r.rowColumns, column)
		}
	}
	for i, cell := range rows[0] {
		name := columnName(cell)
		if _, seen := r.places[name]; seen && name != "" {
			return nil, in.errorAt(lines[0], fmt.Errorf("the header has %.40q twice", name))
		}
		r.header, r.places[name] = append(r.header, name), i
	}
	r.decimal = r.decimalMark(rows[1:], b.separator)
	for i := 1; i < len(rows); i++ {
		if err := cmp.Or(r.take(rows[i], lines[i], i == len(rows)-1), r.checkLimits()); err != nil {
			return nil, in.errorAt(lines[i], err)
		}
	}
	if r.launches == nil {
		return nil, fmt.Errorf("%s: a header without rows: %w", in.origin.File, ErrUnrecognized)
	}
	var records []results.Record
	for _, launch := range r.launches {
		records = append(records, launch.finished())
	}
	return records, nil
}

// decimalMark finds the first time or rate that shows which mark the file has.
func (r *csvReader) decimalMark(rows [][]string, separator string) string {
	for _, cells := range rows {
		for i, name := range r.header[:min(len(r.header), len(cells))] {
			if mark := decimalMarkOf(cells[i]); mark != "" && (strings.HasSuffix(name, "_us") || strings.Contains(name, "_per_")) {
				return mark
			}
		}
	}
	if separator == "," {
		return "."
	}
	return ""
}

// cell is empty if the file lacks the column.
func (r *csvReader) cell(cells []string, name string) string {
	if i, found := r.places[name]; found && i < len(cells) {
		return cells[i]
	}
	return ""
}

func (r *csvReader) take(cells []string, line int, isLast bool) error {
	filled := len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" }))
	short := len(cells) < r.neededCells()
	_, hasStatus := r.places["status"]
	isNote := filled == 1 || !short && hasStatus && r.cell(cells, "status") == "" // such as a total, or the next table's title
	switch {
	case filled == 0:
		return nil
	case r.launches != nil && (short && isLast || isNote):
		latest := r.launches[len(r.launches)-1]
		if short && isLast {
			latest.fail(results.FailureUnfinished, "the file breaks off inside a row")
		}
		latest.warnUnreadable(line, text.Words(cells...))
		return nil
	case short, len(cells) > len(r.header) && strings.Join(cells[len(r.header):], "") != "":
		return fmt.Errorf("the row has %d cells, and the header %d", len(cells), len(r.header))
	case r.cell(cells, "test") == "" || r.cell(cells, "bytes") == "":
		return errors.New("the row lacks its test or its bytes")
	}
	launch, err := r.launchOf(cells, line)
	if err != nil {
		return err
	}
	r.row = results.Row{}
	err = r.read(r.rowColumns, cells, launch, line)
	*launch.addRow() = r.row
	return err
}

// neededCells allows for the empty cells that some spreadsheets leave off the end of a row, if none of them is part of a key.
func (r *csvReader) neededCells() int {
	n := len(r.header)
	for n > 0 && (slices.Contains([]string{"", "hosts", "put_order", "no_effect", "failure"}, r.header[n-1]) || strings.HasPrefix(r.header[n-1], schema.LabelPrefix)) {
		n--
	}
	return n
}

func (r *csvReader) read(columns []schema.Column, cells []string, launch *draft, line int) error {
	cell := &csvCell{decimal: r.decimal, warn: func(message string) { launch.warn(line, message) }}
	for _, column := range columns {
		cell.text = r.cell(cells, column.Name)
		if err := column.Read(cell); err != nil {
			return fmt.Errorf("%s is %.40q: %w", column.Name, cell.text, err)
		}
	}
	return nil
}

// launchOf gives the launch that a row is of, and starts it if this is its first row.
func (r *csvReader) launchOf(cells []string, line int) (*draft, error) {
	var identity strings.Builder
	for _, column := range r.launchColumns {
		identity.WriteString(text.Words(r.cell(cells, column.Name)) + "\x00") // however an editor has spaced it
	}
	labels := map[string]string{}
	for _, name := range r.header {
		if key, isLabel := strings.CutPrefix(name, schema.LabelPrefix); isLabel && r.cell(cells, name) != "" {
			value, err := csvCell{text: r.cell(cells, name)}.Text()
			if err != nil {
				return nil, fmt.Errorf("%.40q is %w", name, err)
			}
			labels[key] = value
			identity.WriteString(key + "=" + value + "\x00")
		}
	}
	if d := r.byIdentity[identity.String()]; d != nil {
		return d, nil
	}
	d := newDraft(r.input, "ginbench", line)
	r.byIdentity[identity.String()], r.launches = &d, append(r.launches, &d)
	r.launch = schema.Launch{FormatVersion: results.FormatVersion, Status: results.OK}
	if err := r.read(r.launchColumns, cells, &d, line); err != nil {
		return nil, err
	}
	d.setLaunch(r.launch, labels)
	return &d, checkRecord(&d.record)
}

func (d *draft) setLaunch(l schema.Launch, labels map[string]string) {
	record := &d.record
	record.FormatVersion, record.Status, record.Error = l.FormatVersion, results.Status(strings.ToLower(string(l.Status))), l.Error
	record.Started, record.Launcher, record.Build.Version, record.Labels = l.Started, l.Launcher, l.Version, labels
	if l.Failure != "" && record.Status != results.OK {
		record.Failure = &results.Failure{Kind: results.FailureKind(strings.ToLower(string(l.Failure)))}
	}
	d.setRankCount(l.Ranks)
	hosts := strings.Fields(l.Hosts)
	if len(hosts) == 0 {
		return
	}
	for i := range record.Ranks {
		record.Ranks[i].Host = hosts[i*len(hosts)/len(record.Ranks)]
	}
	if len(hosts) > 1 && len(hosts) < len(record.Ranks) {
		d.warnOfTable("CSV does not say how many ranks each host had: they are spread evenly")
	}
}
