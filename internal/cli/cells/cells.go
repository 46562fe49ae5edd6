// Package cells reads a table of numbers as people, scripts and spreadsheets save it.
package cells

import (
	"iter"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	plainNumber      = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	pointedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	lineEnd          = regexp.MustCompile(`\r\n?|\n`)
	// A spreadsheet's #N/A is no comment, but its line that names the separator is.
	comment = regexp.MustCompile(`(?m)#([ \t#][^\r\n]*|\r?$)|\Asep=.`)
)

// IsNumber reports whether a cell is a decimal number, with no separator of thousands.
func IsNumber(cell string) bool { return plainNumber.MatchString(cell) }

// IsAmbiguous reports whether a number, such as 1.024, could be a fraction or a whole number with a point for its thousands.
func IsAmbiguous(cell string) bool { return pointedThousands.MatchString(cell) }

// Rows gives the cells of each line that has any, with the line's number.
func Rows(data []byte) (iter.Seq2[int, []string], error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text := comment.ReplaceAllString(strings.ReplaceAll(string(data), "\u2212", "-"), "")
	split := cellSplitter(text)
	return func(yield func(int, []string) bool) {
		for i, line := range lineEnd.Split(text, -1) {
			if row := trimCells(split(line)); len(row) > 0 && !yield(i+1, row) {
				return
			}
		}
	}, err
}

// cellSplitter takes one separator for the whole file, so that a comma within a number is never taken for one.
func cellSplitter(text string) func(line string) []string {
	for _, separator := range []string{";", ","} {
		if strings.Contains(text, separator) {
			return func(line string) []string { return strings.Split(line, separator) }
		}
	}
	return strings.Fields
}

// trimCells takes off blanks and quotes.
func trimCells(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
		if unquoted, err := strconv.Unquote(cells[i]); err == nil {
			cells[i] = strings.TrimSpace(unquoted)
		}
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" { // as a spreadsheet leaves them
		cells = cells[:len(cells)-1]
	}
	return cells
}
