package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

func TestTotalsOfCounters(t *testing.T) {
	tr := small(t)
	for _, c := range []struct {
		name, file    string
		first, second string
		want          string
	}{
		{"a switch was rebooted every week", "counters/link_downed", "60", "2", "pass node/link_flaps"},
		{"flapping", "counters/link_downed", "3", "140", "drain node/link_flaps n1 mlx5_1: 140 times"},
		{"stuck", "counters/link_downed", "0", "255", "drain node/link_flaps n1 mlx5_1: at least 255 times"},
		{"all alike", "counters/link_downed", "255", "250", "advice node/link_flaps n1 mlx5_0\nadvice node/link_flaps n1 mlx5_1"},
		{"unreadable", "counters/link_downed", "0", "N/A (no PMA)", "skip node/link_flaps n1: no count\nskip node/port_errors"},
		{"some errors", "counters/symbol_error", "0", "900", "pass node/port_errors n1: since the counters were reset: mlx5_1 symbol_error 900"},
		{"full", "counters/port_xmit_discards", "65535", "65535", "advice node/port_errors n1 mlx5_0,mlx5_1: counters have stopped"},
		{"congestion is no error", "counters/port_xmit_wait", "0", "4294967295", "skip node/port_errors"},
		{"a year of retransmits", "hw_counters/to_retransmits", "90000", "700000", "pass node/port_errors"},
		{"one port's retransmits", "hw_counters/to_retransmits", "12", "700000", "advice node/port_errors n1 mlx5_1: 700000 retransmits"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for nic, value := range map[string]string{"mlx5_0": c.first, "mlx5_1": c.second} {
				tr.Write(tr.Port(nic)+"/"+c.file, value)
				defer tr.Remove(tr.Port(nic) + "/" + c.file)
			}
			expect(t, Judge([]Report{report(tr, "n1")}), strings.Split(c.want, "\n")...)
		})
	}
}

func TestCountersThatMoveWhileDoctorLooks(t *testing.T) {
	nic := &topology.NIC{Name: "mlx5_0", Dir: "mlx5_0"}
	nic.Ports = []*topology.Port{{NIC: nic, LinkLayer: "Ethernet"}}
	for _, c := range []struct {
		name string
		idle bool
		want string
	}{
		{counters.CarrierLost, false, "drain node/link_flaps"},
		{"rx_crc_errors_phy", true, "advice node/port_errors"},
		{"packet_seq_err", false, "pass node/port_errors"},
		{"hni_llr_tx_replay_event", true, "pass node/port_errors"},
		{"tx_prio3_pause", true, "advice node/pauses"},
		{"rx_pfc_frames", false, "pass node/pauses"},
		{counters.PauseStorms, false, "advice node/pauses"},
	} {
		n, counts := &node{Report: Report{Host: "n1"}}, []results.Counter{{Name: c.name, Change: 2}}
		n.checkCounters([]portCounts{{nic.Ports[0], counts, counts, c.idle}})
		expect(t, Judge([]Report{n.Report}), c.want)
	}
}

