// Package page writes a report as one HTML file that needs no network and no script.
package page

import (
	"errors"
	"io"

	"github.com/ginbench/ginbench/internal/compare"
	"github.com/ginbench/ginbench/internal/history"
	"github.com/ginbench/ginbench/internal/series"
)

// Content is what a page shows.
type Content struct {
	Title      string
	Launches   []*series.Launch // in the order of their times
	Comparison *compare.Result  // may be nil
	History    *history.Result
	Notes      []string
}

// Write writes the page.
func Write(io.Writer, Content) error { return errors.ErrUnsupported }
