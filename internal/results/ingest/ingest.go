package ingest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/bounded"
	"github.com/ginbench/ginbench/results"
)

// ErrUnrecognized says that the input holds nothing of any format that is known.
var ErrUnrecognized = errors.New("no results in any known format")

// input is what the records of one file share.
type input struct {
	origin               results.Source
	records, rows, ranks int         // so far
	lastRows             int         // of the table that last had one
	cells                results.Row // the row being read, which is too large to allocate each time
}

func (in *input) errorAt(line int, err error) error {
	return fmt.Errorf("%s:%d: %w", in.origin.File, line, err)
}

// ReadFile is Read of a file. It also gives each Source the file's time.
func ReadFile(path string) ([]results.Record, error) {
	file, err := bounded.Open(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer file.Close()
	origin := results.Source{File: path}
	if file.Mode().IsRegular() {
		origin.Modified = file.ModTime().UTC()
	}
	return read(origin, file, file.Size())
}

// Read returns a record for each launch or table. name is for messages and for each Source.
// Every error names the input.
func Read(name string, reader io.Reader) ([]results.Record, error) {
	return read(results.Source{File: name}, reader, 0)
}

func read(origin results.Source, reader io.Reader, size int64) ([]results.Record, error) {
	text, err := load(reader, size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin.File, err)
	}
	records, err := readText(&input{origin: origin}, text)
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

func readText(in *input, text string) ([]results.Record, error) {
	start := strings.TrimSpace(text[:min(len(text), 1024)])
	if first, _, _ := strings.Cut(start, "\n"); !objectStart.MatchString(strings.TrimSpace(first)) || strings.HasPrefix(start, dockerLine) {
		return readLog(in, text)
	}
	rows, err := checkLists(strings.NewReader(text), len(text))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", in.origin.File, err)
	case strings.Contains(text, recordKey):
		// A file of nothing but records, as in a store, need not be taken apart line by line.
		data := []byte(text)
		if records, rest, err := decodeRecords(data, rows); err == nil && len(rest) == 0 {
			return records, nil
		} else if errors.Is(err, errTooManyRecords) {
			return nil, fmt.Errorf("%s: %w", in.origin.File, err)
		}
		text = string(data) // so that only one copy is held while it is decoded
	case strings.Contains(start, `"busBw"`):
		return readRCCLJSON(in, []byte(text))
	case strings.Contains(start, `"test_info"`):
		return readPerftestJSON(in, []byte(text))
	}
	return readLog(in, text)
}

// load gives the input unpacked and decoded.
func load(reader io.Reader, size int64) (string, error) {
	buffered := bufio.NewReader(reader)
	start, err := buffered.Peek(64)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if size > maxBytes && bytes.Contains(start, []byte(recordKey)) {
		if file, ok := reader.(io.ReaderAt); ok && size <= maxRecordBytes { // so that a refusal need not hold it all
			if _, err := checkLists(io.NewSectionReader(file, 0, size), int(size)); err != nil {
				return "", err
			}
		}
		return bounded.Read(bounded.Decoded(buffered), size, maxRecordBytes)
	}
	if !bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		return bounded.Read(bounded.Decoded(buffered), size, maxBytes)
	}
	text := ""
	reader, err = gzip.NewReader(io.LimitReader(buffered, maxBytes))
	if err == nil {
		text, err = bounded.Read(bounded.Decoded(reader), size, maxBytes)
	}
	if err != nil {
		return "", fmt.Errorf("gzip: %w", err)
	}
	return text, nil
}