func TestWhatNVMLShows(t *testing.T) {
	tr := small(t)
	links := func(up int, peer string) *nvml.Links {
		return &nvml.Links{Up: up, Down: 18 - up, Peers: map[string]int{peer: up}}
	}
	on := func(host string, change func(gpus []nvml.Health)) Report {
		p := &process{}
		for _, pci := range tr.GPUs {
			p.gpus = append(p.gpus, nvml.Health{PCI: pci, Model: "H100", State: &results.GPUState{}, Links: links(18, results.NVSwitch), Fabric: &nvml.Fabric{State: nvml.Joined}, Uncorrected: new(uint64), Rows: &nvml.Rows{}})
		}
		change(p.gpus)
		return look(Request{Host: host, Root: tr.Root}, p)
	}
	type gpus = []nvml.Health
	healthy, second := func(gpus) {}, " n1 GPU "+tr.GPUs[1]+": "
	all := func(up int) func(gpus) {
		return func(g gpus) { g[0].Links, g[1].Links = links(up, results.NVSwitch), links(up, results.NVSwitch) }
	}
	for name, c := range map[string]struct {
		change func(gpus)
		want   string
	}{
		"healthy":        {healthy, "pass node/nvlinks\npass node/nvlink_fabric\npass node/gpu_memory\npass node/gpu_throttle"},
		"a link down":    {func(g gpus) { g[1].Links = links(17, results.NVSwitch) }, "drain node/nvlinks" + second + "17 of"},
		"all links down": {func(g gpus) { g[1].Links = links(0, results.NVSwitch) }, "drain node/nvlinks" + second + "0 of"},
		"MIG":            {func(g gpus) { g[1].Links, g[1].MIG = links(0, results.NVSwitch), true }, "skip node/nvlinks n1: no NVLink is in use"},
		"H800":           {all(8), "skip node/nvlinks n1: some NVLinks are down"},
		"no bridges":     {all(0), "skip node/nvlinks n1: no NVLink is in use"},
		"one bridged":    {func(g gpus) { g[0].Links, g[1].Links = links(18, "0000:99:00.0"), links(0, "") }, "skip node/nvlinks n1: no NVLink is in use"},
		"not trained":    {func(g gpus) { g[1].Fabric.State = nvml.Waiting }, "drain node/nvlink_fabric" + second},
		"refused":        {func(g gpus) { g[1].Fabric.State = nvml.Refused }, "drain node/nvlink_fabric" + second},
		"degraded":       {func(g gpus) { g[1].Fabric.State = nvml.Degraded }, "drain node/nvlink_fabric" + second},
		"no fabric":      {func(g gpus) { g[1].Fabric.State = nvml.NoFabric }, "skip node/nvlink_fabric"},
		"ECC":            {func(g gpus) { *g[1].Uncorrected = 1 }, "drain node/gpu_memory" + second + "its count"},
		"row pending":    {func(g gpus) { g[1].Rows.Pending = true }, "drain node/gpu_memory" + second + "a bad row of its memory waits"},
		"row failed":     {func(g gpus) { g[1].Rows.Failed = true }, "drain node/gpu_memory" + second + "a bad row of its memory could not"},
		"unanswered":     {func(g gpus) { g[1] = nvml.Health{PCI: g[1].PCI} }, "skip node/nvlinks\nskip node/nvlink_fabric\nskip node/gpu_memory"},
		"unseen":         {func(g gpus) { g[1] = g[0] }, "skip node/nvlinks n1: NVML does not show\nskip node/nvlink_fabric\nskip node/gpu_memory\nskip node/gpu_throttle n1: NVML does not show"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, Judge([]Report{on("n1", c.change)}), strings.Split(c.want, "\n")...) })
	}
	for _, up := range []int{14, 0} {
		expect(t, Judge([]Report{on("a", healthy), on("b", all(up)), on("c", healthy)}), "drain hosts/devices b: the number of NVLinks")
	}
	tr.Write(tr.Dir(tr.GPU(tr.RootPort(0)))+"/class", "0x068000") // an NVSwitch
	tr.GPUs = tr.GPUs[:2]
	expect(t, Judge([]Report{on("n1", all(0))}), "drain node/nvlinks n1 GPU "+tr.GPUs[0], "drain node/nvlinks"+second)
}

func TestOnlyASmallerRoCEMTUDrains(t *testing.T) {
	tr := small(t)
	with := func(host, mtu string) Report {
		for _, nic := range []string{"mlx5_0", "mlx5_1"} {
			tr.Write(tr.Port(nic)+"/link_layer", "Ethernet")
			tr.Write("class/net/if_"+nic+"/mtu", mtu)
		}
		return report(tr, host)
	}
	for mtus, want := range map[[2]string]string{{"4200", "9000"}: "pass hosts/mtu", {"9000", "4192"}: "pass hosts/mtu",
		{"4200", "4191"}: "drain hosts/mtu c if_mlx5_0,if_mlx5_1: RoCE's MTU is 2048; expected 4096", {"1500", "9000"}: "advice hosts/mtu c "} {
		expect(t, Judge([]Report{with("a", mtus[0]), with("b", mtus[0]), with("c", mtus[1])}), want)
	}
}

func TestATopologyFileThatDoesNotFit(t *testing.T) {
	tr := small(t)
	t.Setenv("NCCL_TOPO_FILE", tr.Root+"/topo.xml")
	for _, c := range []struct {
		node        int
		gpus        []string
		want        string
		used, sound bool
	}{
		{1, tr.GPUs, "", true, true},
		{3, tr.GPUs, "NUMA node 3", false, false},
		{1, tr.GPUs[:1], "leaves out 1 of this host's 2 GPUs", true, false},
		{1, slices.Concat(tr.GPUs, []string{"0007:00:00.0"}), "lacks 1 of its 3", true, false},
		{1, []string{tr.GPUs[0], "0000:06:00.0"}, "lacks 1 of its 2", false, false}, // which is a NIC here
	} {
		text := fmt.Sprintf(`<system><cpu numaid="%d">`, c.node)
		for _, gpu := range c.gpus {
			text += `<pci busid="` + gpu + `" class="0x030200"/>`
		}
		tr.Write("topo.xml", text+"</cpu></system>")
		all := Judge([]Report{report(tr, "n1")})
		expect(t, all, map[bool]string{true: "pass", false: "advice"}[c.sound]+" node/topology_file")
		if found := findings(all); len(found) > 0 && !strings.Contains(found[0].Reason, c.want) {
			t.Errorf("got %s, want %s", found[0].Reason, c.want)
		}
		if followed := topology.Read(tr.Root).GPUs[0].NUMA == c.node; followed != c.used {
			t.Errorf("%s: followed is %v", c.want, followed)
		}
	}
}
