package compare

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/sys/bounded"
)

// The parser's work grows with the square of the nesting, of brackets or of a dotted key.
const (
	maxFileBytes = 256 << 10
	maxLineBytes = 1024
	maxNesting   = 16
)

const limitKeys = "test, op, transport, type, variant, ranks, bytes, min_bytes, max_bytes, statistic, " +
	"max_us, min_gb_per_s, min_bus_gb_per_s and min_mmsg_per_s"

// Size is a number of bytes, written as a number or as the size flags take it.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := units.ParseSize(string(text), 1<<53-1)
	if err != nil {
		return fmt.Errorf(`%q is not a whole number of bytes, such as 8 or "64K"`, text)
	}
	*s = Size(bytes)
	return nil
}

func (s *Size) text() string {
	if s == nil {
		return ""
	}
	return units.Size(int64(*s))
}

// ReadLimits reads a TOML file of [[limit]] tables.
func ReadLimits(path string) ([]Limit, error) {
	var limits []Limit
	data, err := bounded.ReadText(path, maxFileBytes)
	if err == nil {
		limits, err = parseLimits([]byte(data))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text.Printable(path), err)
	}
	return limits, nil
}

func parseLimits(data []byte) ([]Limit, error) {
	if err := checkShape(data); err != nil {
		return nil, err
	}
	var file struct {
		Limits []Limit `toml:"limit"`
	}
	meta, err := toml.Decode(string(data), &file)
	if kind := meta.Type("limit"); kind == "Hash" {
		return nil, errors.New("write [[limit]], with two brackets, above each limit")
	}
	if err != nil {
		return nil, errors.New(text.Printable(strings.TrimPrefix(err.Error(), "toml: ")))
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown key %s: the file holds [[limit]] tables, whose keys are %s", text.Printable(unknown[0].String()), limitKeys)
	}
	if len(file.Limits) == 0 {
		return nil, errors.New("there is no [[limit]] table")
	}
	for i := range file.Limits {
		if err := file.Limits[i].validate(); err != nil {
			return nil, fmt.Errorf("limit %d: %w", i+1, err)
		}
	}
	return file.Limits, nil
}

func checkShape(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("the file is not UTF-8 text")
	}
	depth := 0
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(line) > maxLineBytes {
			return fmt.Errorf("line %d is longer than %d bytes", i+1, maxLineBytes)
		}
		code, _, _ := bytes.Cut(line, []byte("#"))
		for _, c := range code {
			switch c {
			case '[', '{':
				depth++
			case ']', '}':
				depth = max(0, depth-1)
			}
			if depth > maxNesting {
				return fmt.Errorf("line %d: brackets are nested more than %d deep", i+1, maxNesting)
			}
		}
	}
	return nil
}

func (l *Limit) validate() error {
	bounds := l.bounds()
	switch {
	case len(bounds) == 0:
		return errors.New("it needs max_us, min_gb_per_s, min_bus_gb_per_s or min_mmsg_per_s")
	case l.Statistic != "" && !slices.Contains(series.Statistics, l.Statistic):
		return fmt.Errorf("statistic %q is none of %v", l.Statistic, series.Statistics)
	case l.Ranks != nil && *l.Ranks < 1:
		return errors.New("ranks must be above 0")
	case l.Bytes != nil && (l.MinBytes != nil || l.MaxBytes != nil):
		return errors.New("give either bytes, or min_bytes and max_bytes")
	case l.MinBytes != nil && l.MaxBytes != nil && *l.MinBytes > *l.MaxBytes:
		return errors.New("min_bytes is above max_bytes")
	}
	for _, b := range bounds {
		if !series.IsFigure(*b.allowed) {
			return fmt.Errorf("%s must be a finite number above 0", b.Bound)
		}
	}
	return nil
}
