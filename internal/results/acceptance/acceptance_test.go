package acceptance

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/results"
)

// machine describes like hosts, and what was measured on them. Rates of parts are in Gb/s, and figures in GB/s.
type machine struct {
	hosts, gpus, ports  int
	port                results.Port
	nic, nvlink         float64
	rack, bridged       bool
	distance            string
	inside, across, bus float64
	bytes               int64
}

var (
	ib    = results.Port{RDMA: true, LinkLayer: "InfiniBand"}
	efa   = results.Port{RDMA: true}
	veth  = results.Port{Virtual: true}
	terms = links.Terms{Threshold: 0.3}
)

func ptr[Value any](v Value) *Value { return &v }

func h100(hosts int, bus float64, bytes int64) machine {
	return machine{hosts: hosts, gpus: 8, ports: 8, port: ib, nic: 400, nvlink: 3825, inside: 335, across: 47.5, bus: bus, bytes: bytes}
}

func (m machine) with(change func(*machine)) machine {
	change(&m)
	return m
}

func (m machine) record() *results.Record {
	r, perHost, memory := &results.Record{Status: results.OK}, max(m.gpus, 1), ""
	if m.gpus > 0 {
		memory = "device"
	}
	for _, name := range []results.StageName{results.StagePairs, results.StageCheck, results.StageCollectives} {
		r.Stages = append(r.Stages, results.Stage{Name: name, Finished: time.Unix(1, 0)})
	}
	r.Checks = []results.Check{{Name: "gin/puts", Transport: "verbs", Outcome: results.Pass}}
	for h := range m.hosts {
		host := results.Host{Name: fmt.Sprint("n", h)}
		for i := range m.ports {
			port := m.port
			port.Name, port.GbitPerS = fmt.Sprint("nic", i), &m.nic
			host.Ports = append(host.Ports, port)
			r.PortUse = append(r.PortUse, results.PortUse{Host: host.Name, Port: port.Name, PairsBytes: ptr[int64](1e12), CollectivesBytes: ptr[int64](1e12)})
		}
		for i := range perHost {
			rank := results.Rank{Host: host.Name, NIC: &results.NIC{Name: fmt.Sprint("nic", i*m.ports/perHost), Distance: m.distance}}
			if m.gpus > 0 {
				gpu := results.HostGPU{PCI: fmt.Sprint("gpu", i), NVLinkGbitPerS: &m.nvlink, NVLinks: map[string]int{results.NVSwitch: 18}}
				if m.bridged {
					gpu.NVLinks, gpu.PCIeGbitPerS = map[string]int{fmt.Sprint("gpu", i^1): 12}, ptr(252.0)
				}
				if m.rack {
					gpu.NVLinkDomain = "rack"
				}
				host.GPUs, rank.GPU = append(host.GPUs, gpu), &results.GPU{PCI: gpu.PCI}
			}
			r.Ranks = append(r.Ranks, rank)
		}
		r.Hosts = append(r.Hosts, host)
	}
	pair := func(a, b int, nic string, rate float64) {
		r.Results = append(r.Results, results.Row{Test: "pairs", Op: "signal", Transport: "shm+verbs", Metric: results.HalfRoundTrip, Pair: &[2]int{a, b},
			BytesPerS: ptr(rate * 1e9), TimeUS: results.Times{Median: ptr(2.0)}, Options: results.Options{StreamBytes: 16 << 20, LocalMemory: memory},
			Link: &results.Link{NICs: [2]string{nic, nic}, Confirmed: true}})
	}
	for h := range m.hosts {
		for other := h + 1; other < m.hosts; other++ {
			for i := range m.ports {
				pair(h*perHost+i*perHost/m.ports, other*perHost+i*perHost/m.ports, fmt.Sprint("nic", i), m.across)
			}
		}
		for a := range m.gpus {
			for b := a + 1; b < m.gpus; b++ {
				if m.bridged && a^b != 1 {
					pair(h*perHost+a, h*perHost+b, "", 20)
				} else {
					pair(h*perHost+a, h*perHost+b, "", m.inside)
				}
			}
		}
	}
	r.Results = append(r.Results, results.Row{Test: "all_reduce", Metric: results.SlowestRank, Bytes: cmp.Or(m.bytes, 16<<20), Iters: 10, Wrong: new(int64),
		BusBytesPerS: ptr(m.bus * 1e9), TimeUS: results.Times{Mean: ptr(1.0)}, Options: results.Options{LocalMemory: cmp.Or(memory, "host")}})
	return r
}

