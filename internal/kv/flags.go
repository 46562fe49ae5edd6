package kv

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Type, on each of these, is the word that --help has for the value.

type number struct{ value, least, most int }

func (n *number) Type() string   { return "N" }
func (n *number) String() string { return strconv.Itoa(n.value) }

func (n *number) Set(text string) (err error) {
	if n.value, err = strconv.Atoi(text); err != nil || n.value < n.least || n.value > n.most {
		return fmt.Errorf("want a whole number from %d to %d", n.least, n.most)
	}
	return nil
}

// numbers are in ascending order.
type numbers []int

func (n *numbers) Type() string { return "N" }
func (n *numbers) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(*n)), "[]"), " ", ",")
}

func (n *numbers) Set(text string) error {
	var all []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), ":")
		if !isRange {
			to = from
		}
		first, last := number{0, 1, maxTokens}, number{0, 1, maxTokens}
		if errors.Join(first.Set(from), last.Set(to)) != nil || first.value > last.value {
			return fmt.Errorf("want whole numbers from 1 to %d, as in 128, 16,128 or 16:128", maxTokens)
		}
		for value := first.value; value < last.value; value *= 2 {
			all = append(all, value)
		}
		all = append(all, last.value)
	}
	slices.Sort(all)
	*n = slices.Compact(all)
	return nil
}

type choice struct {
	word  string
	words []string
}

func (c *choice) Type() string   { return "NAME" }
func (c *choice) String() string { return c.word }

func (c *choice) Set(text string) error {
	if c.word = text; !slices.Contains(c.words, text) {
		return errors.New("want one of " + strings.Join(c.words, ", "))
	}
	return nil
}
