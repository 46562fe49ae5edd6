package ingest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

var (
	errNoNumber  = errors.New("not a number")
	errNoInteger = errors.New("not a whole number")
	errNoBoolean = errors.New("neither true nor false")
	errNoPair    = errors.New(`not two ranks, such as "0 to 1"`)
	errAmbiguous = errors.New("its mark may be a decimal point or separate thousands: save the file without separators of thousands")
)

// csvCell reads a value in whichever way a spreadsheet has spelled it.
type csvCell struct {
	text    string
	decimal byte
	launch  *draft
	line    int
}

// unquoted takes off the quote that keeps text from being run as a formula.
func (c csvCell) unquoted() string { return strings.TrimPrefix(c.text, "'") }

// markOf gives the decimal mark that a number must have, or 0 if it has none or may have either.
func markOf(number string) byte {
	last := strings.LastIndexAny(number, ".,")
	if last < 0 {
		return 0
	}
	mark, first := number[last], strings.IndexAny(number, ".,")
	switch {
	case first != last && number[first] == mark:
		return '.' + ',' - mark
	case first == last && len(number)-last == 4 && last >= 1 && last <= 3 && number[0] != '0' && !strings.ContainsAny(number, "eE"):
		return 0
	}
	return mark
}

// decimalMark finds the first figure that shows which mark the file has.
func decimalMark(text string, separator rune) byte {
	lines := newCellReader(text, separator)
	header, _ := lines.Read()
	var figures []int
	for i, cell := range header {
		if figureIn(&results.Row{}, columnName(cell)) != nil {
			figures = append(figures, i)
		}
	}
	for cells, err := lines.Read(); err == nil; cells, err = lines.Read() {
		for _, i := range figures {
			if i < len(cells) && startsWithDigit(cells[i]) {
				if mark := markOf(strings.TrimSpace(cells[i])); mark != 0 {
					return mark
				}
			}
		}
	}
	if separator == ',' {
		return '.'
	}
	return 0
}

var groupSpaces = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "\u2019", "", "\u2212", "-")

// plain spells a number as Go does.
func (c csvCell) plain() (string, error) {
	text := c.text
	if c.decimal == '.' && strings.Trim(text, "0123456789.") == "" && strings.Count(text, ".") <= 1 {
		return text, nil
	}
	text = strings.TrimPrefix(groupSpaces.Replace(text), "+")
	if !strings.ContainsAny(text, ".,") {
		return text, nil
	}
	mark := markOf(text)
	if mark == 0 {
		mark = c.decimal
	}
	if mark == 0 {
		return "", errAmbiguous
	}
	whole, fraction, hasFraction := strings.Cut(text, string(mark))
	groups := strings.Split(whole, string('.'+','-mark))
	if len(groups) > 1 && len(groups[len(groups)-1]) != 3 {
		return "", errNoNumber
	}
	if text = strings.Join(groups, ""); hasFraction {
		text += "." + fraction
	}
	return text, nil
}

// number gives NaN for a cell that says that it is unknown.
func (c csvCell) number() (float64, error) {
	text, err := c.plain()
	if err != nil {
		return 0, err
	}
	switch strings.ToLower(text) {
	case "na", "n/a", "#n/a", "nan", "null", "none", "-":
		return math.NaN(), nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(math.Abs(value) <= maxFigure) {
		return 0, errNoNumber
	}
	return value, nil
}

func (c csvCell) knownNumber() (float64, error) {
	value, err := c.number()
	if math.IsNaN(value) {
		return 0, errNoNumber
	}
	return value, err
}

func (c csvCell) numbers() (values []float64, err error) {
	words := strings.Fields(c.text)
	if len(words) > 1 && !strings.Contains(c.text, ",") {
		c.decimal = '.' // a list is text to a spreadsheet, which leaves it alone
	}
	values = make([]float64, len(words))
	for i := 0; i < len(words) && err == nil; i++ {
		c.text = words[i]
		values[i], err = c.knownNumber()
	}
	return values, err
}

func (c csvCell) integer() (int64, error) {
	if count, ok := parseCount(c.text); ok {
		return count, nil
	}
	value, err := c.number()
	if err == nil && (value != math.Trunc(value) || value < 0 || value > 1e18) {
		err = errNoInteger
	}
	return int64(value), err
}

func (c csvCell) smallInteger() (int, error) {
	value, err := c.integer()
	if err != nil || value > math.MaxInt32 {
		return 0, errNoInteger
	}
	return int(value), nil
}

// size is an integer that names a row, so that digits lost to an exponent matter.
func (c csvCell) size() (int64, error) {
	value, err := c.integer()
	if err != nil || !strings.ContainsAny(c.text, "eE") {
		return value, err
	}
	text, _ := c.plain()
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	power, _ := strconv.Atoi(exponent)
	if lost := power - decimalsOf(mantissa); lost > 0 && lost < 18 && value > 0 {
		value = roundest(float64(value)-math.Pow10(lost)/2, float64(value)+math.Pow10(lost)/2)
		c.launch.warn(c.line, fmt.Sprintf("%s may have lost digits: it is read as %d", c.text, value))
	}
	return value, nil
}

func (c csvCell) pair() (*[2]int, error) {
	first, second, _ := strings.Cut(c.text, " to ")
	lower, lowerErr := strconv.ParseUint(first, 10, 31)
	higher, higherErr := strconv.ParseUint(second, 10, 31)
	if lowerErr != nil || higherErr != nil {
		return nil, errNoPair
	}
	return &[2]int{int(lower), int(higher)}, nil
}

func (c csvCell) boolean() (bool, error) {
	switch strings.ToLower(c.text) {
	case "true", "1", "yes", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro":
		return true, nil
	case "false", "0", "no", "falsch", "faux", "falso", "onwaar":
		return false, nil
	}
	return false, errNoBoolean
}

// time warns of a date that it cannot be sure of and leaves it unknown, since the figures are still good.
func (c csvCell) time() time.Time {
	readings := readingsOfDate(c.unquoted())
	if len(readings) == 1 {
		return readings[0]
	}
	problem := "is not a date"
	if len(readings) > 1 {
		problem = "may have the day or the month first"
	}
	c.launch.warn(c.line, fmt.Sprintf("%.40q %s, so the time is left unknown: write it as 2026-01-31 12:00:00", c.text, problem))
	return time.Time{}
}

func readingsOfDate(phrase string) (readings []time.Time) {
	if when := parseStamp(phrase); !when.IsZero() || strings.HasPrefix(phrase, "0001-01-01") {
		return []time.Time{when}
	}
	// A cell that has lost its format holds the days since the spreadsheets' epoch.
	if days, err := strconv.ParseFloat(strings.Replace(phrase, ",", ".", 1), 64); err == nil && days > 30_000 && days < 100_000 {
		return []time.Time{time.Date(1899, 12, 30, 0, 0, int(math.Round(days*86400)), 0, time.UTC)}
	}
	phrase = strings.TrimSuffix(text.Words(phrase), " UTC")
	for _, date := range []string{"2006-1-2", "2006/1/2", "1/2/2006", "2/1/2006", "1/2/06", "2/1/06", "2.1.2006", "2.1.06", "2-1-2006", "1-2-2006",
		"2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"} {
		for _, clock := range []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", "T15:04", " 15:04:05Z07:00", " 15:04:05 -0700", ""} {
			if when, err := time.Parse(date+clock, phrase); err == nil && when.Year() > 1 && when.Year() < 9999 && (readings == nil || !when.Equal(readings[0])) {
				readings = append(readings, when.UTC())
			}
		}
	}
	return readings
}
