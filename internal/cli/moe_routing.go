package cli

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/cli/cells"
)

const (
	maxRoutingBytes = 64 << 20
	maxRoutingSteps = 100_000
)

// routingFile is what --routing gives. A line of the file is a token: its step, its rank, and its experts, with -1 for a
// dropped pick. Blanks, commas or semicolons separate the numbers, and "# " starts a comment. With a header, the columns
// may be in any order and the step may be left out. Columns of tokens, weights and notes are ignored.
type routingFile struct {
	steps               moe.Recorded
	ranks, tokens, topK int // tokens is the most that a rank has in a step
}

// digest is the same for any spelling of the file.
func (f routingFile) digest() string {
	hash := sha256.New()
	for _, step := range f.steps {
		for _, rank := range slices.Sorted(maps.Keys(step)) {
			_, _ = fmt.Fprintln(hash, len(step), f.topK, rank, step[rank])
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:4])
}

func readRoutingFile(name string, experts int) (routingFile, error) {
	routing, err := readRouting(name, experts)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return routing, err
}

// routingColumns says where a line has what.
type routingColumns struct {
	step, rank int // step is -1 if there is only one
	experts    []int
	width      int
	line       int // that they were taken from
	named      bool
	// unknown has the names of the other columns, by place, and firstCells what they hold for each step and rank.
	unknown    map[int]string
	firstCells map[[3]int]string
}

var (
	expertColumn = regexp.MustCompile(`^expert[ _.-]?\d*$`)
	tokenColumn  = regexp.MustCompile(`^(id|idx|index|pos|position|row|unnamed.*|)$|token|weight|prob|score|gate|logit|note|comment`)
)

func namesColumns(row []string) bool { return !slices.ContainsFunc(row, cells.IsNumber) }

// isTitle holds for text that is not the header, which may still follow.
func (c routingColumns) isTitle() bool { return c.named && (c.rank < 0 || c.experts == nil) }

// columnsOf takes the first line. Without names it has step, rank and the experts. With names, they may be anywhere.
func columnsOf(row []string, line int) (routingColumns, error) {
	c := routingColumns{step: 0, rank: 1, width: len(row), line: line, named: namesColumns(row)}
	names := make([]string, len(row))
	for i, cell := range row {
		names[i] = strings.ToLower(cell)
		if c.named && expertColumn.MatchString(names[i]) || !c.named && i > 1 {
			c.experts = append(c.experts, i)
		}
	}
	if c.named {
		c.step, c.rank = slices.Index(names, "step"), slices.Index(names, "rank")
		c.unknown, c.firstCells = map[int]string{}, map[[3]int]string{}
		for i, name := range names {
			if i != c.step && i != c.rank && !expertColumn.MatchString(name) && !tokenColumn.MatchString(name) {
				c.unknown[i] = row[i]
			}
		}
		number := func(column int) int {
			n, _ := strconv.Atoi(strings.TrimLeft(strings.TrimPrefix(names[column], "expert"), " _.-"))
			return n
		}
		slices.SortStableFunc(c.experts, func(a, b int) int { return cmp.Compare(number(a), number(b)) })
	}
	switch {
	case c.isTitle():
	case c.experts == nil:
		return c, fmt.Errorf("it has %d numbers, and needs a step, a rank and at least one expert", len(row))
	case len(c.experts) > moe.MaxTopK:
		return c, fmt.Errorf("it has %d experts, and a token may pick %d", len(c.experts), moe.MaxTopK)
	}
	return c, nil
}

func wholeNumber(cell, what string, least, most int) (int, error) {
	number, err := strconv.Atoi(cell)
	if err != nil { // as numpy.savetxt writes whole numbers
		fraction, _ := strconv.ParseFloat(cell, 64)
		if !cells.IsNumber(cell) || fraction != math.Trunc(fraction) || cells.IsAmbiguous(cell) {
			return 0, fmt.Errorf("the %s %.40q is not a plain whole number", what, cell)
		}
		number = int(max(min(fraction, 1e18), -1e18))
	}
	if number < least || number > most {
		return 0, fmt.Errorf("the %s %.40s is not from %d to %d", what, cell, least, most)
	}
	return number, nil
}

