package ingest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ginbench/ginbench/results"
)

// ErrUnrecognized says that the input holds nothing of any format that is known.
var ErrUnrecognized = errors.New("no results in any known format")

// The limits on one input, which docs/formats.md states.
const (
	maxBytes     = 256 << 20 // before and after gunzip
	maxLineBytes = 1 << 20
	maxRows      = 2_000_000
	maxRecords   = 100_000
	maxRanks     = 1 << 20   // over all records
	maxEntries   = 4_000_000 // in all of JSON's lists
)

// limitError refuses the whole input, whichever part of it passed the limit.
type limitError struct{ error }

var (
	errTooLarge       = limitError{fmt.Errorf("larger than the limit of %d MiB: split it", maxBytes>>20)}
	errLongLine       = limitError{fmt.Errorf("a line is longer than the limit of %d MiB", maxLineBytes>>20)}
	errTooManyRows    = limitError{fmt.Errorf("more than the limit of %d rows: split the file", maxRows)}
	errTooManyRecords = limitError{fmt.Errorf("more than the limit of %d launches or tables: split the file", maxRecords)}
	errTooManyEntries = limitError{fmt.Errorf("JSON lists with more than the limit of %d entries: split the file", maxEntries)}
	errTooManyRanks   = limitError{fmt.Errorf("more than the limit of %d ranks", maxRanks)}
)

// input is what the records of one file share.
type input struct {
	origin               results.Source
	records, rows, ranks int // so far
}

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

func (in *input) errorAt(line int, err error) error {
	return fmt.Errorf("%s:%d: %w", in.origin.File, line, err)
}

// ReadFile is Read of a file. It also gives each Source the file's time.
func ReadFile(path string) ([]results.Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	origin := results.Source{File: path}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		origin.Modified = info.ModTime().UTC()
	}
	return read(origin, file)
}

// Read returns a record for each launch or table. name is for messages and for each Source.
// Every error names the input.
func Read(name string, reader io.Reader) ([]results.Record, error) {
	return read(results.Source{File: name}, reader)
}

func read(origin results.Source, reader io.Reader) ([]results.Record, error) {
	data, err := load(reader)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin.File, err)
	}
	// A file of nothing but records, as in a store, need not be taken apart line by line.
	records, rest, err := decodeRecords(data)
	if err != nil || len(rest) > 0 {
		records, err = readLog(&input{origin: origin}, string(data))
	}
	for i := range records {
		if records[i].Labels == nil {
			records[i].Labels = map[string]string{}
		}
		if records[i].Ranks == nil {
			records[i].Ranks = []results.Rank{}
		}
		if records[i].Results == nil {
			records[i].Results = []results.Row{}
		}
	}
	return records, err
}

// load gives the input unpacked. It is UTF-8, unless a byte order mark says that it is UTF-16.
func load(reader io.Reader) ([]byte, error) {
	data, err := readLimited(reader)
	if err == nil && bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		if reader, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, err = readLimited(reader)
		}
		if err != nil {
			err = fmt.Errorf("gzip: %w", err)
		}
	}
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func readLimited(reader io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(reader, maxBytes+1))
	if len(data) > maxBytes {
		return nil, errTooLarge
	}
	return data, err
}
