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
	// Of several links between two ranks, the worst shows, and so does a suspect whose best try was sound.
	across := [2]string{"0", "1"}
	links = append(links, series.Link{Pair: [2]int{2, 4}, Hosts: across, LatencyUS: 2}, series.Link{Pair: [2]int{0, 6}, Hosts: across, LatencyUS: 2, Suspect: true})
	grid := heatGrid([]int{0, 2, 4, 6}, links, func(l series.Link) float64 { return l.LatencyUS })
	if got := fmt.Sprint(grid); got != "[[0 1 1 2] [1 0 5 6] [1 5 0 4] [2 6 4 0]]" {
		t.Error(got)
	}
}
