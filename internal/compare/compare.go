// Package compare judges new launches against baselines and against absolute limits.
package compare

import (
	"io"

	"github.com/ginbench/ginbench/internal/series"
)

// Options shape a comparison.
type Options struct {
	Threshold  float64
	Statistic  series.Statistic
	Limits     []Limit
	Unreadable []string
	Notes      []string
}

// Baseline is a named set of earlier launches.
type Baseline struct {
	Name     string
	Launches []*series.Launch
}

// Limit bounds the rows that it selects.
type Limit struct{}

// Formats lists what Write accepts.
var Formats = []string{"table", "markdown", "json", "junit"}

// Compare judges the fresh launches.
func Compare(baselines []Baseline, fresh []*series.Launch, o Options) *Result {
	return &Result{Verdict: TooLittleEvidence}
}

// Write writes the result in one of Formats.
func (r *Result) Write(w io.Writer, format string) error { return nil }

// ReadLimits reads a file of limits.
func ReadLimits(path string) ([]Limit, error) { return nil, nil }

func (v Values) String() string { return "" }
