package nccltests

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/run"
)

// Variables are those of the environment that every collective follows.
type Variables struct {
	Split     run.Split
	Device    *int    // the GPU of a task's first rank
	MinBusGBs float64 // or 0
}

// ReadVariables refuses a value that nccl-tests would ignore or misread.
func ReadVariables() (v Variables, err error) {
	err = cmp.Or(
		read("NCCL_TESTS_SPLIT", &v.Split, run.ParseSplit),
		read("NCCL_TESTS_SPLIT_MASK", &v.Split, parseMask), // which wins
		read("NCCL_TESTS_DEVICE", &v.Device, parseDevice),
		read("NCCL_TESTS_MIN_BW", &v.MinBusGBs, upTo(math.MaxFloat64, "a bandwidth in GB/s, such as 150")))
	return v, err
}

// read leaves the target alone if the variable is not set.
func read[Value any](name string, target *Value, parse func(string) (Value, error)) (err error) {
	if text := strings.TrimSpace(os.Getenv(name)); text != "" {
		if *target, err = parse(text); err != nil {
			return fmt.Errorf("%s=%q: %w", name, text, err)
		}
	}
	return nil
}

// upTo parses a number from 0 to a limit.
func upTo(limit float64, want string) func(string) (float64, error) {
	return func(text string) (float64, error) {
		if number, err := strconv.ParseFloat(text, 64); err == nil && number >= 0 && number <= limit {
			return number, nil
		}
		return 0, errors.New("want " + want)
	}
}

// parseMask takes a hexadecimal number. Many scripts give 0, which leaves all ranks together.
func parseMask(text string) (run.Split, error) {
	mask, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0x"), 16, 64)
	if err != nil {
		return run.Split{}, errors.New("want a hexadecimal mask, such as 0x7")
	} else if mask == 0 {
		return run.Split{}, nil
	}
	return run.ParseSplit("AND " + strconv.FormatUint(mask&(1<<31-1), 10))
}

func parseDevice(text string) (*int, error) {
	if text == "-1" { // which is how nccl-tests keeps "not set"
		return nil, nil
	}
	ordinal, err := strconv.Atoi(text)
	if err != nil || ordinal < 0 || ordinal > 1<<20 {
		return nil, errors.New("want the number of a GPU")
	}
	return &ordinal, nil
}
