package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ginbench/ginbench/results"
)

// The keys by which JSON is known to be a record, or the output of nccl-tests.
const (
	recordKey    = `"format_version"`
	ncclKey      = `"nccl_version"`
	placementKey = `"out_of_place"`
)

// decodeRecords reads one record, several in a row, or arrays of them. rest is any other text that follows them, or
// with an error, all from the value at fault. rows is what checkLists has counted.
func decodeRecords(data []byte, rows int) (records []results.Record, rest []byte, err error) {
	// A store's file is one record, which needs no decoder and so no copy.
	if count := bytes.Count(data, []byte(recordKey)); count > maxRecords {
		return nil, data, errTooManyRecords
	} else if count == 1 {
		one := results.Record{Results: make([]results.Row, 0, rows)}
		if json.Unmarshal(data, &one) == nil && checkRecord(&one) == nil {
			return []results.Record{one}, nil, nil
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for rest = bytes.TrimSpace(data); records == nil || continuesJSON(rest); rest = bytes.TrimSpace(data[decoder.InputOffset():]) {
		batch := make([]results.Record, 1)
		if bytes.HasPrefix(rest, []byte("[")) {
			err = decoder.Decode(&batch)
		} else {
			err = decoder.Decode(&batch[0])
		}
		for i := range batch {
			// A newer record may well have fields of other types, so its version is the better reason.
			if problem := checkRecord(&batch[i]); problem != nil && (err == nil || batch[i].FormatVersion > results.FormatVersion) {
				return nil, rest, problem
			}
		}
		if err != nil {
			return nil, rest, damagedJSON(err)
		}
		records = append(records, batch...)
	}
	return records, rest, nil
}

// continuesJSON is false of the text that a program may print right after a value. A stray comma or bracket is JSON:
// it shows that a line has been lost and the value has ended too early.
func continuesJSON(rest []byte) bool { return len(rest) > 0 && bytes.ContainsAny(rest[:1], `{}[],"`) }

func checkRecord(record *results.Record) error {
	switch version := record.FormatVersion; {
	case version > results.FormatVersion:
		return limitError{fmt.Errorf("format_version %d is newer than this ginbench, which reads version %d: upgrade it", version, results.FormatVersion)}
	case version < 1:
		return errors.New("not a record: it has no format_version of 1 or more")
	case record.Status != results.OK && record.Status != results.Failed && record.Status != results.Interrupted:
		return fmt.Errorf("status %.40q is none of ok, failed and interrupted", record.Status)
	}
	return nil
}

var errBreaksOff = errors.New("it breaks off")

func breaksOff(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) }

func damagedJSON(err error) error {
	if errors.As(err, new(limitError)) {
		return err
	} else if breaksOff(err) {
		err = errBreaksOff
	}
	return fmt.Errorf("damaged JSON: %w", err)
}

// faultIn gives the offset of what made the JSON value at the start of data unreadable, or 0 if no one place did.
func faultIn(data []byte, err error) int {
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.Is(err, errBreaksOff):
		return len(data)
	case errors.As(err, &mismatch):
		return int(mismatch.Offset) - 1
	// A decoder's own offsets leave out some of what it has passed, so the value is checked again on its own.
	case errors.As(err, &syntax) && errors.As(json.Unmarshal(data, &struct{}{}), &syntax):
		return int(syntax.Offset) - 1
	}
	return 0
}

func readRecords(in *input, b *block, rows int) ([]results.Record, error) {
	records, rest, err := decodeRecords(b.data, rows)
	if err != nil {
		return nil, in.errorAt(b.lineAt(len(b.data)-len(rest)+faultIn(rest, err)), err)
	}
	for i := range records {
		in.records, in.rows = in.records+1, in.rows+len(records[i].Results)
	}
	return records, nil
}
