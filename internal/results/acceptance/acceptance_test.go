package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/results"
)

func to[T any](value T) *T { return &value }

// run is a made-up acceptance of healthy nodes, each with 2 GPUs and 2 NICs of 50 GB/s.
type run struct {
	results.Record
	Terms
}

func healthy(hosts int) *run { return shaped(hosts, 2, 2) }

// shaped has any number of GPUs, which share the NICs evenly.
func shaped(hosts, gpus, nics int) *run {
	r := &run{results.Record{Status: results.OK}, Terms{Threshold: 0.3, Done: Rails}}
	r.Checks = []results.Check{{Name: "node/pcie_width", Outcome: results.Pass}, {Name: "gin/puts", Transport: "ofi", Outcome: results.Pass}}
	device := results.Options{LocalMemory: "device", RemoteMemory: "device"}
	for rank := range gpus * hosts {
		host := fmt.Sprint("n", rank/gpus, ".cluster")
		if rank%gpus == 0 {
			r.Hosts = append(r.Hosts, Host{Name: host, Node: fmt.Sprint("n", rank/gpus), GPUs: gpus, Ports: make([]string, nics)})
		}
		r.Ranks = append(r.Ranks, results.Rank{Rank: rank, Host: host, Group: to(rank % gpus), GPU: &results.GPU{UUID: fmt.Sprint(rank), NVLinkPeers: []string{"switch"}},
			NIC: &results.NIC{Name: fmt.Sprint("ib", rank%gpus*nics/gpus), GbitPerS: to(400.0), LinkLayer: "InfiniBand"}})
		for other := range rank {
			if other%gpus == rank%gpus || other/gpus == rank/gpus {
				row := results.Row{Test: "pairs", Transport: "shm+ofi", Pair: &[2]int{other, rank}, Options: device, BytesPerS: to(48e9),
					TimeUS: results.Times{Median: to(2.0)}, Counters: []results.Counter{}}
				row.Options.StreamBytes = 16 << 20
				r.Results = append(r.Results, row)
			}
		}
	}
	var rails []*int
	for rail := range gpus {
		rails = append(rails, &rail)
	}
	for _, groups := range [][]*int{{nil}, rails} {
		for _, test := range []string{"all_reduce", "alltoall"} {
			for _, group := range groups {
				row := results.Row{Test: test, Transport: "nccl", Bytes: 1 << 30, Options: device, Group: group, Wrong: to(int64(0)),
					TimeUS: results.Times{Mean: to(3e4)}, BusBytesPerS: to(45e9)}
				if group == nil && test == "all_reduce" {
					row.BusBytesPerS = to(90e9)
				}
				r.Results = append(r.Results, row)
			}
		}
	}
	return r
}

func (r *run) eachPair(change func(*results.Row)) {
	for i := range r.Results {
		if r.Results[i].Pair != nil {
			change(&r.Results[i])
		}
	}
}

// scale changes the collectives of a rail, or with -1 those of the whole job.
func (r *run) scale(test string, rail int, factor float64) {
	for _, row := range r.Results {
		if row.Pair == nil && strings.HasPrefix(row.Test, test) && (row.Group == nil && rail < 0 || row.Group != nil && *row.Group == rail) {
			*row.BusBytesPerS *= factor
		}
	}
}

func (r *run) noLineRate() {
	for _, rank := range r.Ranks {
		rank.NIC.GbitPerS = nil
	}
}

func (r *run) virtual() {
	for _, rank := range r.Ranks {
		rank.NIC.Virtual = true
	}
}

func (r *run) pairsAt(rate float64) { r.eachPair(func(row *results.Row) { row.BytesPerS = &rate }) }

