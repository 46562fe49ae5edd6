package series

import (
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestAStoredGroupOfOneHasNoFigure(t *testing.T) {
	record := &results.Record{Status: results.OK, Ranks: make([]results.Rank, 3)}
	for group, means := range [][]float64{{4, 4}, {0.01}} {
		record.Results = append(record.Results, results.Row{Test: "scatter", Bytes: 1024, Group: &group, RankMeanUS: means,
			Metric: results.SlowestRank, TimeUS: results.Times{Mean: &means[0]}})
	}
	if points := Digest(record, "").Points; len(points) != 1 {
		t.Errorf("there are %d points, want only that of the group of two", len(points))
	}
}
