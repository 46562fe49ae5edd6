package ingest

import (
	"errors"
	"fmt"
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
	errEmptyEntries   = limitError{errors.New("its JSON lists are past the limit on nearly empty entries")}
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
func checkLists[T string | []byte](data T) (rows int, err error) {
	const (
		rowBytes, outerBytes, innerBytes = 64, 16, 4
		allowance                        = 1 << 20
		maxDepth                         = 10_000 // beyond which the decoder gives up
	)
	var charges []int // of an entry of each open list, or 0 for an object
	objects, charged, keyStart, keyEnd := 0, 0, 0, 0
	for i := 0; i < len(data) && len(charges) <= maxDepth; i++ {
		switch data[i] {
		case '"':
			keyStart, keyEnd = i+1, endOfString(data, i)
			i = keyEnd
		case '{':
			charges, objects = append(charges, 0), objects+1
		case '}', ']':
			if last := len(charges) - 1; last >= 0 {
				if charges[last] == 0 {
					objects--
				}
				charges = charges[:last]
			}
		case '[':
			charge := innerBytes
			if objects == 0 || keyEnd-keyStart == len("results") && strings.EqualFold(string(data[keyStart:keyEnd]), "results") {
				charge = rowBytes
			} else if objects == 1 {
				charge = outerBytes
			}
			charges = append(charges, charge)
			fallthrough
		case ',':
			if last := len(charges) - 1; last >= 0 {
				charged += charges[last]
				if charges[last] == rowBytes {
					rows++
				}
			}
			if charged > len(data)+allowance {
				return 0, errEmptyEntries
			} else if rows > maxRows {
				return 0, errTooManyRows
			}
		}
	}
	return rows, nil
}

// endOfString gives the offset of the quote that closes the one at start, or the length of data.
func endOfString[T string | []byte](data T, start int) int {
	for i := start + 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(data)
}
