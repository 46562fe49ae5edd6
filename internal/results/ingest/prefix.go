package ingest

import (
	"encoding/json"
	"regexp"
	"strings"
	"time"
)

// dockerLine starts each line of the files of Docker's json-file driver.
const dockerLine = `{"log":"`

// line is a line of a log, with what launchers and log collectors put before it taken off.
type line struct {
	number   int
	whole    string // with its prefix
	text     string
	label    string // the rank or host that printed it
	stamp    string // when
	ended    bool   // by a line feed
	prefixes int    // how many were taken off
}

const (
	maxPrefixes   = 8
	byteOrderMark = "\ufeff" // which starts a line where files have been joined
)

var (
	colorCode = regexp.MustCompile("\x1b\\[[\x00-?]*.?")
	innerTag  = regexp.MustCompile(`\[[^[]*?]<stdout>:`) // which mpirun puts inside a line that was written in pieces
)

// splitLine takes off up to so many prefixes.
func splitLine(raw string, prefixes int) line {
	var l line
	if strings.HasPrefix(raw, dockerLine) {
		var entry struct{ Log, Time string }
		if json.Unmarshal([]byte(raw), &entry) == nil {
			raw, l.stamp = entry.Log, entry.Time
		}
	}
	if strings.Contains(raw, "\x1b") {
		raw = colorCode.ReplaceAllString(raw, "")
	}
	raw = strings.ReplaceAll(raw, "\u00a0", " ") // from a web page
	raw = strings.TrimPrefix(strings.TrimRightFunc(raw, isBlank), byteOrderMark)
	l.whole, l.text = raw, raw
	for l.prefixes < prefixes && l.cutPrefix() {
		l.prefixes++
	}
	if strings.Contains(l.text, "]<stdout>:") {
		l.text = innerTag.ReplaceAllString(l.text, " ")
	}
	return l
}

// cutPrefix takes off one prefix of a well-known shape. A table learns any other from its heading.
func (l *line) cutPrefix() bool {
	l.text = trimIndent(l.text)
	word, rest := firstWord(l.text)
	switch {
	case word == "" || word[0] == '#' || word[0] == '"' || strings.HasSuffix(word, `":`) || word[0] == '{' || strings.HasPrefix(word, "[{") || strings.HasSuffix(word, "Final:"):
		return false
	case word[0] == '[':
		inside, after, closed := strings.Cut(l.text[1:], "]")
		if !closed {
			return false
		}
		if isTime(inside) {
			l.stamp = inside
		} else if !strings.HasPrefix(inside, "thread ") {
			l.label = inside
		}
		rest = strings.TrimPrefix(after, ":")
	case strings.HasPrefix(word, "<stdout>:"), strings.HasPrefix(word, "<stderr>:"):
		rest = l.text[len("<stdout>:"):]
	case isTime(word):
		if clock, after := firstWord(rest); len(word) == len(time.DateOnly) && isTime(clock) {
			word = l.text[:len(l.text)-len(after)]
		}
		tag, _, _ := strings.Cut(word, "<") // Open MPI's --timestamp-output
		rest = l.text[len(tag):]
		l.stamp = tag
	case word[len(word)-1] == ':':
		l.label = word
	case (word == "stdout" || word == "stderr") && strings.HasPrefix(rest, " F"):
		rest = rest[2:]
	case word[0] > '9' && word[0] != '|' && followsServiceName(trimIndent(rest)):
		l.label, rest = word, trimIndent(rest)[1:]
	default:
		return false
	}
	l.text = rest
	return true
}

// followsServiceName tells the bar of docker compose from the side of a box.
func followsServiceName(text string) bool {
	return strings.HasPrefix(text, "|") && (len(text) == 1 || !strings.HasSuffix(text, "|") || strings.HasPrefix(text, "| |"))
}

// isTime reports whether text starts with a date or a time of day.
func isTime(text string) bool {
	return len(text) >= 8 && isDigit(text[0]) && (text[2] == ':' && text[5] == ':' || (text[4] == '-' || text[4] == '/') && text[7] == text[4])
}

// parseStamp takes a time without a zone as UTC, and gives the zero time for what is no date and time.
func parseStamp(stamp string) time.Time {
	if !isTime(stamp) {
		return time.Time{}
	}
	stamp = strings.NewReplacer(" ", "T", "/", "-").Replace(strings.TrimSuffix(stamp, ":"))
	for _, layout := range []string{"2006-01-02T15:04:05", time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if when, err := time.Parse(layout, stamp); err == nil && when.UTC().Year() > 0 && when.UTC().Year() <= 9999 {
			return when.UTC()
		}
	}
	return time.Time{}
}

// margin is a prefix of no known shape. It is learned from the heading's line, and cut off each row.
type margin struct {
	words int
	// A last word such as "run.log:" may touch the text. It ends after this many of the delimiter.
	delimiter  byte
	delimiters int
}

func marginOf(before string) margin {
	words := strings.Fields(strings.TrimSuffix(strings.TrimRight(before, " \t"), "#"))
	m := margin{words: len(words)}
	if m.words > 0 {
		last := words[m.words-1]
		if end := last[len(last)-1:]; strings.ContainsAny(end, ":>|)]") {
			m = margin{m.words - 1, end[0], strings.Count(last, end)}
		}
	}
	return m
}

func (m margin) cut(text string) string {
	for i := 0; i < m.words && text != ""; i++ {
		_, text = firstWord(text)
	}
	text = trimIndent(text)
	for i, delimiters := 0, m.delimiters; delimiters > 0 && i < len(text) && text[i] > ' '; i++ {
		if text[i] == m.delimiter {
			delimiters--
			if delimiters == 0 {
				return trimIndent(text[i+1:])
			}
		}
	}
	return text
}
