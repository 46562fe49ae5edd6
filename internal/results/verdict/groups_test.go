package verdict

import (
	"testing"

	"github.com/ginbench/ginbench/results"
)

func groupsOf(sizes []int, us []float64) *results.Record {
	record := new(results.Record)
	for colour, size := range sizes {
		for range size {
			record.Ranks = append(record.Ranks, results.Rank{Rank: len(record.Ranks), Group: &colour})
		}
		record.Results = append(record.Results, results.Row{Group: &colour, TimeUS: results.Times{Mean: &us[colour]}})
	}
	return record
}

func TestAGroupIsSetOnlyAgainstThoseOfItsSize(t *testing.T) {
	slowest := SlowestGroup(groupsOf([]int{2, 1, 2, 3, 1}, []float64{4, 0.01, 8, 100, 1}))
	if slowest.Group != 2 {
		t.Errorf("the slowest is group %d", slowest.Group)
	}
	if slowest.Ratio < 1.999 || slowest.Ratio > 2.001 {
		t.Errorf("the ratio is %v", slowest.Ratio)
	}
	if slowest := SlowestGroup(groupsOf([]int{2, 1}, []float64{4, 0.01})); slowest != nil {
		t.Errorf("against a group of one, got %+v", slowest)
	}
}
