package nccltests

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ginbench/ginbench/internal/cli/cells"
)

const (
	maxMatrixBytes = 256 << 20
	maxCellBytes   = 1 << 46
)

// readMatrix reads the traffic of alltoallv: a line for each sender, with its bytes for each receiver. As in
// nccl-tests, they are scaled and then rounded down to 16. It also returns the number of the last row's line.
func readMatrix(name string, scale float64) (matrix [][]int, last int, err error) {
	rows, err := cells.ReadFile(name, maxMatrixBytes)
	if err != nil {
		return nil, 0, err
	}
	// A first row or column of 0, 1, 2 and so on is a heading only if the matrix is square without it.
	labelled, firstRowCounts, firstColumnCounts := false, false, true
	for line, texts := range rows {
		if matrix == nil && !cells.IsNumber(texts[0]) && countsRanks(texts[1:]) {
			labelled = true
			continue
		}
		if matrix == nil && isTitle(texts) {
			continue
		}
		if firstRowCounts && len(matrix) == 1 && len(texts) == len(matrix[0])+1 { // the heading's corner was blank
			matrix, labelled, firstRowCounts = nil, true, false
		}
		firstRowCounts = firstRowCounts || !labelled && matrix == nil && countsRanks(texts)
		firstColumnCounts = firstColumnCounts && namesRank(texts[0], len(matrix))
		if labelled && !firstColumnCounts {
			return nil, 0, fmt.Errorf("line %d starts with %.40q, and must start with its rank, %d", line, texts[0], len(matrix))
		} else if labelled {
			texts = texts[1:]
		}
		row, err := readRow(texts, scale)
		switch {
		case err != nil:
			return nil, 0, fmt.Errorf("line %d: %w", line, err)
		case matrix != nil && len(row) != len(matrix[0]):
			return nil, 0, fmt.Errorf("line %d has %d numbers, but line %d has %d", line, len(row), last, len(matrix[0]))
		case len(matrix) > len(row):
			return nil, 0, fmt.Errorf("line %d is row %d, but a row has %d numbers and the matrix must be square", line, len(matrix)+1, len(row))
		}
		matrix, last = append(matrix, row), line
	}
	switch {
	case matrix == nil:
		return nil, 0, errors.New("it has no numbers")
	case !labelled && firstRowCounts && len(matrix) == len(matrix[0])+1:
		matrix = matrix[1:]
	case !labelled && firstColumnCounts && len(matrix) > 1 && len(matrix) == len(matrix[0])-1:
		for i := range matrix {
			matrix[i] = matrix[i][1:]
		}
	case len(matrix) != len(matrix[0]):
		return nil, 0, fmt.Errorf("it ends at line %d with %d rows of %d numbers, and must be square", last, len(matrix), len(matrix[0]))
	}
	return matrix, last, nil
}

func isTitle(texts []string) bool {
	return strings.IndexFunc(strings.Join(texts, ""), unicode.IsLetter) == 0 && !slices.ContainsFunc(texts, cells.IsNumber)
}

// namesRank takes a label such as 3 or rank3.
func namesRank(cell string, rank int) bool {
	number, err := strconv.ParseFloat(strings.TrimLeftFunc(cell, func(c rune) bool { return unicode.IsLetter(c) || c == ' ' || c == '_' }), 64)
	return err == nil && number == float64(rank)
}

func countsRanks(texts []string) bool {
	for rank, cell := range texts {
		if !namesRank(cell, rank) {
			return false
		}
	}
	return len(texts) > 1
}

func readRow(texts []string, scale float64) ([]int, error) {
	row := make([]int, 0, len(texts))
	for _, cell := range texts {
		bytes, err := strconv.ParseFloat(cell, 64)
		switch {
		case !cells.IsNumber(cell):
			return nil, fmt.Errorf("%.40q is not a number of bytes; the file takes plain numbers, one kind of separator, and comments after \"# \"", cell)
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
