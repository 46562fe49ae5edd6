package compare

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// recorded makes a launch for each time, a second apart, of the rows that a function gives.
func recorded(first int, times []float64, rows func(us float64) []results.Row) (launches []*series.Launch) {
	for i, us := range times {
		record := &results.Record{Status: results.OK, Started: time.Unix(int64(first+i), 1), Results: rows(us)}
		launches = append(launches, series.Digest(record, "file"))
	}
	return launches
}

func pingRow(transport string, us float64) results.Row {
	return results.Row{Test: "pingpong", Transport: transport, Bytes: 8, Metric: results.HalfRoundTrip, TimeUS: results.Times{Mean: &us, Median: &us}}
}

func TestSlowerHostsAreNoRegressionAndNoPass(t *testing.T) {
	side := func(first int, slowdown, hosts float64) []*series.Launch {
		return recorded(first, scaled(slowdown, near25...), func(us float64) []results.Row {
			row, ns := pingRow("tcp", us), 100*hosts
			if hosts > 0 {
				row.Probes = &results.Probes{FlagNs: &ns, SyscallNs: &ns, CopyNs: &ns}
			}
			return []results.Row{row}
		})
	}
	base := side(0, 1, 1)
	expect(t, against(base, side(10, 1.3, 1.3)), 4, "time +30.0%; the hosts were slower too")
	expect(t, against(base, side(10, 1.3, 1)), 3, "the hosts do not explain")
	expect(t, against(base, side(10, 9, 1.3)), 3)
	expect(t, against(side(0, 1, 0), side(10, 1.3, 1.3)), 3)
	expect(t, against(base, side(10, 0.7, 0.7)), 0, "no change", "the hosts were faster too")
	expect(t, against(base, side(10, 0.7, 0.35)), 4, "too little evidence", "the hosts were faster too")
	expect(t, against(base, side(10, 1, 0.5)), 4, "faster by more than this row did")
	expect(t, against(base, side(10, 0.8, 0.5)), 4)
	expect(t, against(base, side(10, 1.3, 0.5)), 3)
	inTurn := side(10, 1.3, 1.3)
	inOrder("abbaabbaab", base, inTurn)
	expect(t, against(base, inTurn), 3)
}

func TestCountersAreListedBesideARegression(t *testing.T) {
	side := func(first int, slowdown float64, moved ...results.Counter) []*series.Launch {
		return recorded(first, scaled(slowdown, near25...), func(us float64) []results.Row {
			row := pingRow("ofi", us)
			row.Counters = moved
			return []results.Row{row}
		})
	}
	usual := results.Counter{Host: "n1", Device: "mlx5_0", Name: "port_xmit_wait", Change: 900}
	lost := results.Counter{Host: "n2", Device: "mlx5_1", Name: "packet_seq_err", Change: 7}
	r := against(side(0, 1, usual), side(10, 2, usual, lost))
	expect(t, r, 3, "in 5 new launches: n2 mlx5_1: 35 retransmits asked for by the peer (packet_seq_err) against 0 in the baseline's 5; n1")
	if len(r.Findings[0].Counters) != 2 {
		t.Errorf("%+v", r.Findings)
	}
	if text := against(side(0, 1), side(10, 2, lost)).Findings[0].Text; !strings.HasSuffix(text, "(packet_seq_err)") {
		t.Errorf("a baseline that read no counters has a count: %s", text)
	}
}

func TestLaunchesWithoutRows(t *testing.T) {
	ping := func(us float64) []results.Row { return []results.Row{pingRow("tcp", us)} }
	base, fresh := recorded(0, near25, ping), recorded(10, near25, ping)
	empty := recorded(20, make([]float64, 9), func(float64) []results.Row { return nil })
	expect(t, against(base, slices.Concat(fresh[:1], empty)), 1, "1 new launch against", "has no rows")
	expect(t, against(slices.Concat(base, empty), fresh), 0, "left out of base: file: it has no rows")
	checked := series.Digest(&results.Record{Status: results.OK, Checks: make([]results.Check, 1)}, "check")
	expect(t, against(append(base, checked), append(fresh, checked)), 0, "5 new launches against 5", "not judged: 1 new launch of check")
	expect(t, against([]*series.Launch{checked}, []*series.Launch{checked}), 1, "only launches of check or doctor")
}

func TestLogsStoredWithoutRanksStillCompare(t *testing.T) {
	logs := func(ranks int, slowdown, busFactor float64) (launches []*series.Launch) {
		for _, us := range scaled(slowdown, near25...) {
			row, alg, bus := pingRow("nccl", us), 100e9, 100e9*busFactor
			if busFactor > 0 {
				row.BytesPerS, row.BusBytesPerS = &alg, &bus
			}
			record := &results.Record{Status: results.OK, Source: &results.Source{}, Ranks: make([]results.Rank, ranks), Results: []results.Row{row}}
			launches = append(launches, series.Digest(record, "log"))
		}
		return launches
	}
	stored := logs(0, 1, 0)
	expect(t, against(stored, logs(8, 2, 0)), 3, "taken to have that of the new side: pingpong on nccl, 8 ranks")
	expect(t, against(slices.Concat(stored, logs(8, 1.002, 0)), logs(8, 1.001, 0)), 0, "10, 5")
	expect(t, against(slices.Concat(stored, logs(8, 1, 0)), logs(8, 2, 0)), 3, "5 new launches against 5")
	expect(t, against(stored, slices.Concat(logs(8, 1, 0), logs(4, 1, 0))), 1, "no row is in common")
	expect(t, against(stored, slices.Concat(logs(8, 2, 0), logs(0, 1.001, 0))), 4, "not in base")
	expect(t, against(logs(0, 1, 1.75), logs(8, 2, 1.75)), 3)
	expect(t, against(logs(0, 1, 1.5), logs(8, 2, 1.75)), 1, "no row is in common")
	expect(t, against(logs(4, 1, 0), logs(8, 1, 0)), 1, "no row is in common")
}

