package e2e_test

import (
	"math"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

func TestCollectivesTouchTheirBuffersOnlyOnTheHostByDefault(t *testing.T) {
	const brief = " -b 1K -e 1K -n 2 -w 0 --format json"
	require := func(t *testing.T, words string, want bool) {
		for _, row := range start(t, words).exits(0).record().Results {
			if row.Options.Touch != want {
				t.Errorf("%s: touch is %v", words, row.Options.Touch)
			}
		}
	}
	require(t, "ginbench all_reduce --placement both"+brief, true)
	require(t, "ginbench all_reduce --touch=false"+brief, false)
	require(t, "ginbench barrier -n 2 -w 0 --format json", false)
	start(t, asProgram(t, "all_reduce_perf")+" -b 1K -e 1K -n 2").exits(0).prints("variant touched")
	t.Run("groups", func(t *testing.T) {
		needs.Time(t)
		require(t, "ginbench alltoall --np 4 --split MOD2"+brief, true)
		require(t, "ginbench alltoall --np 4 --load incast"+brief, true)
	})
	t.Run("gpu", func(t *testing.T) {
		needs.Time(t)
		require(t, withGPUs(t, 2)+"ginbench all_reduce"+brief, false)
	})
}

func TestAGroupOfOneHasNoFigure(t *testing.T) {
	record := start(t, "ginbench scatter --np 3 --split &0x2 -b 1K -e 1K -n 2 -w 0 --format json").exits(0).record()
	if len(record.Results) != 1 {
		t.Fatalf("got %d rows", len(record.Results))
	}
	if group := *record.Results[0].Group; group != 0 {
		t.Errorf("the row is of group %d", group)
	}
	if record.SlowestGroup != nil {
		t.Errorf("the slowest group is %+v", record.SlowestGroup)
	}
	start(t, "ginbench scatter --split MOD2").exits(2).says("each rank in a group of its own")
	if bus := *start(t, "ginbench broadcast --np 1 -b 1K -e 1K -n 2 --format json").exits(0).record().Results[0].BusBytesPerS; bus != 0 {
		t.Errorf("one rank has a bus bandwidth of %v", bus)
	}
}

func TestMoreMemoryThanTheHostHasIsRefused(t *testing.T) {
	for _, words := range []string{"bw --arena 16384G", "all_reduce --arena 16384G", "reg --transport shm --mem_type host -e 16384G"} {
		start(t, "ginbench "+words).exits(1).says("not enough memory")
	}
}

// The property of package bench's test of that name, for the benchmarks that no fake can carry.
func TestTheFiguresOfEveryBenchmarkAgree(t *testing.T) {
	needs.Time(t)
	require := func(t *testing.T, rows []results.Row, messages float64) {
		t.Helper()
		if len(rows) == 0 {
			t.Fatal("no rows")
		}
		for _, row := range rows {
			us := row.TimeUS
			if *us.Min > min(*us.Median, *us.Mean) || *us.Max < max(*us.Median, *us.Mean) {
				t.Errorf("%s: min %v, median %v, mean %v, max %v", row.Test, *us.Min, *us.Median, *us.Mean, *us.Max)
			}
			if got := *row.MsgsPerS * *us.Mean / 1e6; math.Abs(got/messages-1) > 1e-9 {
				t.Errorf("%s: the rate gives %v messages in the mean time, want %v", row.Test, got, messages)
			}
		}
	}
	rowsOf := func(t *testing.T, words string) []results.Row {
		return start(t, words+" --format json").exits(0).record().Results
	}
	require(t, rowsOf(t, "ginbench bw --gin_op get -b 7 -e 7 -n 150 -w 3 --gin_tx_depth 1 -c 3"), 3)
	require(t, rowsOf(t, "ginbench reg --transport shm --mem_type host -e 4K -n 7"), 2)
	t.Run("mpi", func(t *testing.T) {
		debianMPIs[0].binding(t)
		require(t, debianMPIs[0].rows(t, 2, "all_reduce -b 1K -e 1K -z 3", 1), 1)
	})
	t.Run("gpu", func(t *testing.T) {
		const stream = "ginbench bw --gin_bd -c 2 -b 64 -e 64 -n 5 -w 0"
		require(t, rowsOf(t, withGPUs(t, 1)+stream), 4)
		require(t, rowsOf(t, withGPUs(t, 2)+stream), 4)
	})
}
