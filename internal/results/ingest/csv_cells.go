package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ginbench/ginbench/internal/results/text"
)

var (
	errNotUTF8    = errors.New("not UTF-8: save the file as CSV UTF-8")
	errNoNumber   = errors.New("not a number")
	errNoInteger  = errors.New("not a whole number")
	errNoBoolean  = errors.New("write true or false")
	errAmbiguous  = errors.New("the point or comma could mark decimals or thousands: save the file without thousands separators")
	errLostDigits = errors.New("the exponent hides some of its digits: save the column as whole numbers")
)

// csvCell is a schema.Cell as ginbench wrote it, or as a spreadsheet has saved it.
type csvCell struct {
	text    string
	decimal string // the file's mark, or "" if no figure shows it
	warn    func(message string)
}

func (c csvCell) Empty() bool { return c.text == "" }

// Text undoes schema.Quote.
func (c csvCell) Text() (string, error) {
	if !utf8.ValidString(c.text) {
		return "", errNotUTF8
	}
	return strings.TrimPrefix(c.text, "'"), nil
}

var (
	// Both readings of 1,234 are numbers, but 0,234 and 1,23 can only be fractions.
	maybeThousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([.,]\d{3})$`)
	fraction       = regexp.MustCompile(`^[+-]?(?:\d+|\d+(?:,\d{3})+)(\.)\d+([eE].*)?$|^[+-]?(?:\d+|\d+(?:\.\d{3})+)(,)\d+([eE].*)?$`)
	pointedNumber  = regexp.MustCompile(`^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?$`)

	swapMarks     = strings.NewReplacer(".", ",", ",", ".")
	withoutSpaces = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "\u2019", "") // which group thousands in some locales
)

// decimalMarkOf gives the mark that a number must have, or "" if it has none or may have either.
func decimalMarkOf(number string) string {
	number = withoutSpaces.Replace(number)
	if marks := fraction.FindStringSubmatch(number); marks != nil && !maybeThousands.MatchString(number) {
		return marks[1] + marks[3]
	}
	return ""
}

// plain spells the cell's number as Go does.
func (c csvCell) plain() (string, error) {
	number := withoutSpaces.Replace(c.text)
	if c.decimal == "," {
		number = swapMarks.Replace(number)
	}
	switch {
	case c.decimal == "" && strings.ContainsAny(number, ".,"):
		return "", errAmbiguous
	case !pointedNumber.MatchString(number):
		return "", errNoNumber
	}
	return strings.ReplaceAll(number, ",", ""), nil
}

func (c csvCell) Number() (float64, error) {
	switch strings.ToLower(c.text) {
	case "", "na", "n/a", "#n/a", "nan", "null", "none", "-":
		return math.NaN(), nil
	}
	number, err := c.plain()
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.Abs(value) > maxFigure {
		return 0, errNoNumber
	}
	return value, nil
}

func (c csvCell) Numbers() (values []float64, err error) {
	words := strings.Fields(c.text)
	if len(words) > 1 && !strings.Contains(c.text, ",") {
		c.decimal = "." // a list is text to a spreadsheet, which leaves it alone
	}
	for _, c.text = range words {
		value, err := c.Number()
		if err != nil || math.IsNaN(value) {
			return nil, cmp.Or(err, errNoNumber)
		}
		values = append(values, value)
	}
	return values, nil
}

func (c csvCell) Integer() (int64, error) {
	if count, ok := parseCount(c.text); ok {
		return count, nil
	}
	value, err := c.Number()
	if err != nil || value != math.Trunc(value) || value < 0 || value > 1e18 {
		return 0, cmp.Or(err, errNoInteger)
	}
	number, _ := c.plain()
	if mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e"); smallCount(strings.TrimPrefix(exponent, "+")) > decimalsOf(mantissa) {
		return 0, errLostDigits
	}
	return int64(value), nil
}

func (c csvCell) Bool() (bool, error) {
	switch strings.ToLower(c.text) {
	case "true", "1", "yes":
		return true, nil
	case "false", "0", "no":
		return false, nil
	}
	return false, errNoBoolean
}

// Time warns of a date that it cannot be sure of and leaves it unknown, since the figures are still good.
func (c csvCell) Time() (time.Time, error) {
	readings := readingsOfDate(strings.TrimPrefix(c.text, "'"))
	if len(readings) == 1 {
		return readings[0], nil
	}
	problem := "is not a date"
	if len(readings) > 1 {
		problem = "may have the day or the month first"
	}
	c.warn(fmt.Sprintf("%.40q %s, so the time is left unknown: write it as 2026-01-31 12:00:00", c.text, problem))
	return time.Time{}, nil
}

var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "1/2/2006", "2/1/2006", "1/2/06", "2/1/06", "2.1.2006", "2.1.06", "2-1-2006", "1-2-2006",
		"2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", "T15:04", " 15:04:05Z07:00", " 15:04:05 -0700", ""}
)

// readingsOfDate gives each time that a phrase may mean.
func readingsOfDate(phrase string) (readings []time.Time) {
	if when := parseStamp(phrase); !when.IsZero() || strings.HasPrefix(phrase, "0001-01-01") {
		return []time.Time{when}
	}
	phrase = strings.TrimSuffix(text.Words(phrase), " UTC")
	for _, date := range dateLayouts {
		for _, clock := range clockLayouts {
			when, err := time.Parse(date+clock, phrase)
			if err == nil && when.Year() > 1 && when.Year() < 9999 && !slices.ContainsFunc(readings, when.Equal) {
				readings = append(readings, when.UTC())
			}
		}
	}
	return readings
}