func wantVerdict(t *testing.T, a *results.Acceptance, verdict results.Verdict, drain string) {
	t.Helper()
	if a.Verdict != verdict {
		t.Errorf("%s, want %s: %s", a.Verdict, verdict, a.Summary)
	}
	if a.DrainList != drain {
		t.Errorf("drains %q, want %q: %+v", a.DrainList, drain, a.Drain)
	}
}

// changePairs passes the hosts of each pair between hosts.
func changePairs(r *results.Record, change func(row *results.Row, a, b int)) *results.Record {
	perHost := len(r.Ranks) / len(r.Hosts)
	for i := range r.Results {
		if row := &r.Results[i]; row.Pair != nil && row.Pair[0]/perHost != row.Pair[1]/perHost {
			change(row, row.Pair[0]/perHost, row.Pair[1]/perHost)
		}
	}
	return r
}

// The bus bandwidths of the first twelve are published ones. The other figures are estimates.
func TestHealthyMachinesAreAcceptedAndNotAtThreeFifths(t *testing.T) {
	b200 := func(m *machine) { m.nvlink, m.inside = 7200, 610 }
	tray := func(m *machine) { m.gpus, m.ports, m.nvlink, m.inside, m.distance = 4, 4, 7650, 640, "PHB" }
	for name, m := range map[string]machine{
		"H100":                    h100(1, 460, 16<<30),
		"H200":                    h100(1, 482, 16<<30),
		"H200 without NVLS":       h100(1, 368, 16<<30),
		"H100 nodes":              h100(4, 450, 16<<30),
		"8 H100 nodes with SHARP": h100(8, 366, 1<<30),
		"B200":                    h100(1, 846, 16<<30).with(b200),
		"4 B200 on EFA":           h100(4, 362, 1<<30).with(b200).with(func(m *machine) { m.port = efa }),
		"GB200 rack":              h100(18, 681, 1<<30).with(tray).with(func(m *machine) { m.rack = true }),
		"GB300 rack":              h100(18, 937, 16<<30).with(tray).with(func(m *machine) { m.rack = true }),
		"GB300 between racks":     h100(4, 200, 16<<30).with(tray),
		"GB200 rack at its best":  h100(18, 770, 8<<30).with(tray).with(func(m *machine) { m.rack = true }),
		"4 B200 on EFA at 16G":    h100(4, 382, 16<<30).with(b200).with(func(m *machine) { m.port = efa }),
		"64 H100 nodes":           h100(64, 330, 8<<30),
		"H800":                    h100(4, 155, 1<<30).with(func(m *machine) { m.nvlink, m.inside = 1700, 160 }),
		"p5":                      h100(4, 350, 1<<30).with(func(m *machine) { m.port, m.ports, m.nic, m.across = efa, 32, 100, 11.8 }),
		"bonded RoCE":             h100(4, 350, 1<<30).with(func(m *machine) { m.port.Members, m.across = 2, 24.5 }),
		"four planes":             h100(4, 700, 4<<30).with(b200).with(func(m *machine) { m.port.Members, m.nic, m.across = 4, 800, 24 }),
		"NVLink bridges": h100(4, 16, 1<<30).with(func(m *machine) {
			m.bridged, m.nvlink, m.inside, m.ports, m.nic, m.across = true, 2400, 250, 2, 200, 23
		}),
	} {
		t.Run(name, func(t *testing.T) {
			if m.hosts == 1 { // whose NICs could not be covered
				m.ports = 0
			}
			wantVerdict(t, Judge(m.record(), terms), results.Accepted, "")
			m.bus *= 0.6
			if a := Judge(m.record(), terms); a.Verdict == results.Accepted || a.DrainList != "" {
				t.Errorf("with NCCL at 60%%: %s %s", a.Verdict, a.DrainList)
			}
			m.inside, m.across = 0.6*m.inside, 0.6*m.across
			if a := Judge(m.record(), terms); a.Verdict != results.Rejected {
				t.Errorf("wholly at 60%%: %s: %s", a.Verdict, a.Summary)
			}
		})
	}
}

