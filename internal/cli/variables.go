package cli

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/run"
)

// split is the value of --split.
type split struct{ target *run.Split }

func (s split) Type() string   { return "EXPR" }
func (s split) String() string { return s.target.String() }

func (s split) Set(text string) (err error) {
	*s.target, err = run.ParseSplit(text)
	return err
}

// setMask takes a hexadecimal number. Many scripts give 0, which leaves all ranks together.
func (s split) setMask(text string) error {
	mask, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0x"), 16, 64)
	if *s.target = (run.Split{}); err != nil {
		return errors.New("want a hexadecimal mask, such as 0x7")
	} else if mask == 0 {
		return nil
	}
	return s.Set("AND " + strconv.FormatUint(mask&(1<<31-1), 10))
}

func unsupported(instead string) func(string) error {
	return func(string) error { return errors.New("ginbench does not support this; " + instead) }
}

// readVariables takes those that change what nccl-tests does.
func (c *collectiveAction) readVariables() error {
	var fromEnvironment run.Split
	for _, variable := range []struct {
		name string
		set  func(string) error
	}{
		{"NCCL_TESTS_SPLIT", split{&fromEnvironment}.Set},
		{"NCCL_TESTS_SPLIT_MASK", split{&fromEnvironment}.setMask}, // which wins
		{"NCCL_TESTS_DEVICE", count[int]{&c.firstDevice, -1, 1 << 20}.Set},
		{"NCCL_TESTS_MIN_BW", decimal{&c.leastBusGBs, "", "a bandwidth in GB/s, such as 150", func(x float64) bool { return x >= 0 }}.Set},
		{"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", unsupported("alltoallv has only the pattern that grows with distance")},
		{"NCCL_TESTS_ALLTOALLV_SPREAD", unsupported("alltoallv has only the spread 1; alltoall has the spread 0")},
	} {
		if value := strings.TrimSpace(os.Getenv(variable.name)); value != "" {
			if err := variable.set(value); err != nil {
				return usagef("%s=%q: %w", variable.name, value, err)
			}
		}
	}
	if c.split == (run.Split{}) {
		c.split = fromEnvironment
	}
	return nil
}
