package nccltests

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ginbench/ginbench/internal/cli/cells"
)

const maxCellBytes = 1 << 46

// readMatrix reads the traffic of alltoallv: a line for each sender, with its bytes for each receiver. As in
// nccl-tests, they are scaled and then rounded down to 16. It also returns the number of the last row's line.
func readMatrix(data []byte, scale float64) (matrix [][]int, last int, err error) {
	rows, err := cells.Rows(data)
	if err != nil {
		return nil, 0, err
	}
	for line, texts := range rows {
		row, err := readRow(texts, scale)
		switch {
		case err != nil:
			return nil, 0, fmt.Errorf("line %d: %w", line, err)
		case matrix != nil && len(row) != len(matrix[0]):
			return nil, 0, fmt.Errorf("line %d has %d numbers, but line %d has %d", line, len(row), last, len(matrix[0]))
		}
		matrix, last = append(matrix, row), line
	}
	if matrix == nil {
		return nil, 0, errors.New("it has no numbers")
	}
	if len(matrix) != len(matrix[0]) {
		return nil, 0, fmt.Errorf("it ends at line %d with %d rows of %d numbers, and must be square", last, len(matrix), len(matrix[0]))
	}
	return matrix, last, nil
}

func readRow(texts []string, scale float64) (row []int, err error) {
	for _, cell := range texts {
		bytes, err := strconv.ParseFloat(cell, 64)
		switch {
		case !cells.IsNumber(cell):
			return nil, fmt.Errorf("%.40q is not a number of bytes; the file takes plain numbers, one kind of separator, and a heading only after \"# \"", cell)
		case bytes < 0:
			return nil, fmt.Errorf("%s is negative", cell)
		case err != nil || bytes*scale > maxCellBytes:
			return nil, fmt.Errorf("%.40s is too large", cell)
		case scale == 1 && cells.IsAmbiguous(cell):
			return nil, fmt.Errorf("%s could be thousands or a fraction; write whole bytes, without a point", cell)
		}
		row = append(row, int(bytes*scale)&^15)
	}
	return row, nil
}
