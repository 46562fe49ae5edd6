// Package cells reads a table of numbers as people, scripts and spreadsheets save it.
package cells

import (
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/bounded"
)

const maxLineBytes = 1 << 20

var (
	plainNumber      = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	pointedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	// A spreadsheet's #N/A is no comment.
	comment = regexp.MustCompile(`#([ \t#].*|$)`)
)

// IsNumber reports whether a cell is a decimal number, with no separator of thousands.
func IsNumber(cell string) bool {
	_, err := strconv.Atoi(cell) // which is much faster
	return err == nil || plainNumber.MatchString(cell)
}

// IsAmbiguous reports whether a number, such as 1.024, could be a fraction or a whole number with a point for its thousands.
func IsAmbiguous(cell string) bool { return pointedThousands.MatchString(cell) }

// ReadFile gives the cells of each line that has any, with the line's number.
func ReadFile(name string, limit int) (iter.Seq2[int, []string], error) {
	text, err := bounded.ReadText(name, limit)
	if err != nil {
		return nil, err
	}
	// One separator holds for the whole file, so that a comma within a number is never taken for one.
	separator := ""
	for number, line := range lines(text) {
		switch {
		case len(line) > maxLineBytes:
			return nil, fmt.Errorf("line %d is longer than the limit of %d MiB", number, maxLineBytes>>20)
		case strings.Contains(line, ";"):
			separator = ";"
		case separator == "" && strings.Contains(line, ","):
			separator = ","
		}
	}
	return func(yield func(int, []string) bool) {
		for number, line := range lines(text) {
			if row := split(line, separator); len(row) > 0 && !yield(number, row) {
				return
			}
		}
	}, nil
}

// lines leaves out comments, and a spreadsheet's line that names the separator.
func lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for long := range strings.Lines(text) {
			for line := range strings.SplitSeq(strings.TrimRight(long, "\r\n"), "\r") {
				number++
				if len(line) <= maxLineBytes && strings.Contains(line, "#") {
					line = comment.ReplaceAllString(line, "")
				}
				if (number > 1 || !strings.HasPrefix(line, "sep=")) && !yield(number, line) {
					return
				}
			}
		}
	}
}

// split takes off blanks and quotes.
func split(line, separator string) (cells []string) {
	line = strings.ReplaceAll(line, "\u2212", "-")
	if separator == "" {
		cells = strings.Fields(line)
	} else {
		cells = strings.Split(line, separator)
	}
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
