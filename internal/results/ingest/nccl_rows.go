package ingest

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// ncclColumns is what varies between the versions' headings.
type ncclColumns struct {
	root         bool
	placements   int // 1 where only the in-place figures are printed
	perIteration bool
	countsWrong  bool // rather than giving the largest deviation
	milliseconds bool // before 2019
	trailing     int  // fields after the figures: a timestamp, or RCCL's algorithm and protocol
	hasOp        bool // in the heading
}

func ncclColumnsOf(titles []string) ncclColumns {
	c := ncclColumns{root: slices.Contains(titles, "root"), perIteration: slices.Contains(titles, "i_min"), countsWrong: slices.Contains(titles, "#wrong"),
		milliseconds: titles[0] == "bytes", hasOp: slices.Contains(titles, "redop")}
	end := 0
	for i, title := range titles {
		if title == "algbw" {
			c.placements, end = c.placements+1, i-1+c.width()
		}
	}
	c.placements, c.trailing = min(max(c.placements, 1), 2), max(len(titles)-end, 0)
	if slices.Contains(titles, "timestamp") {
		c.trailing++
	}
	return c
}

// ncclColumnsOfRow works the heading out from a row.
func ncclColumnsOfRow(fields []string) (c ncclColumns, ok bool) {
	if len(fields) < 11 || ncclTypeBytes[fields[2]] == 0 {
		return c, false
	}
	figures := fields[3:]
	if isOp(figures[0]) {
		figures = figures[1:]
	}
	if isTime(figures[len(figures)-1]) {
		figures, c.trailing = figures[:len(figures)-2], 2
	}
	c.root, c.placements, c.perIteration = len(figures)%2 == 1, 2, len(figures) >= 16
	// A deviation always has an exponent, and a count only from a million.
	c.countsWrong = c.root && (!strings.Contains(figures[len(figures)-1], "e") || !strings.Contains(figures[len(figures)/2], "e"))
	return c, len(figures)/2 == c.width()
}

// width is the number of figures of one placement.
func (c *ncclColumns) width() int {
	if c.perIteration {
		return 8
	}
	return 4
}

func isOp(field string) bool { return field[0] >= 'a' && field != "nan" && field != "inf" }

func startsNCCLRow(fields []string) bool {
	return len(fields) >= 3 && startsWithDigit(fields[0]) && startsWithDigit(fields[1]) && isOp(fields[2])
}

// dropPending gives up on the rest of a row, but keeps one that lacks only its last check.
func (t *ncclTable) dropPending() {
	fields := t.pending
	t.pending = nil
	if fields == nil {
		return
	}
	op, figures := splitNCCLRow(fields)
	c := &t.columns
	endsInBusBW := len(figures) == c.figures()-1 && !c.perIteration && decimalsOf(fields[len(fields)-1]) == 2
	if !endsInBusBW || !t.addLine(fields, op, append(figures, "N/A")) {
		t.warnUnreadable(t.pendingLine, strings.Join(fields, " "))
	}
}

func splitNCCLRow(fields []string) (op string, figures []string) {
	figures = fields[3:]
	if len(figures) > 0 && isOp(figures[0]) {
		return figures[0], figures[1:]
	}
	return "", figures
}

// figures is the number of cells that follow a row's type and op.
func (c *ncclColumns) figures() int {
	if c.root {
		return 1 + c.placements*c.width()
	}
	return c.placements * c.width()
}

func (t *ncclTable) row(l *line, fields []string) bool {
	if t.stage != atHeading {
		return false
	}
	start := l.number
	if startsNCCLRow(fields) {
		t.dropPending()
	} else if _, continues := parseFigure(fields[0]); continues && len(t.pending) > 0 && len(t.pending)+len(fields) <= 32 && looksLikeRow(strings.Join(fields, " ")) {
		fields, start, t.pending = append(t.pending, fields...), t.pendingLine, nil
	} else {
		return false
	}
	c := &t.columns
	op, figures := splitNCCLRow(fields)
	wanted, last := c.figures(), fields[len(fields)-1]
	if len(figures) == wanted+c.trailing+1 && isWord(last) {
		t.noteWord(start, last)
		figures = figures[:len(figures)-1]
	}
	if len(figures) < wanted || !l.ended && len(figures) == wanted && last != "N/A" && (last != "0" || c.perIteration) {
		t.pending, t.pendingLine = slices.Clone(fields), start
		return true
	}
	t.blankOp = c.hasOp && op == ""
	if len(figures) > wanted+c.trailing || !t.addLine(fields, op, figures) {
		t.warnUnreadable(start, strings.Join(fields, " "))
	}
	return true
}

// addLine adds a row for each placement, or none if any cell is unreadable.
func (t *ncclTable) addLine(subject []string, op string, figures []string) bool {
	c := &t.columns
	bytes, hasBytes := parseCount(subject[0])
	count, hasCount := parseCount(subject[1])
	if !hasBytes || !hasCount {
		return false
	}
	var root *int
	if c.root {
		rank, err := strconv.Atoi(figures[0])
		if err != nil || rank < -1 {
			return false
		}
		if rank >= 0 {
			root = &rank
		}
		figures = figures[1:]
	}
	figures, trailing := figures[:c.placements*c.width()], figures[c.placements*c.width():]
	var all [16]float64
	for i, cell := range figures {
		var ok bool
		if all[i], ok = parseFigure(strings.TrimSuffix(cell, "*")); !ok {
			return false
		}
	}
	for placement := range c.placements {
		cells, values := figures[placement*c.width():], all[placement*c.width():]
		if !slices.ContainsFunc(cells[:c.width()], func(cell string) bool { return cell != "N/A" }) && c.placements > 1 {
			continue // ginbench measured only the other placement
		}
		if c.milliseconds {
			values[0] *= 1000
		}
		row := t.addRow()
		row.Bytes, row.Count, row.Type, row.Op, row.Root = bytes, pointerTo(count), subject[2], op, root
		row.InPlace = placement == c.placements-1
		row.TimeUS.Mean, row.BytesPerS, row.BusBytesPerS = known(values[0]), known(scaled(values[1], 1e9)), known(scaled(values[2], 1e9))
		if c.countsWrong && !math.IsNaN(values[3]) {
			row.Wrong = pointerTo(int64(min(math.Ceil(values[3]), 1e18)))
		}
		if strings.HasSuffix(cells[3], "*") {
			t.failWrongData("at " + subject[0] + " bytes")
		}
		if c.perIteration {
			row.TimeUS.Min, row.TimeUS.Max, row.TimeUS.P99 = known(values[4]), known(values[5]), known(values[6])
		}
		if n := len(trailing); n >= 2 {
			row.Finished = parseStamp(trailing[n-2] + " " + trailing[n-1])
		}
	}
	return true
}
