package ingest

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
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

// csvSeparator gives "" unless the line is the header of ginbench's CSV or of rccl-tests'.
func csvSeparator(line string) string {
	if !containsAny(strings.ToLower(line), "bytes", "busbw") {
		return ""
	}
	for _, separator := range []string{",", ";", "\t", "|"} {
		names := list.Map(strings.Split(line, separator), columnName)
		if hasAll(names, "test", "bytes", "mean_us") || hasAll(names, rcclColumns...) {
			return separator
		}
	}
	return ""
}

var rcclColumns = []string{"collective", "size", "inplace", "time", "busbw"}

func hasAll(names []string, wanted ...string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
}

// csvReader reads one header and the rows below it.
type csvReader struct {
	*input
	block   *block
	header  []string
	places  map[string]int // in the header, by name
	needed  int            // cells of a row
	decimal string

	labels   []string // the names of their columns
	launches []*draft
	// byIdentity finds a row's launch even if the rows have been sorted.
	byIdentity map[string]*draft

	row                       results.Row
	launch                    schema.Launch
	rowColumns, launchColumns []schema.Column // bound to those two
}

func readCSV(in *input, b *block) (records []results.Record, err error) {
	r := &csvReader{input: in, block: b, places: map[string]int{}, byIdentity: map[string]*draft{}}
	if err := r.readHeader(); err != nil {
		return nil, in.errorAt(b.lines[0], err)
	}
	if err := r.eachRow(r.findDecimalMark); err != nil && !errors.Is(err, errFound) {
		return nil, err
	}
	if r.decimal == "" && b.separator == "," {
		r.decimal = "."
	}
	if hasAll(r.header, rcclColumns...) {
		records, err = r.readRCCL()
	} else {
		records, err = r.readOwn()
	}
	if err == nil && records == nil {
		err = fmt.Errorf("%s: a header without rows: %w", in.origin.File, ErrUnrecognized)
	}
	return records, err
}

func (r *csvReader) newReader() *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(r.block.data))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = rune(r.block.separator[0]), -1, true
	reader.TrimLeadingSpace = r.block.separator != "\t"
	return reader
}

func (r *csvReader) readHeader() error {
	cells, err := r.newReader().Read()
	for i, cell := range cells {
		name := columnName(cell)
		if _, seen := r.places[name]; seen && name != "" {
			return fmt.Errorf("the header has %.40q twice", name)
		}
		r.header, r.places[name] = append(r.header, name), i
		// Some spreadsheets leave empty cells off the end of a row, which is harmless if none of them is part of a key.
		if strings.HasPrefix(name, schema.LabelPrefix) {
			r.labels = append(r.labels, name)
		} else if !slices.Contains([]string{"", "hosts", "put_order", "no_effect", "failure"}, name) && !slices.Contains(schema.OnlyWritten, name) {
			r.needed = i + 1
		}
	}
	return err
}

// eachRow gives the rows below the header that are not empty. An error gets its line.
func (r *csvReader) eachRow(take func(cells []string, line int, isLast bool) error) error {
	reader := r.newReader()
	_, _ = reader.Read() // as readHeader has
	for {
		cells, err := reader.Read()
		if syntax := new(csv.ParseError); errors.As(err, &syntax) {
			return r.errorAt(r.block.lines[syntax.StartLine-1], syntax.Err)
		} else if err != nil {
			return nil
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			continue
		}
		line, _ := reader.FieldPos(0)
		line = r.block.lines[line-1]
		if err := cmp.Or(take(cells, line, int(reader.InputOffset()) == len(r.block.data)), r.checkLimits()); err != nil {
			return r.errorAt(line, err)
		}
	}
}

var errFound = errors.New("found")

// findDecimalMark stops at the first time or rate that shows which mark the file has.
func (r *csvReader) findDecimalMark(cells []string, _ int, _ bool) error {
	for i, name := range r.header[:min(len(r.header), len(cells))] {
		if strings.HasSuffix(name, "_us") || strings.Contains(name, "_per_") || strings.HasSuffix(name, "bw") {
			if r.decimal = decimalMarkOf(cells[i]); r.decimal != "" {
				return errFound
			}
		}
	}
	return nil
}

func (r *csvReader) readOwn() ([]results.Record, error) {
	_, ofLaunch := list.Group(schema.Columns(&r.row, &r.launch), func(c schema.Column) bool { return c.OfLaunch })
	r.launchColumns, r.rowColumns = ofLaunch[true], ofLaunch[false]
	if err := r.eachRow(r.take); err != nil {
		return nil, err
	}
	return list.Map(r.launches, (*draft).finished), nil
}

func (r *csvReader) cellError(cells []string, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s is %.40q: %w", name, r.cell(cells, name), err)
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
	short := len(cells) < r.needed
	_, hasStatus := r.places["status"]
	isNote := filled == 1 || !short && hasStatus && r.cell(cells, "status") == "" // such as a total, or the next table's title
	switch {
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

func (r *csvReader) read(columns []schema.Column, cells []string, launch *draft, line int) error {
	cell := &csvCell{decimal: r.decimal, warn: func(message string) { launch.warn(line, message) }}
	for _, column := range columns {
		cell.text = r.cell(cells, column.Name)
		if err := column.Read(cell); err != nil {
			return r.cellError(cells, column.Name, err)
		}
	}
	return nil
}

// launchOf gives the launch that a row belongs to, and starts it if this is its first row.
func (r *csvReader) launchOf(cells []string, line int) (*draft, error) {
	var identity strings.Builder
	for _, column := range r.launchColumns {
		identity.WriteString(text.Words(r.cell(cells, column.Name)) + "\x00") // however an editor has spaced it
	}
	labels := map[string]string{}
	for _, name := range r.labels {
		if key := strings.TrimPrefix(name, schema.LabelPrefix); r.cell(cells, name) != "" {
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
