package cli

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/run"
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

// choice is one of a few values, each of which prints as a word.
type choice[Value any] struct {
	target *Value
	values []Value
}

func addChoice[Value any](flags *pflag.FlagSet, target *Value, name, usage string, values ...Value) {
	addShortChoice(flags, target, name, "", usage, values...)
}

func addShortChoice[Value any](flags *pflag.FlagSet, target *Value, name, shorthand, usage string, values ...Value) {
	flags.VarP(choice[Value]{target, values}, name, shorthand, usage)
}

func (c choice[Value]) Type() string   { return "NAME" }
func (c choice[Value]) String() string { return fmt.Sprint(*c.target) }

func (c choice[Value]) words() (words []string) {
	for _, value := range c.values {
		words = append(words, fmt.Sprint(value))
	}
	return words
}

func (c choice[Value]) Set(text string) error {
	index := slices.Index(c.words(), text)
	if index < 0 {
		return errors.New("want one of " + strings.Join(c.words(), ", "))
	}
	*c.target = c.values[index]
	return nil
}

// every is the choice that stands for all the others.
const every = "all"

func oneOrAll[Word ~string](chosen Word, all []Word) []Word {
	if chosen == every {
		return all
	}
	return []Word{chosen}
}

// pattern is a regular expression.
type pattern struct{ *regexp.Regexp }

func (p *pattern) Type() string   { return "REGEXP" }
func (p *pattern) String() string { return "" }

func (p *pattern) Set(text string) (err error) {
	p.Regexp, err = regexp.Compile(text)
	return err
}

// percentage is kept as a fraction.
type percentage struct{ target *float64 }

func (p percentage) Type() string   { return "PERCENT" }
func (p percentage) String() string { return strconv.FormatFloat(*p.target*100, 'g', 6, 64) + "%" }

func (p percentage) Set(text string) error {
	number, marked := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil || !(percent > 0 && percent <= 1000):
		return errors.New("want a percentage above 0, such as 5%")
	case percent < 1 && !marked:
		return fmt.Errorf("this could be a percentage or a fraction; write %s%% or %g%%", number, percent*100)
	}
	*p.target = percent / 100
	return nil
}

// byteSize is a number of bytes, perhaps with K, M or G.
type byteSize struct{ target *int }

const largestSize = 1 << 46

func (b byteSize) Type() string   { return "SIZE" }
func (b byteSize) String() string { return strconv.Itoa(*b.target) }

func (b byteSize) Set(text string) error {
	size, err := units.ParseSize(text, largestSize)
	*b.target = int(size)
	return err
}

// roughSize drops a fraction of a byte, as nccl-tests does.
type roughSize struct{ byteSize }

func (r roughSize) Set(text string) error {
	size, _, err := units.ParseRoughSize(text, largestSize)
	*r.target = int(size)
	return err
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

// split is the value of --split.
type split struct{ target *run.Split }

func (s split) Type() string   { return "EXPR" }
func (s split) String() string { return s.target.String() }

func (s split) Set(text string) (err error) {
	*s.target, err = run.ParseSplit(text)
	return err
}
