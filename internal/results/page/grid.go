package page

import (
	"slices"

	"github.com/ginbench/ginbench/results"
)

// Grid is a picture of verdicts, in HTML. Each has a sign and a brightness of its own, as well as a colour.
type Grid struct {
	Columns []string
	Rows    []GridRow
}

// GridRow has a cell for each column. Its head has its name.
type GridRow struct {
	Head  Cell
	Cells []Cell
}

// Cell has a few letters, which a large grid leaves to the row's tooltip. One without a verdict is a gap.
type Cell struct {
	Verdict results.Verdict
	Text    string
}

// Sign is empty only for a gap.
func (c Cell) Sign() string {
	switch c.Verdict {
	case "":
		return ""
	case results.Accepted:
		return "✓"
	case results.Rejected:
		return "✕"
	case results.NotJudged:
		return "–"
	}
	return "?"
}

// Dense reports whether the cells are too many to have room for their text.
func (g Grid) Dense() bool { return len(g.Rows) > 64 || len(g.Columns) > 16 }

// Blocks are laid side by side, as far as the window allows.
func (g Grid) Blocks() [][]GridRow {
	if len(g.Rows) > 128 {
		return slices.Collect(slices.Chunk(g.Rows, 32))
	}
	return slices.Collect(slices.Chunk(g.Rows, 16))
}
