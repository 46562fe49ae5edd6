package ingest

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"github.com/ginbench/ginbench/results"
)

// block is a JSON value or a CSV table within a job's output, gathered line by line and read at the end.
type block struct {
	data  []byte // without prefixes
	lines []int  // the number that each of its lines has in the file
	known bool   // it holds results: it is CSV, or has shown a key of a record or of nccl-tests

	depth int // of JSON's open brackets

	separator  string // "" for JSON
	separators int    // in the header
	prefixes   int    // before the header
	lastRow    string
	inQuotes   bool // the last line ended inside a cell
}

func (b *block) add(text string, number int) {
	if b.lines != nil {
		b.data = append(b.data, '\n')
	}
	b.data, b.lines = append(b.data, text...), append(b.lines, number)
}

// lineAt gives the line of the file that an offset in data is on.
func (b *block) lineAt(offset int) int {
	return b.lines[bytes.Count(b.data[:max(0, min(offset, len(b.data)))], []byte("\n"))]
}

// read gives neither records nor an error for JSON of another kind, such as a verdict of compare.
func (b *block) read(in *input) ([]results.Record, error) {
	has := func(key string) bool { return bytes.Contains(b.data, []byte(key)) }
	if b.separator != "" {
		return readCSV(in, b)
	}
	switch rows, err := checkLists(bytes.NewReader(b.data), len(b.data)); {
	case err != nil:
		return nil, in.errorAt(b.lines[0], err)
	case has(recordKey) && (has(`"results"`) || !json.Valid(b.data)):
		return readRecords(in, b, rows)
	case has(ncclKey) || has(placementKey):
		return readNCCLJSON(in, b)
	}
	return nil, nil
}

// isCutRecord is true of JSON that ends before it has finished the first key of a record.
func (b *block) isCutRecord() bool {
	start := strings.TrimPrefix(strings.Join(strings.Fields(string(b.data[:min(len(b.data), 256)])), ""), "[")
	opening := "{" + recordKey
	return !b.known && start != "" && strings.HasPrefix(opening, start)
}

// blocks picks JSON and CSV out of a job's output. Hosts may print at once, so each label has its own latest block.
// A line without a label goes on with the latest of all, whose label was then stray output.
type blocks struct {
	all       []*block
	json, csv map[string]*block // by label
}

func (s *blocks) start(latest map[string]*block, label string, b *block) *block {
	s.all = append(s.all, b)
	latest[label], latest[""] = b, b
	return b
}

// take gives the block that a line starts or goes on with, or nil. below is the rest of the file.
func (s *blocks) take(raw string, l *line, below string) *block {
	if b := s.csv[""]; b != nil && b.inQuotes {
		return s.takeCSVRow(raw, l.number, below)
	}
	if b := s.startCSV(raw, l); b != nil {
		return b
	}
	if b := s.takeJSON(l); b != nil {
		return b
	}
	return s.takeCSVRow(raw, l.number, below)
}

// objectStart tells an object, or an array of them, from a line that starts with a prefix like [1,0].
var objectStart = regexp.MustCompile(`^\[?\s*\{|^\[$`)

func (s *blocks) takeJSON(l *line) *block {
	if l.text == "" {
		return nil
	}
	b, text := s.json[l.label], l.text
	open := b != nil && b.depth > 0
	valueIsDue := open && strings.IndexByte("[,:", b.data[len(b.data)-1]) >= 0
	starts := (text[0] == '{' || text[0] == '[') && objectStart.MatchString(text)
	hasKey := (starts || text[0] == '"') && containsAny(text, recordKey, ncclKey) || strings.Contains(text, recordKey+":")
	switch {
	case open && hasKey && b.known && b.data[0] != '[': // b was cut short, and this is the next value
		cut := b
		b = s.start(s.json, l.label, &block{})
		if last := len(cut.lines) - 1; !starts && bytes.HasSuffix(cut.data, []byte("\n{")) {
			b.data, b.lines, b.depth = []byte("{"), []int{cut.lines[last]}, 1
			cut.data, cut.lines = cut.data[:len(cut.data)-len("\n{")], cut.lines[:last]
		}
	case starts && valueIsDue && (b.data[0] == '[' || !hasKey):
	case starts && !hasKey && !strings.Contains(text, placementKey) && openedBrackets(text) == 0: // another program's log
		return nil
	case starts, hasKey && !open: // a record that has lost its start is damaged, and must not pass for other text
		b = s.start(s.json, l.label, &block{})
	case !open || !mayBeJSON(text, valueIsDue):
		return nil
	}
	b.add(text, l.number)
	b.depth, b.known = b.depth+openedBrackets(text), b.known || hasKey || strings.Contains(text, placementKey)
	return b
}