// checkUnknown refuses a column, such as a layer's, that may divide what would be taken for one step.
func (c routingColumns) checkUnknown(row []string, step, rank int) error {
	for i, cell := range row {
		name, unknown := c.unknown[i]
		if !unknown {
			continue
		}
		place := [3]int{step, rank, i}
		if first, seen := c.firstCells[place]; seen && first != cell {
			return fmt.Errorf(`the column %.40q changes within a step of rank %d: number the steps in a column "step" if it tells them apart, or else remove it`, name, rank)
		}
		c.firstCells[place] = cell
	}
	return nil
}

// add appends a line's token to its step and rank.
func (c routingColumns) add(steps map[int]map[int][]int32, row []string, experts int) (err error) {
	if len(row) != c.width && (!c.named || len(row) > c.width || len(row) <= max(c.step, c.rank, slices.Max(c.experts))) {
		return fmt.Errorf("it has %d columns, but line %d has %d; write a dropped pick as -1", len(row), c.line, c.width)
	}
	step := 0
	if c.step >= 0 {
		if step, err = wholeNumber(row[c.step], "step", 0, math.MaxInt32); err != nil {
			return err
		}
	}
	rank, err := wholeNumber(row[c.rank], "rank", 0, moe.MaxExperts-1)
	if err != nil {
		return err
	}
	if err := c.checkUnknown(row, step, rank); err != nil {
		return err
	}
	if steps[step] == nil {
		if len(steps) == maxRoutingSteps {
			return fmt.Errorf("there are more than the limit of %d steps", maxRoutingSteps)
		}
		steps[step] = map[int][]int32{}
	}
	picks := steps[step][rank]
	for pick, column := range c.experts {
		expert, err := wholeNumber(row[column], "expert", moe.Dropped, math.MaxInt32)
		switch {
		case err != nil:
			return err
		case expert >= experts:
			return fmt.Errorf("there is no expert %d among %d, which count from 0; see --experts", expert, experts)
		case expert != moe.Dropped && slices.Contains(picks[len(picks)-pick:], int32(expert)):
			return fmt.Errorf("the token picks expert %d twice", expert)
		}
		picks = append(picks, int32(expert))
	}
	steps[step][rank] = picks
	if len(picks) > moe.MaxTokens*len(c.experts) {
		return fmt.Errorf("rank %d has more than %d tokens in a step", rank, moe.MaxTokens)
	}
	return nil
}

func readRouting(name string, experts int) (f routingFile, err error) {
	rows, err := cells.ReadFile(name, maxRoutingBytes)
	if err != nil {
		return f, err
	}
	steps := map[int]map[int][]int32{}
	var columns routingColumns
	for line, row := range rows {
		if columns.line == 0 || columns.isTitle() && namesColumns(row) {
			if columns, err = columnsOf(row, line); columns.isTitle() {
				continue
			}
		} else if columns.isTitle() {
			return f, fmt.Errorf(`line %d is no header, which names the columns step, rank, expert0, expert1 and so on; put "# " before a comment`, columns.line)
		}
		if err == nil && (!columns.named || columns.line != line) {
			err = columns.add(steps, row, experts)
		}
		if err != nil {
			return f, fmt.Errorf("line %d: %w", line, err)
		}
	}
	if len(steps) == 0 {
		return f, errors.New("it has no tokens")
	}
	f.topK = len(columns.experts)
	for _, step := range slices.Sorted(maps.Keys(steps)) {
		f.steps = append(f.steps, steps[step])
		for rank, picks := range steps[step] {
			f.ranks, f.tokens = max(f.ranks, rank+1), max(f.tokens, len(picks)/f.topK)
		}
	}
	return f, nil
}
