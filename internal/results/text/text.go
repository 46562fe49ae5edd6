// Package text words numbers and lays out lines for people.
package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Count writes a number of things, such as "1 row" or "2 rows".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

// Launches is Count of launches.
func Launches(n int) string { return Count(n, "launch", "launches") }

// Percent writes a relative change with its sign, to a tenth of a per cent, and a vast one as a factor.
func Percent(change float64) string {
	switch {
	case change >= 1e3:
		return fmt.Sprintf("%.6gx", math.Round(1+change))
	case change >= 10:
		return fmt.Sprintf("%+.0f%%", 100*change)
	case math.Abs(change) < 0.0005:
		return "0.0%"
	}
	return fmt.Sprintf("%+.1f%%", 100*change)
}

// FinePercent is Percent, but keeps two significant digits of a change under 1%.
func FinePercent(change float64) string {
	if size := math.Abs(100 * change); size > 0 && size < 1 {
		return fmt.Sprintf("%+.*f%%", min(1-int(math.Floor(math.Log10(size))), 6), 100*change)
	}
	return Percent(change)
}

// Words joins its arguments with single spaces, and leaves out those that are empty.
func Words(all ...string) string { return strings.Join(strings.Fields(strings.Join(all, " ")), " ") }

// Width is that of a wrapped line, in characters.
const Width = 100

// Wrap breaks a paragraph at spaces, and within a word only if that is longer than a line. The first line starts
// with lead and the others with indent. Each ends with a line feed.
func Wrap(lead, indent, paragraph string) string {
	var lines strings.Builder
	rest := []rune(paragraph)
	for room := Width - len(lead); len(rest) > room; room = Width - len(lead) {
		end := room
		for end > 0 && rest[end] != ' ' {
			end--
		}
		next := end + 1
		if end == 0 {
			end, next = room, room
		}
		lines.WriteString(lead + string(rest[:end]) + "\n")
		lead, rest = indent, rest[next:]
	}
	return lines.String() + lead + string(rest) + "\n"
}

// Date writes a time in UTC, to the minute.
func Date(t time.Time) string {
	if t.IsZero() {
		return "undated"
	}
	return t.UTC().Format("2006-01-02 15:04")
}

// FirstFew keeps some phrases, and adds one that counts the rest, such as "and 3 more rows".
func FirstFew(phrases []string, n int, what string) []string {
	if len(phrases) <= n {
		return phrases
	}
	return append(phrases[:n:n], Words("and", strconv.Itoa(len(phrases)-n), "more", what))
}

// Figure writes four significant digits, or as many as four decimals hold, and never an exponent.
func Figure(value *float64, scale float64) string {
	if value == nil {
		return "-"
	}
	scaled := *value * scale
	if scaled == 0 {
		return "0"
	}
	decimals := 3 - int(math.Floor(math.Log10(math.Abs(scaled))))
	if decimals > 4 && scaled >= 1e-3 {
		decimals = 4
	} else if decimals > 4 {
		decimals -= 2
	}
	return strconv.FormatFloat(scaled, 'f', max(decimals, 0), 64)
}

// Printable keeps text from outside on its line and out of the terminal's controls.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// If gives the phrase if something holds, and otherwise nothing.
func If(holds bool, phrase string) string {
	if holds {
		return phrase
	}
	return ""
}