// mayBeJSON keeps a damaged member, since leaving it out would make a record that looks whole.
func mayBeJSON(text string, valueIsDue bool) bool {
	return strings.IndexByte(`"}],`, text[0]) >= 0 || strings.Contains(text, `": `) ||
		valueIsDue && json.Valid([]byte("["+strings.Trim(text, "[]}, ")+"]"))
}

// csvText takes off only as many prefixes as the header had, since a first cell can look like one.
func csvText(raw string, prefixes int) (text, label string) {
	if prefixes == 0 && !strings.HasPrefix(raw, dockerLine) {
		return strings.TrimRight(raw, "\r"), ""
	}
	l := splitLine(raw, prefixes)
	return strings.TrimLeft(l.text, " "), l.label
}

func (s *blocks) startCSV(raw string, l *line) *block {
	if !containsAny(raw, "ean", "MEAN", "ollective", "COLLECTIVE") || len(raw) > maxLineBytes {
		return nil
	}
	for _, prefixes := range []int{l.prefixes, 0} {
		text, label := csvText(raw, prefixes)
		if separator := csvSeparator(text); separator != "" {
			b := s.start(s.csv, label, &block{known: true, separator: separator, separators: strings.Count(text, separator), prefixes: prefixes})
			b.add(strings.TrimPrefix(text, byteOrderMark), l.number)
			return b
		}
	}
	return nil
}

func (s *blocks) takeCSVRow(raw string, number int, below string) *block {
	if s.csv[""] == nil {
		return nil
	}
	text, label := csvText(raw, s.csv[""].prefixes)
	b := s.csv[label]
	if b == nil {
		return nil
	}
	follows := number == b.lines[len(b.lines)-1]+1
	if b.inQuotes || b.isRow(text) || follows && (b.isCutRow(text) || b.opensCell(text)) {
		b.add(text, number)
		b.lastRow, b.inQuotes = text, b.inQuotes != (strings.Count(text, `"`)%2 == 1)
		b.inQuotes = b.inQuotes && b.cellClosesIn(below)
		return b
	}
	return nil
}

// isRow is generous, so that a damaged row is refused rather than passed over. A list of numbers names no test.
func (b *block) isRow(text string) bool {
	if strings.Count(text, b.separator) < min((b.separators+1)/2, 16) || strings.HasPrefix(text, "# ") {
		return false
	}
	return strings.ContainsFunc(text, unicode.IsLetter) || b.isCutRow(text)
}

// opensCell is true of a line that ends within one of a row's first cells.
func (b *block) opensCell(text string) bool {
	return strings.Count(text, `"`)%2 == 1 && (strings.HasPrefix(text, `"`) || strings.Contains(text, b.separator+`"`))
}

// cellClosesIn keeps a row that was cut inside its quotes from taking in the rest of the file.
func (b *block) cellClosesIn(below string) bool {
	_, after, found := strings.Cut(strings.ReplaceAll(below[:min(len(below), 4096)], `""`, ""), `"`)
	return found && (after == "" || strings.ContainsAny(after[:1], b.separator+"\r\n"))
}

// isCutRow is true of a line that starts like the row before it, in its first cell or in its second.
func (b *block) isCutRow(text string) bool {
	_, rest, _ := strings.Cut(text, b.separator)
	_, restBefore, _ := strings.Cut(b.lastRow, b.separator)
	return text != "" && strings.HasPrefix(b.lastRow, text[:min(len(text), 4)]) || len(rest) >= 4 && strings.HasPrefix(restBefore, rest[:4])
}