func TestTheFigureNamesItsNarrowestPart(t *testing.T) {
	m := machine{hosts: 3, ports: 1, port: ib, nic: 800, across: 50, bus: 10}
	m.port.CPUGbitPerS = ptr(504.0)
	a := Judge(m.record(), terms)
	wantVerdict(t, a, results.Accepted, "")
	if got := a.Nodes[0].Rails[0].Expected.Part; got != results.PartPCIe {
		t.Errorf("800G on a Gen5 uplink is bound by %s", got)
	}
}

func TestSlowMachinesAreRejectedWithoutDrainingANode(t *testing.T) {
	listed := changePairs(h100(4, 90, 1<<30).with(func(m *machine) { m.across = 12 }).record(), func(row *results.Row, _, _ int) {
		row.Link.NICs = [2]string{"nic0:1,nic1:1", "nic0:1,nic1:1"}
	})
	for name, record := range map[string]*results.Record{
		"a list of NICs": listed,
		"64 nodes":       h100(64, 100, 8<<30).record(),
		"p5":             h100(4, 70, 1<<30).with(func(m *machine) { m.port, m.ports, m.nic, m.across = efa, 32, 100, 11.8 }).record(),
		"a rack":         h100(18, 102, 1<<30).with(func(m *machine) { m.gpus, m.ports, m.nvlink, m.inside, m.rack = 4, 4, 7650, 640, true }).record(),
	} {
		t.Run(name, func(t *testing.T) { wantVerdict(t, Judge(record, terms), results.Rejected, "") })
	}
}

func TestLatencyThatSwitchesExplainDrainsNobody(t *testing.T) {
	for _, c := range []struct {
		hosts, first int
		near, far    float64
	}{{16, 12, 2, 3}, {40, 32, 2, 3}, {40, 32, 2.8, 3.7}} {
		for _, known := range []bool{false, true} {
			r := changePairs(machine{hosts: c.hosts, ports: 1, port: ib, nic: 400, across: 48, bus: 10}.record(), func(row *results.Row, a, b int) {
				row.TimeUS.Median = &c.near
				if a < c.first && b >= c.first {
					row.TimeUS.Median = &c.far
				}
			})
			for h := 0; known && h < c.hosts; h++ {
				r.Hosts[h].Switches = []string{"spine", fmt.Sprint("leaf", h/c.first)}
			}
			wantVerdict(t, Judge(r, terms), results.Accepted, "")
			wantVerdict(t, Judge(changePairs(r, func(row *results.Row, a, _ int) {
				if a == 0 {
					row.TimeUS.Median = ptr(*row.TimeUS.Median + 3)
				}
			}), terms), results.Rejected, "n0")
		}
	}
}

func TestALimitAppliesToEveryLink(t *testing.T) {
	r := machine{hosts: 6, ports: 1, port: veth, nic: 10, across: 0.048, bus: 0.04}.record()
	wantVerdict(t, Judge(r, terms), results.CannotTell, "")
	limited := links.Terms{Threshold: 0.3, Limits: []compare.Limit{{Test: "pairs", MinGBPerS: ptr(0.043)}}}
	wantVerdict(t, Judge(r, limited), results.Accepted, "")
	changePairs(r, func(row *results.Row, a, b int) {
		if a == 2 || b == 2 {
			row.BytesPerS = ptr(0.038e9)
		}
	})
	wantVerdict(t, Judge(r, limited), results.Rejected, "n2")
}

func TestALimitOnOneCollectiveExcusesNoOther(t *testing.T) {
	r := h100(4, 370, 8<<30).record()
	slow := r.Results[len(r.Results)-1]
	slow.Test, slow.BusBytesPerS = "alltoall", ptr(5e9)
	r.Results = append(r.Results, slow)
	limited := links.Terms{Threshold: 0.3, Limits: []compare.Limit{{Test: "all_reduce", MaxUS: ptr(10.0)}}}
	wantVerdict(t, Judge(r, limited), results.CannotTell, "")
	limited.Limits = append(limited.Limits, compare.Limit{Test: "alltoall", MaxUS: ptr(10.0)})
	wantVerdict(t, Judge(r, limited), results.Accepted, "")
}

func TestNoNodeIsAcceptedInARunThatWasCutShort(t *testing.T) {
	r := h100(4, 370, 8<<30).record()
	r.Status, r.Failure = results.Failed, &results.Failure{Kind: results.FailureDied, Hosts: []string{"n1"}}
	a := Judge(r, terms)
	wantVerdict(t, a, results.Rejected, "n1")
	if got := a.Nodes[0].Verdict; got != results.CannotTell {
		t.Errorf("the verdict on n0 is %s", got)
	}
}

