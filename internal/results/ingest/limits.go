package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// The limits on one input, which docs/formats.md states.
const (
	maxBytes       = 256 << 20 // before and after gunzip
	maxRecordBytes = 1 << 30   // of a plain file of records, such as a burn-in of 1,024 ranks
	maxLineBytes   = 1 << 20
	maxFigureLines = 1_000_000
	maxRows        = 2_000_000
	maxRecords     = 100_000
	maxRanks       = 1 << 20 // over all records
)

// limitError refuses the whole input, whichever part of it passed the limit.
type limitError struct{ error }

var (
	errLongLine       = limitError{fmt.Errorf("a line is longer than the limit of %d MiB", maxLineBytes>>20)}
	errTooManyLines   = limitError{fmt.Errorf("more than the limit of %d lines of figures: split the file", maxFigureLines)}
	errTooManyRows    = limitError{fmt.Errorf("more than the limit of %d rows: split the file", maxRows)}
	errTooManyRecords = limitError{fmt.Errorf("more than the limit of %d launches or tables: split the file", maxRecords)}
	errTooManyRanks   = limitError{fmt.Errorf("more than the limit of %d ranks", maxRanks)}
	errEmptyEntries   = limitError{errors.New("its JSON lists have too many nearly empty entries")}
)

func (in *input) checkLimits() error {
	switch {
	case in.rows > maxRows:
		return errTooManyRows
	case in.ranks > maxRanks:
		return errTooManyRanks
	case in.records > maxRecords:
		return errTooManyRecords
	}
	return nil
}

// checkLines refuses a log before its rows have taken time and memory.
func (in *input) checkLines(text string) error {
	number, ofFigures, mayBeTooMany := 0, 0, strings.Count(text, "\n") > maxFigureLines
	for line := range strings.Lines(text) {
		number++
		if len(line) > maxLineBytes && !strings.Contains(line[:4096], `":`) { // a record may be on one line
			return in.errorAt(number, errLongLine)
		}
		if mayBeTooMany && hasFigures(line) {
			ofFigures++
		}
		if ofFigures > maxFigureLines {
			return in.errorAt(number, errTooManyLines)
		}
	}
	return nil
}

// hasFigures is true of a line with several numbers, and no more words than numbers.
func hasFigures(line string) bool {
	numbers, words, between := 0, 0, true
	for _, c := range []byte(line) {
		switch {
		case c <= ' ' || c == ',' || c == ';':
			between = true
		case between && isDigit(c):
			numbers, between = numbers+1, false
		case between:
			words, between = words+1, false
		}
	}
	return numbers > 1 && numbers >= words
}

// checkLists guards the decoder, for which two bytes of a list can become a whole row. Real entries are longer on
// average than the bytes that each kind is charged here, so what passes decodes to a small multiple of its size.
// It holds none of the text.
func checkLists(text io.Reader, size int) (rows int, err error) {
	s := jsonScanner{budget: size + 1<<20}
	_, err = io.CopyBuffer(&s, struct{ io.Reader }{text}, make([]byte, min(size+1, 64<<10))) // WriteTo would copy a string whole
	return s.rows, err
}

// openedBrackets counts those that a line of JSON opens, less those that it closes.
func openedBrackets(line string) int {
	s := jsonScanner{budget: math.MaxInt}
	_, _ = s.Write([]byte(line)) // a line that is past a limit is refused when its block is read
	return len(s.charges) - s.unmatched
}

// jsonScanner follows the brackets of JSON that may be damaged, and may come in pieces.
type jsonScanner struct {
	charges               []int // of an entry of each open list, or 0 for an object
	objects, rows, budget int
	unmatched             int // closing brackets
	inString, escaped     bool
	key                   []byte // the start of the latest string
}

func (s *jsonScanner) Write(data []byte) (int, error) {
	const (
		rowBytes, outerBytes, innerBytes = 64, 16, 4
		maxDepth                         = 10_000 // beyond which the decoder gives up
	)
	for i := 0; i < len(data) && len(s.charges) <= maxDepth; i++ {
		if s.inString {
			i += s.readString(data[i:])
			continue
		}
		switch data[i] {
		case '"':
			s.inString, s.key = true, s.key[:0]
		case '{':
			s.charges, s.objects = append(s.charges, 0), s.objects+1
		case '}', ']':
			if last := len(s.charges) - 1; last >= 0 {
				if s.charges[last] == 0 {
					s.objects--
				}
				s.charges = s.charges[:last]
			} else {
				s.unmatched++
			}
		case '[':
			charge := innerBytes
			if s.objects == 0 || bytes.EqualFold(s.key, []byte("results")) {
				charge = rowBytes
			} else if s.objects == 1 {
				charge = outerBytes
			}
			s.charges = append(s.charges, charge)
			fallthrough
		case ',':
			if last := len(s.charges) - 1; last >= 0 {
				s.budget -= s.charges[last]
				if s.charges[last] == rowBytes {
					s.rows++
				}
			}
			if s.budget < 0 {
				return 0, errEmptyEntries
			} else if s.rows > maxRows {
				return 0, errTooManyRows
			}
		}
	}
	return len(data), nil
}

// readString gives the offset of the closing quote, or the length of data.
func (s *jsonScanner) readString(data []byte) (end int) {
	for escaped := s.escaped; end < len(data) && (escaped || data[end] != '"'); end++ {
		escaped = !escaped && data[end] == '\\'
		s.escaped = escaped
	}
	s.inString, s.key = end == len(data), append(s.key, data[:min(end, 16-len(s.key))]...)
	return end
}
