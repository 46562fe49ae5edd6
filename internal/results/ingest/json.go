package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ginbench/ginbench/results"
)

const jsonSpace = " \t\r\n"

var versionKey = []byte(`"format_version"`)

// startsAsJSON tells an object, or an array of them, from a line that starts with a prefix like [1,0].
func startsAsJSON(data []byte) bool {
	data = bytes.TrimPrefix(bytes.TrimLeft(data, jsonSpace), []byte("["))
	return bytes.HasPrefix(bytes.TrimLeft(data, jsonSpace), []byte("{"))
}

func lineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:max(0, min(offset, int64(len(data))))], []byte("\n"))
}

// readRecords reads one record, several in a row, or arrays of them.
func readRecords(origin results.Source, data []byte) ([]results.Record, error) {
	// A store's file is one record, which needs no decoder and so no copy.
	records := make([]results.Record, 1)
	if json.Unmarshal(data, &records[0]) == nil && checkRecord(&records[0]) == nil {
		return records, nil
	}
	records = nil
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		rest := bytes.TrimLeft(data[decoder.InputOffset():], jsonSpace)
		if len(rest) == 0 {
			return records, nil
		}
		start := int64(len(data) - len(rest))
		batch := make([]results.Record, 1)
		var err error
		if rest[0] == '[' {
			err = decoder.Decode(&batch)
		} else {
			err = decoder.Decode(&batch[0])
		}
		for i := range batch {
			// A newer record may well have fields of other types, so its version is the better reason.
			if problem := checkRecord(&batch[i]); problem != nil && (err == nil || batch[i].FormatVersion > results.FormatVersion) {
				return nil, errorAt(origin, lineAt(data, start), problem)
			}
		}
		if err != nil {
			return nil, jsonError(origin, data, start, err)
		}
		records = append(records, batch...)
	}
}

func checkRecord(record *results.Record) error {
	if err := checkVersion(record.FormatVersion); err != nil {
		return err
	}
	if record.Status != results.OK && record.Status != results.Failed && record.Status != results.Interrupted {
		return fmt.Errorf("status %.40q is none of ok, failed and interrupted", record.Status)
	}
	return nil
}

func checkVersion(version int) error {
	if version > results.FormatVersion {
		return fmt.Errorf("format_version %d is newer than this ginbench, which reads version %d: upgrade it", version, results.FormatVersion)
	}
	if version < 1 {
		return errors.New("not a record: it has no format_version of 1 or more")
	}
	return nil
}

// jsonError names the line of a fault in the value that begins at start.
func jsonError(origin results.Source, data []byte, start int64, err error) error {
	offset := start
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		offset, err = int64(len(bytes.TrimRight(data, jsonSpace))), errors.New("it breaks off")
	case errors.As(err, &syntax):
		// A decoder's offsets leave out some of what it has passed, so the value is scanned on its own.
		if errors.As(json.Unmarshal(data[start:], &struct{}{}), &syntax) {
			offset += syntax.Offset - 1
		}
	case errors.As(err, &mismatch):
		offset, err = start+mismatch.Offset-1, fmt.Errorf("%s cannot be a JSON %.40s", mismatch.Field, mismatch.Value)
	}
	return errorAt(origin, lineAt(data, offset), fmt.Errorf("damaged JSON: %w", err))
}

// checkJSONLimits counts before anything is decoded, since two bytes of a list can become a whole row.
// A small input cannot pass a limit but that on nesting, which the decoder enforces.
func checkJSONLimits(origin results.Source, data []byte) error {
	if len(data) < 2*maxRecords {
		return nil
	}
	var records, rows, entries int
	var counters []*int // for each open list, what its entries count as; nil for an object
	var lastString []byte
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			start := i + 1
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			lastString = data[start:min(i, len(data))]
			continue
		case '{':
			if len(counters) == 0 {
				records++
			}
			counters = append(counters, nil)
		case '[':
			counter := &entries
			if len(counters) == 0 {
				counter = &records
			} else if string(lastString) == "results" {
				counter = &rows
			}
			*counter++
			counters = append(counters, counter)
		case '}', ']':
			counters = counters[:max(len(counters)-1, 0)]
		case ',':
			if n := len(counters); n > 0 && counters[n-1] != nil {
				*counters[n-1]++
			}
		default:
			continue
		}
		var err error
		switch {
		case len(counters) > maxNesting:
			err = errTooDeep
		case records > maxRecords:
			err = errTooManyRecords
		case rows > maxRows:
			err = errTooManyRows
		case entries > maxEntries:
			err = errTooManyEntries
		default:
			continue
		}
		return errorAt(origin, lineAt(data, int64(i)), err)
	}
	return nil
}
