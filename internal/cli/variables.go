package cli

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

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

// variable is one of the environment's that changes what nccl-tests does.
type variable struct {
	name string
	set  func(string) error
}

func readVariables(variables []variable) error {
	for _, v := range variables {
		if value := strings.TrimSpace(os.Getenv(v.name)); value != "" {
			if err := v.set(value); err != nil {
				return usagef("%s=%q: %w", v.name, value, err)
			}
		}
	}
	return nil
}

// readEnvironment follows the choice of the sizes.
func (c *collectiveAction) readEnvironment(flags *pflag.FlagSet) error {
	var fromEnvironment run.Split
	err := readVariables([]variable{
		{"NCCL_TESTS_SPLIT", split{&fromEnvironment}.Set},
		{"NCCL_TESTS_SPLIT_MASK", split{&fromEnvironment}.setMask}, // which wins
		{"NCCL_TESTS_DEVICE", count[int]{&c.firstDevice, -1, 1 << 20}.Set},
		{"NCCL_TESTS_MIN_BW", decimal{&c.leastBusGBs, "", "a bandwidth in GB/s, such as 150", func(x float64) bool { return x >= 0 }}.Set},
	})
	if err == nil && c.kind.Uneven() {
		c.traffic, err = c.readTraffic(flags)
	}
	c.split = cmp.Or(c.split, fromEnvironment)
	c.Variables = strings.TrimSpace(c.split.String() + " " + c.traffic.Name)
	return err
}
