package schema

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Cell is a cell of CSV that is being read. It knows how its file spells numbers and dates.
type Cell interface {
	Empty() bool
	Text() (string, error)
	Integer() (int64, error)
	Number() (float64, error) // NaN if the cell says that it is unknown
	Numbers() ([]float64, error)
	Bool() (bool, error)
	Time() (time.Time, error)
}

// codec writes one variable as a cell, and reads a cell into it.
type codec struct {
	write func() string
	read  func(Cell) error
}

// scalar makes a codec that leaves the variable alone if the cell is empty.
func scalar[T any](value *T, format func(T) string, parse func(Cell) (T, error)) codec {
	return codec{func() string { return format(*value) }, func(c Cell) (err error) {
		if !c.Empty() {
			*value, err = parse(c)
		}
		return err
	}}
}

// optional makes a codec for what a pointer points to. Nil is an empty cell.
func optional[T any](pointer **T, inner func(*T) codec) codec {
	return codec{func() string {
		if *pointer == nil {
			return ""
		}
		return inner(*pointer).write()
	}, func(c Cell) error {
		if c.Empty() {
			return nil
		}
		if *pointer == nil {
			*pointer = new(T)
		}
		return inner(*pointer).read(c)
	}}
}

func straggler(inner func(*results.Straggler) codec) func(*row) codec {
	return func(r *row) codec { return optional(&r.Straggler, inner) }
}

func moe(inner func(*results.MoE) codec) func(*row) codec {
	return func(r *row) codec { return optional(&r.MoE, inner) }
}

func impact(inner func(*results.Impact) codec) func(*row) codec {
	return func(r *row) codec { return optional(&r.Impact, inner) }
}

// Quote keeps a spreadsheet from running text as a formula. Text that starts with the quote gets one too, so that a
// reader can always take it off again.
func Quote(text string) string {
	if trimmed := strings.TrimLeft(text, " \t\r\n"); trimmed != "" && strings.ContainsRune("=+-@'", rune(trimmed[0])) {
		return "'" + text
	}
	return text
}

func word[T ~string](value *T) codec {
	return scalar(value, func(v T) string { return Quote(string(v)) }, func(c Cell) (T, error) {
		text, err := c.Text()
		return T(text), err
	})
}

func integer[T int | int64](value *T) codec {
	return scalar(value, func(v T) string { return strconv.FormatInt(int64(v), 10) }, func(c Cell) (T, error) {
		n, err := c.Integer()
		return T(n), err
	})
}

func boolean(value *bool) codec { return scalar(value, strconv.FormatBool, Cell.Bool) }

func instant(value *time.Time) codec {
	return scalar(value, func(t time.Time) string { return text.If(!t.IsZero(), t.Format(time.RFC3339Nano)) }, Cell.Time)
}

func formatNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func number(value *float64) codec {
	return scalar(value, formatNumber, func(c Cell) (float64, error) {
		n, err := c.Number()
		if math.IsNaN(n) {
			return 0, errors.New("not a number")
		}
		return n, err
	})
}

// figure is for a number that may be unknown.
func figure(value **float64) codec {
	return codec{optional(value, number).write, func(c Cell) error {
		n, err := c.Number()
		if !math.IsNaN(n) {
			*value = &n
		}
		return err
	}}
}

func formatNumbers(values []float64) string { return strings.Join(list.Map(values, formatNumber), " ") }

func numbers(values *[]float64) codec { return scalar(values, formatNumbers, Cell.Numbers) }

// pair is written as "0 to 1", which no spreadsheet takes for a date.
func pair(ranks *[2]int) codec {
	return scalar(ranks, func(p [2]int) string { return fmt.Sprintf("%d to %d", p[0], p[1]) }, func(c Cell) (p [2]int, err error) {
		text, _ := c.Text()
		if _, err := fmt.Sscanf(text+"\n", "%d to %d\n", &p[0], &p[1]); err != nil || min(p[0], p[1]) < 0 {
			return p, errors.New(`not two ranks, such as "0 to 1"`)
		}
		return p, nil
	})
}

// effects lists the options that took effect, or those that did not.
func effects(options *map[string]bool, took bool) codec {
	return codec{func() string {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(*options)), func(name string) bool { return (*options)[name] != took })
		return Quote(strings.Join(names, " "))
	}, func(c Cell) error {
		text, err := c.Text()
		for name := range strings.FieldsSeq(text) {
			if *options == nil {
				*options = map[string]bool{}
			}
			(*options)[name] = took
		}
		return err
	}}
}

// senderList is one of the three lists that make up a row's senders. It has a number for each sender that is listed.
func senderList(r *row, get func(results.Sender) (value float64, listed bool), set func([]float64) error) codec {
	return codec{func() string {
		var values []float64
		for _, sender := range r.Senders {
			if value, listed := get(sender); listed {
				values = append(values, value)
			}
		}
		return formatNumbers(values)
	}, func(c Cell) error {
		values, err := c.Numbers()
		if err != nil {
			return err
		}
		return set(values)
	}}
}

func senderRanks(r *row) codec {
	return senderList(r, func(s results.Sender) (float64, bool) { return float64(s.Rank), true }, func(ranks []float64) error {
		for _, rank := range ranks {
			if rank != math.Trunc(rank) || rank < 0 || rank > math.MaxInt32 {
				return fmt.Errorf("%g is not a rank", rank)
			}
			r.Senders = append(r.Senders, results.Sender{Rank: int(rank)})
		}
		return nil
	})
}

func senderShares(r *row) codec {
	return senderList(r, func(s results.Sender) (float64, bool) { return s.Share, true }, func(shares []float64) error {
		if len(shares) == 0 { // a user has deleted the column, and a share of 0 would be a wrong figure
			r.Senders = nil
		}
		if r.Senders != nil && len(shares) != len(r.Senders) {
			return fmt.Errorf("the row has %d senders, and %d shares", len(r.Senders), len(shares))
		}
		for i := range r.Senders {
			r.Senders[i].Share = shares[i]
		}
		return nil
	})
}

func starvedSenders(r *row) codec {
	return senderList(r, func(s results.Sender) (float64, bool) { return float64(s.Rank), s.Starved }, func(ranks []float64) error {
		for i := range r.Senders {
			r.Senders[i].Starved = slices.Contains(ranks, float64(r.Senders[i].Rank))
		}
		return nil
	})
}
