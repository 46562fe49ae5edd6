package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/run"
)

const matrixVariable = "NCCL_TESTS_ALLTOALLV_MATRIX_FILE"

// readTraffic takes the variables of alltoallv. A matrix has one size, and so replaces the sweep.
func (c *collectiveAction) readTraffic(flags *pflag.FlagSet) (t run.Traffic, err error) {
	const spreadVariable, scaleVariable = "NCCL_TESTS_ALLTOALLV_SPREAD", "NCCL_TESTS_ALLTOALLV_MATRIX_SCALE"
	spread, scale := 1.0, 1.0
	err = readVariables([]variable{
		{spreadVariable, decimal{&spread, "", "a number from 0 to 1", func(x float64) bool { return x >= 0 && x <= 1 }}.Set},
		{scaleVariable, decimal{&scale, "", "a factor of at least 0", func(x float64) bool { return x >= 0 }}.Set},
		{"NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", foreignFlag{harmless: "0", instead: "the record that -J writes has each rank's time"}.Set},
	})
	file := os.Getenv(matrixVariable)
	if file == "" && scale != 1 {
		t.Warning = scaleVariable + " has no effect without " + matrixVariable
	} else if file != "" && spread != 1 {
		t.Warning = spreadVariable + " has no effect with " + matrixVariable
	}
	if err != nil || file == "" {
		if spread != 1 {
			t.Pattern, t.Name = &plan.Traffic{Uniform: 1 - spread}, fmt.Sprint("spread ", spread)
		}
		return t, err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return t, usagef("%s: %w", matrixVariable, err)
	}
	matrix, last, err := readMatrix(data, scale)
	if err != nil {
		return t, usagef("the matrix in %s: %w", file, err)
	}
	if flags.Changed("minbytes") && len(c.Plan.Sizes) > 1 && flags.Changed("maxbytes") {
		return t, usagef("%s gives the only size, so -b/--minbytes must equal -e/--maxbytes", matrixVariable)
	}
	if c.Plan.Sizes = []int{c.sweep.most}; flags.Changed("maxbytes") {
		t.MostBytes = cmp.Or(c.sweep.most, 1)
	}
	digest := sha256.Sum256(fmt.Append(nil, matrix))
	t.Pattern, t.Name, t.End = &plan.Traffic{Matrix: matrix}, fmt.Sprintf("matrix %x", digest[:4]), fmt.Sprintf("%s ends at line %d", file, last)
	return t, nil
}
