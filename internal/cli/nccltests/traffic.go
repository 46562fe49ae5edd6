package nccltests

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"os"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/run"
)

// MatrixVariable names the file of alltoallv's traffic.
const MatrixVariable = "NCCL_TESTS_ALLTOALLV_MATRIX_FILE"

// ReadTraffic takes the variables of alltoallv.
func ReadTraffic() (t run.Traffic, err error) {
	const spreadVariable, scaleVariable = "NCCL_TESTS_ALLTOALLV_SPREAD", "NCCL_TESTS_ALLTOALLV_MATRIX_SCALE"
	spread, scale := 1.0, 1.0
	summary := refusedFlag{harmless: "0", instead: "the record that -J writes has each rank's time"}
	err = cmp.Or(
		read(spreadVariable, &spread, upTo(1, "a number from 0 to 1")),
		read(scaleVariable, &scale, upTo(math.MaxFloat64, "a factor of at least 0")),
		read("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", new(string), func(text string) (string, error) { return text, summary.Set(text) }))
	file := os.Getenv(MatrixVariable)
	if file == "" && scale != 1 {
		t.Warning = scaleVariable + " has no effect without " + MatrixVariable
	} else if file != "" && spread != 1 {
		t.Warning = spreadVariable + " has no effect with " + MatrixVariable
	}
	if err != nil || file == "" {
		if spread != 1 {
			t.Pattern, t.Name = &plan.Traffic{Uniform: 1 - spread}, fmt.Sprint("spread ", spread)
		}
		return t, err
	}
	matrix, last, err := readMatrix(file, scale)
	if err != nil {
		return t, fmt.Errorf("%s: the matrix in %s: %w", MatrixVariable, file, err)
	}
	digest := sha256.Sum256(fmt.Append(nil, matrix))
	t.Pattern, t.Name, t.End = &plan.Traffic{Matrix: matrix}, fmt.Sprintf("matrix %x", digest[:4]), fmt.Sprintf("%s ends at line %d", file, last)
	return t, nil
}
