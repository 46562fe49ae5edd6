package e2e_test

import (
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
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
	start(t, "ginbench scatter --split MOD2").exits(2).says("leave each rank alone")
	if bus := *start(t, "ginbench broadcast --np 1 -b 1K -e 1K -n 2 --format json").exits(0).record().Results[0].BusBytesPerS; bus != 0 {
		t.Errorf("one rank has a bus bandwidth of %v", bus)
	}
}

func TestMoreMemoryThanTheHostHasIsRefused(t *testing.T) {
	for _, words := range []string{"bw --arena 16384G", "all_reduce --arena 16384G", "reg --transport shm --mem_type host -e 16384G"} {
		start(t, "ginbench "+words).exits(1).says("not enough memory")
	}
}
