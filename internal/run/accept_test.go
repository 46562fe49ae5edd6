package run

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

func TestOnlyThePageOfAFinishedRunIsFinal(t *testing.T) {
	a := &Accept{Page: filepath.Join(t.TempDir(), "page.html"), Began: time.Now().Add(-time.Second)}
	for _, finished := range []time.Time{{}, time.Now()} {
		record := &results.Record{Finished: finished}
		record.Acceptance = acceptance.Judge(record, links.Terms{})
		if err := a.writePage(record); err != nil {
			t.Fatal(err)
		}
		if final := a.hasFinalPage(); final == finished.IsZero() {
			t.Errorf("the page of a run that finished at %v is final: %v", finished, final)
		}
	}
}

func TestTheScheduleOfLargeJobs(t *testing.T) {
	for _, hosts := range []int{16, 128, 1024} {
		s := schedule{hostCount: hosts, ranks: 8 * hosts, rails: Split{"MOD", 8}, onGPU: true, sizes: []int{1 << 10, 128 << 10, 16 << 20}, largest: 16 << 30}
		var total float64
		for _, stage := range s.stages() {
			total += stage.ExpectedS
		}
		t.Logf("%d hosts: %.0f s, %v", hosts, total, s.stages()[1].ExpectedS)
		if total > 30*60 {
			t.Errorf("%d hosts take %.0f s, but the example asks Slurm for 30 minutes", hosts, total)
		}
	}
}

func TestEveryUnusedPortGoesToTheNearestRank(t *testing.T) {
	var all []results.Host
	var ranks [][]member
	for h, name := range []string{"a", "b"} {
		host := results.Host{Name: name}
		for i := range 4 {
			host.Ports = append(host.Ports, results.Port{Name: fmt.Sprint(name, i)})
		}
		all, ranks = append(all, host), append(ranks, []member{
			{Rank: 2 * h, NIC: name + "0", Distances: map[string]topology.Distance{name + "3": topology.SYS}},
			{Rank: 2*h + 1, NIC: name + "2", Distances: map[string]topology.Distance{name + "1": topology.SYS}}})
	}
	got := fmt.Sprint(unusedRails(all, ranks, func(results.Port) bool { return true }))
	if want := "[{1 map[0:a1 2:b1]} {1 map[1:a3 3:b3]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAGPUTakesNoUnusedPortBeyondTheCPU(t *testing.T) {
	ports := []results.Port{{Name: "own"}, {Name: "near"}, {Name: "socket"}, {Name: "far"}}
	rank := []member{{NIC: "own", Distances: map[string]topology.Distance{"own": topology.PIX, "near": topology.PXB, "socket": topology.PHB, "far": topology.SYS}}}
	other := []member{{Rank: 1, NIC: "own", Distances: rank[0].Distances}}
	got := unusedRails([]results.Host{{Name: "a", Ports: ports}, {Name: "b", Ports: ports}}, [][]member{rank, other}, func(results.Port) bool { return true })
	if len(got) != 1 || got[0].NICs[0] != "near" {
		t.Errorf("got %v, want only the near one", got)
	}
}