func TestAnInterruptedBurnInCounts(t *testing.T) {
	burnIn := func(us float64, cycles int) []*series.Launch {
		record := &results.Record{Status: results.Interrupted}
		for cycle := range cycles {
			record.Results = append(record.Results, pingRow("tcp", us))
			record.Results[cycle].Cycle = cycle
		}
		return []*series.Launch{series.Digest(record, "burn-in")}
	}
	history := recorded(0, slices.Repeat(near25, 10), func(us float64) []results.Row { return []results.Row{pingRow("tcp", us)} })
	expect(t, against(history, burnIn(50, 9)), 3, "its finished cycles are used")
	expect(t, against(history, burnIn(25, 1)), 1, "interrupted")
}

func across(d Dimension, launches ...[]*series.Launch) *Result {
	return Across(d, slices.Concat(launches...), Options{})
}

func TestVariantsOfOneLaunchArePairs(t *testing.T) {
	launches := recorded(0, drifting, func(us float64) (rows []results.Row) {
		for i, v := range []results.Variant{{Signal: "strong", Credit: "check"}, {Signal: "strong", Credit: "skip"},
			{Signal: "weak", Credit: "check"}, {Signal: "weak", Credit: "skip"}} {
			row := pingRow("ofi", us*[]float64{1.2, 1.2, 1, 1}[i])
			row.Variant, row.TookEffect = v, map[string]bool{"signal": true, "credit": false}
			rows = append(rows, row)
		}
		return rows
	})
	expect(t, across("signal", launches), 0, "of 2 rows, 2 slower", "(strong, credits skipped), 8 bytes: time +20.0% for strong against weak")
	expect(t, across("credit", launches), 0, "of 2 rows, 2 unchanged", "for check against skip", "no effect on this path")
	expect(t, across("signal", launches[:1]), 4, "2 unsettled")
	expect(t, across("transport", launches), 4, "too little evidence: there is only one transport")
}

func TestAcrossLaunches(t *testing.T) {
	side := func(first int, slowdown float64, transport, engine, algorithm string) []*series.Launch {
		return recorded(first, scaled(slowdown, near25...), func(us float64) []results.Row {
			row := pingRow(transport, us)
			row.Engine, row.Algorithm, row.Options.AutoAlgorithm = engine, strings.TrimPrefix(algorithm, "chose "), algorithm == "chose ring"
			return []results.Row{row}
		})
	}
	shm, tcp := side(0, 1, "shm", "direct", "direct"), side(10, 3, "tcp", "queue", "direct")
	expect(t, across("transport", shm, tcp, side(20, 2, "ucx", "queue", "direct"), side(30, 9, "tcp", "queue", "ring")), 0, "of 2 rows",
		"+200.0% for tcp against shm", "+100.0% for ucx against shm", "the engine differs too: queue against direct", "no other transport")
	expect(t, across("transport", tcp, shm, side(20, 1.5, "shm", "queue", "direct")), 0, "-66.7% for shm against tcp", "-50.0% for shm against tcp")
	expect(t, across("transport", shm, tcp, side(20, 1.5, "shm", "queue", "direct")), 0, "of 1 row", "+100.0% for tcp against shm")
	expect(t, across("algorithm", shm, tcp, side(20, 2, "shm", "direct", "ring"), side(30, 0.5, "shm", "direct", "chose ring")), 0,
		"+100.0% for ring against direct", "-50.0% for auto against direct")
	expect(t, against(shm, tcp), 1, "--across transport")
	if problem := against(shm, side(10, 1, "shm", "queue", "direct")).Problems[0]; problem != "no row is in common with base" {
		t.Error(problem)
	}

	later := side(10, 2, "shm", "direct", "direct")
	for i := range shm {
		shm[i].Labels, later[i].Labels = map[string]string{"mtu": "9000"}, map[string]string{"mtu": "1500"}
	}
	later[0].Status = results.Failed
	expect(t, across("label:mtu", shm, later), 0, "for 1500 against 9000", "left out: file (failed)", "5, 4")
}

func TestAcrossNamesALaunchWithoutTheLabel(t *testing.T) {
	launches := latencies(25, 26, 27)
	launches[0].Labels, launches[1].Labels, launches[2].File = map[string]string{"mtu": "1500"}, map[string]string{"mtu": "9000"}, "bare.json"
	expect(t, across("label:mtu", launches), 4, "bare.json has no label mtu")
	expect(t, across("label:night", launches), 4, "too little evidence: no row has a label:night")
}
