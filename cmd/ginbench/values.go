package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ginbench/ginbench/gin"
)

// The flag values here refuse what pflag's own would take: octal and hexadecimal, NaN, and numbers
// out of range.

// count is a whole number within limits.
type count[Int ~int | ~int64] struct {
	target      *Int
	least, most Int
}

func (c count[Int]) Type() string   { return "N" }
func (c count[Int]) String() string { return strconv.FormatInt(max(int64(*c.target), 0), 10) }

func (c count[Int]) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < int64(c.least) || number > int64(c.most) {
		return fmt.Errorf("want a whole number from %d to %d", c.least, c.most)
	}
	*c.target = Int(number)
	return nil
}

// decimal is a number that passes a test.
type decimal struct {
	target     *float64
	unit, want string
	valid      func(float64) bool
}

func (d decimal) Type() string   { return d.unit }
func (d decimal) String() string { return strconv.FormatFloat(*d.target, 'g', -1, 64) }

func (d decimal) Set(text string) error {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(number, 0) || !d.valid(number) {
		return errors.New("want " + d.want)
	}
	*d.target = number
	return nil
}

// choice is one of a few words.
type choice[Word ~string] struct {
	target *Word
	words  []Word
}

func (c choice[Word]) Type() string   { return "NAME" }
func (c choice[Word]) String() string { return string(*c.target) }

func (c choice[Word]) list() string {
	words := make([]string, len(c.words))
	for i, word := range c.words {
		words[i] = string(word)
	}
	return strings.Join(words, ", ")
}

func (c choice[Word]) Set(text string) error {
	if !slices.Contains(c.words, Word(text)) {
		return errors.New("want one of " + c.list())
	}
	*c.target = Word(text)
	return nil
}

// byteSize is a number of bytes, perhaps with K, M or G.
type byteSize struct{ target *int }

const largestSize = 1 << 46

var sizeSyntax = regexp.MustCompile(`^(?i)([0-9]{1,20}(?:\.[0-9]{1,20})?) ?(?:([kmg])(?:i?b)?|b)?$`)

func (b byteSize) Type() string   { return "SIZE" }
func (b byteSize) String() string { return strconv.Itoa(*b.target) }

func (b byteSize) Set(text string) error {
	parts := sizeSyntax.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("want a number of bytes such as 512, 64K, 4MiB or 1G")
	}
	size, _ := new(big.Rat).SetString(parts[1])
	shift := map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(parts[2])]
	size.Mul(size, big.NewRat(1<<shift, 1))
	if size.Cmp(big.NewRat(largestSize, 1)) > 0 {
		return fmt.Errorf("the limit is %dG", largestSize>>30)
	}
	if !size.IsInt() {
		return errors.New("not a whole number of bytes")
	}
	*b.target = int(size.Num().Int64())
	return nil
}

// arenaSize is a number of bytes, or a percentage.
type arenaSize struct{ config *gin.Config }

func (a arenaSize) Type() string   { return "SIZE" }
func (a arenaSize) String() string { return "" }

func (a arenaSize) Set(text string) error {
	a.config.ArenaBytes, a.config.ArenaShare = 0, 0
	percent, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		return byteSize{&a.config.ArenaBytes}.Set(text)
	}
	err := decimal{&a.config.ArenaShare, "", "a share above 0% and up to 90%", func(x float64) bool { return x > 0 && x <= 90 }}.Set(percent)
	a.config.ArenaShare /= 100
	return err
}

// labels collects KEY=VALUE pairs.
type labels map[string]string

func (l labels) Type() string   { return "KEY=VALUE" }
func (l labels) String() string { return strings.Join(slices.Sorted(maps.Keys(l)), ",") }

func (l labels) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if _, repeated := l[key]; repeated {
		return fmt.Errorf("label %q is given twice", key)
	}
	if !found || key == "" || !utf8.ValidString(text) {
		return errors.New("want KEY=VALUE, in UTF-8")
	}
	l[key] = value
	return nil
}
