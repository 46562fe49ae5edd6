package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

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
	maxNesting   = 10_000    // that of encoding/json
	maxEntries   = 4_000_000 // in all other JSON lists
)

var (
	errTooLarge       = fmt.Errorf("larger than the limit of %d MiB: split it", maxBytes>>20)
	errLongLine       = fmt.Errorf("a line is longer than the limit of %d MiB", maxLineBytes>>20)
	errTooManyRows    = fmt.Errorf("more than the limit of %d rows: split the file", maxRows)
	errTooManyRecords = fmt.Errorf("more than the limit of %d launches or tables: split the file", maxRecords)
	errTooDeep        = fmt.Errorf("JSON nested deeper than the limit of %d", maxNesting)
	errTooManyEntries = fmt.Errorf("JSON lists with more than the limit of %d entries: split the file", maxEntries)
	errTooManyRanks   = fmt.Errorf("more than the limit of %d ranks", maxRanks)
)

// ReadFile is Read of a file. It also gives each Source the file's time.
func ReadFile(path string) ([]results.Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	origin := results.Source{File: path}
	if info.Mode().IsRegular() {
		origin.Modified = info.ModTime().UTC()
	}
	return read(origin, file, info.Size())
}

// Read returns a record for each launch or table. name is for messages and for each Source.
// Every error names the input.
func Read(name string, input io.Reader) ([]results.Record, error) {
	var size int64
	if inMemory, ok := input.(interface{ Len() int }); ok {
		size = int64(inMemory.Len())
	}
	return read(results.Source{File: name}, input, size)
}

func read(origin results.Source, input io.Reader, expectedSize int64) ([]results.Record, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer recycle(buffer)
	data, err := load(buffer, input, expectedSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin.File, err)
	}
	records, err := parse(origin, data)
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

// parse allows for a job's log that has both other tools' tables and ginbench's own output.
func parse(origin results.Source, data []byte) ([]results.Record, error) {
	own, err := parseStructured(origin, data)
	var syntax *json.SyntaxError
	if own != nil && startsAsJSON(data) || err != nil && !errors.As(err, &syntax) {
		return own, err
	}
	damage := err // unless text follows the JSON
	if own != nil {
		header, _ := findCSVHeader(data)
		data = data[:header]
	}
	text := withLineFeeds(string(data))
	tables, err := readLog(origin, text)
	if err != nil || damage != nil && tables == nil {
		return nil, cmp.Or(damage, err)
	}
	if bare := ownOutputIn(text); bare != nil && own == nil {
		if own, err = parseStructured(origin, bare); err != nil && tables == nil {
			return nil, err
		} else if err != nil {
			tables[0].Warnings = append(tables[0].Warnings, "what looks like ginbench's own output is left out: "+err.Error())
		}
	}
	if tables == nil && own == nil {
		return nil, fmt.Errorf("%s: %w", origin.File, ErrUnrecognized)
	}
	return append(tables, own...), nil
}

// parseStructured returns neither records nor an error if data is not JSON or CSV of a known kind.
func parseStructured(origin results.Source, data []byte) ([]results.Record, error) {
	if !startsAsJSON(data) {
		return readCSV(origin, data)
	}
	if bytes.HasPrefix(data, []byte(dockerLine)) {
		return nil, nil
	}
	if err := checkJSONLimits(origin, data); err != nil {
		return nil, err
	}
	switch {
	case bytes.Contains(data, versionKey):
		return readRecords(origin, data)
	case bytes.Contains(data, []byte(`"nccl_version"`)), bytes.Contains(data, []byte(`"out_of_place"`)):
		return readNCCLJSON(origin, data)
	}
	return nil, nil
}

func errorAt(origin results.Source, line int, err error) error {
	return fmt.Errorf("%s:%d: %w", origin.File, line, err)
}