func TestWhatIsNotCoveredIsNamed(t *testing.T) {
	for want, change := range map[string]func(*results.Record){
		"GPU spare": func(r *results.Record) { r.Hosts[0].GPUs = append(r.Hosts[0].GPUs, results.HostGPU{PCI: "spare"}) },
		"spare":     func(r *results.Record) { r.Hosts[0].Ports = append(r.Hosts[0].Ports, results.Port{Name: "spare"}) },
		"nic2":      func(r *results.Record) { r.PortUse[2].PairsBytes = nil },
		"nic1":      func(r *results.Record) { r.PortUse[1].PairsBytes = ptr[int64](4096) },
	} {
		r := h100(4, 450, 16<<30).record()
		change(r)
		a := Judge(r, terms)
		wantVerdict(t, a, results.CannotTell, "")
		if got := a.Nodes[0].Uncovered; !slices.Equal(got, []string{want}) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestOneHostLeavesItsNICsUncovered(t *testing.T) {
	a := Judge(h100(1, 460, 16<<30).record(), terms)
	wantVerdict(t, a, results.CannotTell, "")
	if got := a.Nodes[0].Uncovered; len(got) != 8 {
		t.Errorf("not covered: %v", got)
	}
}

func TestADumpSaysNothingOfTheNodes(t *testing.T) {
	r := h100(4, 450, 16<<30).record()
	r.Environment = map[string]string{"GINBENCH_SYSFS": "dump"}
	wantVerdict(t, Judge(r, terms), results.CannotTell, "")
}

func TestCollectivesMustTakeThePorts(t *testing.T) {
	for _, counted := range []*int64{ptr[int64](1 << 20), nil} {
		r := h100(4, 450, 16<<30).record()
		for i := range r.PortUse {
			r.PortUse[i].CollectivesBytes = counted
		}
		wantVerdict(t, Judge(r, terms), results.CannotTell, "")
	}
}

func TestAClusterNearTheMarkDrainsOnlyAHostThatStandsOut(t *testing.T) {
	for rate, drain := range map[float64]string{39.5: "", 35: "n2"} {
		r := changePairs(h100(6, 300, 16<<30).with(func(m *machine) { m.across = 41 }).record(), func(row *results.Row, a, b int) {
			if a == 2 || b == 2 {
				row.BytesPerS = ptr(rate * 1e9)
			}
		})
		wantVerdict(t, Judge(r, terms), results.Rejected, drain)
	}
}

func TestTwoRacksAreHeldToAllTheirNICs(t *testing.T) {
	for _, c := range []struct {
		bus   float64
		mnnvl string
		want  results.Verdict
	}{{750, "", results.Accepted}, {200, "", results.CannotTell}, {200, "0", results.Accepted}} {
		r := h100(36, c.bus, 16<<30).with(func(m *machine) { m.gpus, m.ports, m.nvlink, m.inside = 4, 4, 7650, 640 }).record()
		r.Environment = map[string]string{"NCCL_MNNVL_ENABLE": c.mnnvl}
		for h, host := range r.Hosts {
			for i := range host.GPUs {
				host.GPUs[i].NVLinkDomain = fmt.Sprint("rack", h/18)
			}
		}
		wantVerdict(t, Judge(r, terms), c.want, "")
	}
}

func TestFiguresThatDoNotRepeatAreTooNoisy(t *testing.T) {
	noisy, recovered := h100(4, 450, 16<<30).record(), h100(4, 100, 16<<30).record()
	noisy.Results[0].Link.Noise = 0.5
	again := recovered.Results[len(recovered.Results)-1]
	again.Cycle, again.BusBytesPerS = 1, ptr(450e9)
	recovered.Results = append(recovered.Results, again)
	for _, r := range []*results.Record{noisy, recovered} {
		if a := Judge(r, terms); !a.TooNoisy {
			t.Errorf("%s: %s", a.Verdict, a.Summary)
		}
	}
}

func TestTheDrainListNamesNoOtherHost(t *testing.T) {
	r := &results.Record{Status: results.Failed, Failure: &results.Failure{Kind: results.FailureDied, Hosts: []string{"n[1-3],x y", "ALL", "n7"}}}
	a := Judge(r, terms)
	wantVerdict(t, a, results.Rejected, "n7")
	if len(a.Drain) != 3 {
		t.Errorf("%+v", a.Drain)
	}
}