func TestVerdicts(t *testing.T) {
	busAtLeast := func(gbPerS float64, variant string) []compare.Limit {
		return []compare.Limit{{Test: "all_reduce", Variant: variant, MinBusGBPerS: &gbPerS}}
	}
	counter := func(name string) []results.Counter {
		return []results.Counter{{Host: "n1.cluster", Device: "ib0", Name: name, Change: 1}}
	}
	for name, c := range map[string]struct {
		hosts  int
		change func(*run)
		want   string // the verdict, the nodes to drain, and the start of the first criterion with that verdict
	}{
		"healthy":                  {4, func(*run) {}, "accepted"},
		"two hosts at line rate":   {2, func(*run) {}, "accepted"},
		"alike, with no line rate": {3, (*run).noLineRate, "accepted"},
		"two, with no line rate":   {2, (*run).noLineRate, "cannot_tell  Speed of the network"},
		"two, with virtual NICs":   {2, (*run).virtual, "cannot_tell  Speed of the network"},
		"one host":                 {1, func(r *run) { r.Results = r.Results[:3] }, "cannot_tell  Speed of the network"},
		"all at half rate":         {4, func(r *run) { r.pairsAt(24e9) }, "rejected  Links between hosts, against their line"},
		"all virtual and crawling": {4, func(r *run) { r.virtual(); r.pairsAt(1e9) }, "cannot_tell  Links between hosts, against their line"},
		"above the line rate":      {4, func(r *run) { r.pairsAt(60e9) }, "cannot_tell  Links between hosts, against their line"},
		"most pairs slow": {4, func(r *run) { r.noLineRate(); r.pairsAt(5e9); r.Results[1].BytesPerS = to(48e9) },
			"cannot_tell  Links between hosts, against one"},
		"TCP short of the line rate": {4, func(r *run) {
			r.OnlyHost = true
			r.eachPair(func(row *results.Row) { row.Transport, row.BytesPerS = "shm+tcp", to(3e9) })
		}, "cannot_tell  Links between hosts, against their line"},
		"a suspect NIC": {4, func(r *run) {
			r.Results[1].Suspect, r.Suspects = true, []results.Suspect{{Kind: results.SuspectNIC, Hosts: []string{"n1.cluster"}}}
		}, "rejected n1 Links between hosts, against one"},
		"loss everywhere": {4, func(r *run) { r.eachPair(func(row *results.Row) { row.Counters = counter("packet_seq_err") }) }, "cannot_tell  Packet loss"},
		"congestion":      {4, func(r *run) { r.eachPair(func(row *results.Row) { row.Counters = counter("port_xmit_wait") }) }, "accepted"},
		"a link flaps":    {4, func(r *run) { r.Results[len(r.Results)-1].Counters = counter("link_downed") }, "rejected n1 Links stay up"},
		"doctor's finding": {4, func(r *run) {
			r.Checks = append(r.Checks, results.Check{Outcome: results.Fail, Host: "n2.cluster", Drain: true}, results.Check{Outcome: results.Fail, Host: "n3.cluster", Drain: true})
		}, "rejected n[2-3] Health"},
		"doctor's advice":          {4, func(r *run) { r.Checks = append(r.Checks, results.Check{Outcome: results.Fail, Host: "n2.cluster"}) }, "accepted"},
		"a failed check":           {4, func(r *run) { r.Checks[1].Outcome = results.Fail }, "rejected  Conformance"},
		"no check ran":             {4, func(r *run) { r.Checks[1].Outcome = results.Skip }, "cannot_tell  Conformance"},
		"GPUs without a rank":      {4, func(r *run) { r.Hosts[2].GPUs = 8 }, "cannot_tell  GPUs and NICs"},
		"host memory between":      {4, func(r *run) { r.Results[1].Options.LocalMemory = "" }, "cannot_tell  GPUs and NICs"},
		"TCP though there is RDMA": {4, func(r *run) { r.eachPair(func(row *results.Row) { row.Transport = "shm+tcp" }) }, "cannot_tell  GPUs and NICs"},
		"a slow all_reduce":        {4, func(r *run) { r.scale("all_reduce", -1, 0.5) }, "rejected  Speed of all_reduce"},
		"a slow alltoall":          {4, func(r *run) { r.scale("alltoall", -1, 0.5) }, "cannot_tell  Speed of alltoall"},
		"a slow rail":              {4, func(r *run) { r.scale("", 1, 0.7) }, "rejected  Rails"},
		"a rail that is slow once": {4, func(r *run) { r.scale("all_reduce", 1, 0.7) }, "accepted"},
		"rails that are apart":     {4, func(r *run) { r.RailOnly, r.Done = true, Pairs }, "cannot_tell  Rails reach"},
		"uneven ranks":             {4, func(r *run) { r.NoRails = "uneven" }, "cannot_tell  Rails"},
		"a limit holds":            {2, func(r *run) { r.noLineRate(); r.Limits = busAtLeast(80, "") }, "accepted"},
		"a limit is broken":        {2, func(r *run) { r.Limits = busAtLeast(95, "") }, "rejected  Limit 1: all_reduce"},
		"a limit on the rails":     {2, func(r *run) { r.Limits = busAtLeast(46, "group") }, "rejected  Limit 1: all_reduce"},
		"a limit replaces the line rate": {2, func(r *run) {
			r.pairsAt(24e9)
			r.scale("all_reduce", -1, 0.5)
			r.Limits = append(busAtLeast(40, ""), compare.Limit{Test: "pairs", Op: "put", MinGBPerS: to(20.0)})
		}, "accepted"},
		"a limit within hosts leaves the line rate": {4, func(r *run) {
			r.pairsAt(24e9)
			r.Limits = []compare.Limit{{Test: "pairs", Op: "put", Variant: "within hosts", MinGBPerS: to(20.0)}}
		}, "rejected  Links between hosts, against their line"},
		"a limit on nothing": {4, func(r *run) { r.Limits = busAtLeast(1, "typo") }, "cannot_tell  Limit 1"},
		"only a limit on latency": {2, func(r *run) {
			r.noLineRate()
			r.Limits = []compare.Limit{{Test: "pairs", Op: "", MaxBytes: to(compare.Size(8)), MaxUS: to(5.0)}}
		},
			"cannot_tell  Speed of the network"},
		"cut short": {4, func(r *run) { r.Status, r.Done = results.Interrupted, Collectives }, "cannot_tell  Every host"},
		"wrong data": {4, func(r *run) {
			r.Status, r.Failure, r.Done = results.Failed, &results.Failure{Kind: results.FailureWrongData}, Checks
		}, "rejected  Data"},
		"a lost host": {4, func(r *run) {
			r.Record, r.Done, r.Lost = results.Record{Status: results.Failed}, 0, []string{"n3.cluster"}
		}, "rejected n3 Every host"},
	} {
		r := healthy(c.hosts)
		c.change(r)
		r.eachPair(func(row *results.Row) { row.LineRateShare = linerate.Share(r.Ranks, row) })
		a := Judge(&r.Record, r.Terms)
		first := a.Criteria[slices.IndexFunc(a.Criteria, func(c results.Criterion) bool { return c.Verdict == a.Verdict })]
		if got := fmt.Sprint(a.Verdict, " ", a.DrainList, " ", first.Name); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q: %+v", name, got, c.want, first)
		}
	}
}

