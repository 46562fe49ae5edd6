package report

import (
	"fmt"
	"math"
	"testing"

	"github.com/ginbench/ginbench/internal/results/series"
)

func TestEachPairIsColouredAgainstItsOwnClass(t *testing.T) {
	var links []series.Link
	for pair, us := range map[[2]int]float64{{0, 2}: 0.1, {4, 6}: 0.2, {0, 4}: 2, {0, 6}: 2.1, {2, 4}: 9, {2, 6}: math.NaN()} {
		links = append(links, series.Link{Pair: pair, Hosts: [2]string{fmt.Sprint(pair[0] / 4), fmt.Sprint(pair[1] / 4)}, LatencyUS: us})
	}
	grid := heatGrid([]int{0, 2, 4, 6}, links, func(l series.Link) float64 { return l.LatencyUS })
	if got := fmt.Sprint(grid); got != "[[0 1 1 1] [1 0 4 5] [1 4 0 3] [1 5 3 0]]" {
		t.Error(got)
	}
}
