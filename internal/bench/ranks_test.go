package bench

import (
	"testing"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/results"
)

func TestRanksThatShareACPUHaveNoStraggler(t *testing.T) {
	rowOf := func(summaries []rankSummary) results.Row {
		row := results.Row{TimeUS: results.Times{Mean: known(10)}}
		addRanks(&row, &kernel.Collective{}, summaries, 1)
		return row
	}
	summaries := []rankSummary{
		{ElapsedNs: 10e3, WaitedNs: known(9e3)},
		{ElapsedNs: 10e3, WaitedNs: known(4e3)},
		{ElapsedNs: 10e3, WaitedNs: known(9e3)},
	}
	if got := rowOf(summaries).Straggler; got == nil || *got != (results.Straggler{Rank: 1, ExcessUS: 5}) {
		t.Errorf("with a CPU for each rank, the straggler is %+v", got)
	}
	summaries[0].SharesCPU, summaries[2].SharesCPU = true, true
	if row := rowOf(summaries); row.Straggler != nil || len(row.RankMeanUS) != 3 || len(row.RankWaitingUS) != 3 {
		t.Errorf("straggler %+v, means %v, waiting %v", row.Straggler, row.RankMeanUS, row.RankWaitingUS)
	}
}

func TestRanksThatDoNotTimeTheirWaitsHaveNoStraggler(t *testing.T) {
	row := results.Row{TimeUS: results.Times{Mean: known(10)}}
	addRanks(&row, &kernel.Collective{}, []rankSummary{{ElapsedNs: 10e3}, {ElapsedNs: 4e3}}, 1)
	if row.Straggler != nil {
		t.Errorf("the straggler is %+v", row.Straggler)
	}
}