func TestTheExampleOfLimitsSelectsWhatAcceptMeasures(t *testing.T) {
	r := healthy(4)
	var err error
	if r.Limits, err = compare.ReadLimits("../../../examples/limits.toml"); err != nil {
		t.Fatal(err)
	}
	var got []results.Verdict
	for _, c := range Judge(&r.Record, r.Terms).Criteria {
		if strings.HasPrefix(c.Name, "Limit") {
			got = append(got, c.Verdict)
		}
	}
	if fmt.Sprint(got) != "[accepted accepted accepted rejected]" { // two rails, and two NICs where it wants eight
		t.Error(got)
	}
}

func TestHostsThatAreOnlyAlikeAreNotHealthy(t *testing.T) {
	r := healthy(4)
	r.Checks[0].Name = "hosts/kernel"
	if c := Judge(&r.Record, r.Terms).Criteria[1]; c.Name != "Health of each node" || c.Verdict != results.NotJudged {
		t.Errorf("%+v", c)
	}
}

// The rates are in GB/s: published for such nodes, or estimated from those that are.
func TestNodesOfRealShapes(t *testing.T) {
	viaCPU := func(every int) func(*run) { // at half the rate
		return func(r *run) {
			for i := every - 1; i < len(r.Ranks); i += every {
				r.Ranks[i].NIC.Distance = "PHB"
				if i < 8 {
					r.scale("", i, 0.5)
				}
			}
			r.eachPair(func(row *results.Row) {
				if row.Pair[0]/8 != row.Pair[1]/8 && r.Ranks[row.Pair[0]].NIC.Distance != "" {
					*row.BytesPerS /= 2
				}
			})
		}
	}
	efa := func(r *run) {
		for _, rank := range r.Ranks {
			rank.NIC.GbitPerS, rank.NIC.LinkLayer = to(100.0), ""
		}
	}
	for name, c := range map[string]struct {
		hosts, nics       int
		pair, whole, rail float64
		change            func(*run)
		want              results.Verdict
	}{
		"8 NICs":                             {2, 8, 47.5, 298, 46, nil, results.Accepted},
		"8 NICs at half rate":                {2, 8, 24, 298, 46, nil, results.Rejected},
		"a long ring":                        {32, 8, 47.5, 135, 44, nil, results.Accepted},
		"a long ring without GPUDirect":      {32, 8, 47.5, 60, 44, nil, results.Rejected},
		"4 NICs":                             {4, 4, 47.5, 180, 23, nil, results.Accepted},
		"4 NICs, on every second switch":     {4, 4, 47.5, 180, 23, viaCPU(2), results.Accepted},
		"those at half rate":                 {4, 4, 24, 180, 23, viaCPU(2), results.Rejected},
		"4 NICs on the CPUs":                 {4, 4, 47.5, 80, 23, viaCPU(1), results.CannotTell},
		"4 EFAs":                             {4, 4, 12, 40, 5.5, efa, results.Accepted},
		"EFAs that one endpoint cannot fill": {4, 4, 6.9, 40, 5.5, efa, results.CannotTell},
		"32 EFAs":                            {4, 32, 12, 300, 44, efa, results.Accepted},
		"32 EFAs, as fast as 8":              {4, 32, 12, 90, 11, efa, results.CannotTell},
	} {
		r := shaped(c.hosts, 8, c.nics)
		r.eachPair(func(row *results.Row) { row.BytesPerS = to(c.pair * 1e9) })
		for _, row := range r.Results {
			if row.Pair == nil && row.Group == nil && row.Test == "all_reduce" {
				*row.BusBytesPerS = c.whole * 1e9
			} else if row.Pair == nil {
				*row.BusBytesPerS = c.rail * 1e9
			}
		}
		if c.change != nil {
			c.change(r)
		}
		r.eachPair(func(row *results.Row) { row.LineRateShare = linerate.Share(r.Ranks, row) })
		if a := Judge(&r.Record, r.Terms); a.Verdict != c.want || a.DrainList != "" {
			t.Errorf("%s: %+v", name, a)
		}
	}
}
