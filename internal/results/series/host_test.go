package series

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestHostsExplainOnlyWhatTheyCan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	launches := func(n int, time, flag, syscall float64) (all []Reading) {
		noisy := func(value float64) float32 { return float32(value * math.Exp(0.01*r.NormFloat64())) }
		for range n {
			all = append(all, Reading{float64(noisy(time)), Probes{noisy(50 * flag), noisy(100 * syscall), noisy(70), 1}})
		}
		return all
	}
	usual := launches(10, 1, 1, 1)
	for _, c := range []struct {
		name, transport string
		before, after   []Reading
		explainedBy     string // a probe, or none
	}{
		{"the cores moved", "shm", usual, launches(10, 4, 4, 1), "flag"},
		{"and moved back", "shm", launches(10, 4, 4, 1), usual, "flag"},
		{"a busy neighbour", "tcp", usual, launches(10, 1.2, 1, 1.15), "syscall"},
		{"a regression", "shm", usual, launches(10, 1.08, 1, 1), ""},
		{"a regression on a faster host", "shm", usual, launches(10, 1.1, 0.5, 0.9), ""},
		{"a throttled link while the cores moved", "tcp", usual, launches(10, 4, 4, 1), ""},
		{"a regression in a mode that the baseline knows", "shm", append(launches(3, 1.2, 4, 1), usual...), launches(10, 2, 4, 1), ""},
	} {
		shift, got := CompareHosts(Curve{Transport: c.transport}, Median, c.before, c.after, 0.05), ""
		if shift.Explains {
			got = shift.Probe
		}
		if got != c.explainedBy {
			t.Errorf("%s: explained by %q, want %q: %s", c.name, got, c.explainedBy, shift)
		}
	}
	if got := CompareHosts(Curve{}, Median, []Reading{{Time: 1}, {Time: 1}, usual[0]}, usual, 0.05); got != nil {
		t.Errorf("without probes on most of a side: %+v", *got)
	}
}

func sweep(status results.Status, cycles int, us ...float64) *results.Record {
	record := &results.Record{Status: status, Ranks: make([]results.Rank, 2)}
	for cycle := range cycles {
		for i := range us {
			record.Results = append(record.Results, results.Row{Test: "latency", Bytes: 2048 << i, Cycle: cycle, TimeUS: results.Times{Mean: &us[i]},
				Probes: &results.Probes{SyscallNs: &us[i]}})
		}
	}
	return record
}

func TestAHostExplainsNothingOfAGPUsOwnWork(t *testing.T) {
	record := sweep(results.OK, 1, 5)
	record.Ranks[0].GPU = &results.GPU{}
	for engine, want := range map[string]Probes{"direct": {}, "proxy": {syscallProbe: 5}} {
		record.Results[0].Engine = engine
		if Digest(record, "").Points[0].Probes != want {
			t.Errorf("%s: want %v", engine, want)
		}
	}
}

func TestAnInterruptedRunCountsAfterAWholeCycle(t *testing.T) {
	for _, c := range []struct {
		status, want results.Status
		cycles       int
	}{{results.Interrupted, results.OK, 2}, {results.Interrupted, results.Interrupted, 1}, {results.Failed, results.Failed, 2}} {
		if got := Digest(sweep(c.status, c.cycles, 1, 2), "").Status; got != c.want {
			t.Errorf("%s after %d cycles counts as %s", c.status, c.cycles, got)
		}
	}
}

func TestASizeFarSlowerThanTheNextIsNamed(t *testing.T) {
	if got := Digest(sweep(results.OK, 2, 2, 90, 3, 4), "").OddSizes(); !strings.HasPrefix(got, "4K bytes took 30 times as long as 8K bytes") {
		t.Error(got)
	}
	if got := Digest(sweep(results.OK, 1, 2, 6, 3, 400), "").OddSizes(); got != "" {
		t.Error(got)
	}
}

func TestTheScatterOfSteadyProbesExcusesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	launches := func(time float64) (all []Reading) {
		noisy := func(value float64) float32 { return float32(value * math.Exp(0.05*r.NormFloat64())) }
		for range 10 {
			all = append(all, Reading{time, Probes{noisy(50), noisy(100), noisy(70), 1}})
		}
		return all
	}
	excused := 0
	for range 200 {
		if CompareHosts(Curve{}, Median, launches(1), launches(1.1), 0.05).Explains {
			excused++
		}
	}
	if excused > 20 {
		t.Errorf("10%% slower is put down to unchanged hosts %d times in 200", excused)
	}
}

func TestAHostExplainsLittleOfAnRDMANICsWork(t *testing.T) {
	ns := 5.0
	for _, c := range []struct {
		transport, host string
		bytes           int64
		want            Probes
	}{{"ofi", "birch", 8, Probes{0, 5}}, {"ofi", "birch", 1 << 20, Probes{}}, {"ofi", "ash", 1 << 20, Probes{5, 5}}, {"tcp", "birch", 1 << 20, Probes{5, 5}}} {
		nic := &results.NIC{Name: "mlx5_0", LinkLayer: "InfiniBand"}
		record := &results.Record{Ranks: []results.Rank{{Host: "ash", NIC: nic}, {Host: c.host, NIC: nic}},
			Results: []results.Row{{Transport: c.transport, Bytes: c.bytes, Probes: &results.Probes{FlagNs: &ns, SyscallNs: &ns}}}}
		if got := Digest(record, "").Points[0].Probes; got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}
