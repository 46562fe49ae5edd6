package doctor

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

func oneSwitch(t *testing.T) (tr *tree, upstream string) {
	tr = sysfstest.New(t, 1)
	upstream = tr.Bridge(tr.RootPort(0))
	tr.GPU(tr.Bridge(upstream))
	return tr, upstream
}

func setLink(tr *tree, dir, speed, width string) {
	for _, which := range []string{"/current", "/max"} {
		tr.Write(dir+which+"_link_speed", speed+" GT/s PCIe")
		tr.Write(dir+which+"_link_width", width)
	}
}

func bonded(tr *tree, upstream, name, speed string) {
	tr.NIC(tr.Bridge(upstream), name, "Ethernet", 200)
	tr.Write(tr.Port(name)+"/gid_attrs/ndevs/0", "b_"+name)
	tr.Write("class/net/b_"+name+"/speed", speed)
	tr.Link("class/net/b_"+name+"/lower_if_"+name, "class/net/if_"+name)
}

// withPlanes gives a card 4 ports of which 2 and 4 are planes, and a virtual function that has both.
func withPlanes(tr *tree, upstream string) {
	slot := tr.Bridge(upstream)
	tr.NIC(slot, "pf", "Ethernet", 200)
	for n, state := range []string{"1: DOWN", "4: ACTIVE", "1: DOWN", "4: ACTIVE"} {
		for file, line := range map[string]string{"state": state, "rate": "200 Gb/sec (2X NDR)", "link_layer": "Ethernet"} {
			tr.Write(fmt.Sprintf("class/infiniband/pf/ports/%d/%s", n+1, file), line)
		}
	}
	tr.NIC(slot, "vf", "Ethernet", 400)
	tr.Link(tr.Dir("vf")+"/physfn", tr.Dir("pf"))
	setLink(tr, tr.Dir("vf"), "0", "0")
	setLink(tr, tr.Dir("pf"), "64.0", "16")
}

func rounded(x *float64) int {
	if x == nil {
		return 0
	}
	return int(math.Round(*x))
}

func TestThePortsOfAHost(t *testing.T) {
	type port struct {
		name                     string
		gbps, members, pcie, cpu int
		down                     bool
	}
	for name, c := range map[string]struct {
		build func(tr *tree, upstream string)
		want  []port
	}{
		"a bond":        {func(tr *tree, s string) { bonded(tr, s, "b0", "400000") }, []port{{"b0", 400, 2, 504, 504, false}}},
		"with a backup": {func(tr *tree, s string) { bonded(tr, s, "b0", "200000") }, []port{{"b0", 200, 0, 504, 504, false}}},
		"planes":        {withPlanes, []port{{"vf", 400, 2, 968, 504, false}}},
		"a front end beside the GPUs' own": {func(tr *tree, s string) {
			tr.GPU(tr.Bridge(s))
			bonded(tr, s, "b0", "400000")
			bonded(tr, s, "b1", "400000")
			tr.NIC(tr.Bridge(s), "a0", "Ethernet", 400)
			tr.Write("class/infiniband/a0/board_id", "MT_0000001069")
		}, []port{{"b0", 400, 2, 504, 504, false}, {"b1", 400, 2, 504, 504, false}}},
		"several to a GPU, in a VM": {func(tr *tree, s string) {
			tr.NIC(tr.Bridge(s), "efa0", "Unknown", 100)
			tr.NIC(tr.Bridge(s), "efa1", "Unknown", 100)
			setLink(tr, tr.Dir("efa1"), "0", "0")
			setLink(tr, tr.Dir(s), "2.5", "1")
			inVM(tr)
		}, []port{{"efa0", 100, 0, 504, 0, false}, {"efa1", 100, 0, 0, 0, false}}},
		"Slingshot": {func(tr *tree, _ string) {
			tr.Slingshot(tr.RootPort(0), 0, "up")
			tr.Slingshot(tr.RootPort(0), 1, "down")
			setLink(tr, tr.Dir("cxi0"), "16.0", "4")
		}, []port{{"cxi0", 200, 0, 63, 63, false}, {"cxi1", 0, 0, 504, 504, true}}},
		"interfaces": {func(tr *tree, _ string) {
			for name, state := range map[string]string{"eth0": "up", "eth1": "lowerlayerdown", "docker0": "down"} {
				tr.Write("class/net/"+name+"/operstate", state)
				tr.Write("class/net/"+name+"/speed", "10000")
			}
			tr.Write("class/net/docker0/bridge/stp_state", "0")
		}, []port{{"eth0", 10, 0, 0, 0, false}, {"eth1", 0, 0, 0, 0, true}}},
	} {
		tr, upstream := oneSwitch(t)
		c.build(tr, upstream)
		var got []port
		for _, p := range inventory("n1", topology.Read(tr.Root), false, nil, []string{"docker0", "eth0", "eth1"}).Ports {
			got = append(got, port{p.Name, rounded(p.GbitPerS), p.Members, rounded(p.PCIeGbitPerS), rounded(p.CPUGbitPerS), p.Down})
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestADeadSlingshotNICIsFoundAndGivenToNoRank(t *testing.T) {
	tr := sysfstest.New(t, 2)
	for node, state := range []string{"up", "down"} {
		tr.GPU(tr.RootPort(node))
		tr.Slingshot(tr.RootPort(node), node, state)
	}
	expect(t, Judge([]Report{report(tr, "n1")}), "drain node/port_state n1 cxi1: the port is DOWN (interface hsn1)")
	host := topology.Read(tr.Root)
	if got := host.Choose([]topology.Rank{{GPU: tr.GPUs[1]}}, host.Ports())[0]; got.Name() != "cxi0" {
		t.Errorf("the rank is given %s", got.Name())
	}
}

func TestTheGPUsOfAHost(t *testing.T) {
	tr := small(t)
	tr.Write(tr.Dir(tr.GPUs[0])+"/current_link_speed", "2.5 GT/s PCIe") // it is idle
	setLink(tr, up(tr, tr.GPUs[0], 2), "16.0", "16")
	grace := tr.GPU(tr.RootPort(0))
	tr.Write(up(tr, grace, 1)+"/vendor", "0x10de")
	gpus := inventory("n1", topology.Read(tr.Root), false, []nvml.Health{
		{PCI: tr.GPUs[0], Links: &nvml.Links{Up: 18, MBps: 50000, Peers: map[string]int{results.NVSwitch: 18}}, Fabric: &nvml.Fabric{Domain: "ab.7"}},
		{PCI: tr.GPUs[1], Links: &nvml.Links{Down: 12}},
	}, nil).GPUs
	for name, c := range map[string][2]any{
		"PCIe":      {rounded(gpus[0].PCIeGbitPerS), 504},
		"CPU":       {rounded(gpus[0].CPUGbitPerS), 252},
		"root port": {gpus[0].RootPort, filepath.Base(up(tr, tr.GPUs[0], 3))},
		"NVLink":    {rounded(gpus[0].NVLinkGbitPerS), 7200},
		"peers":     {gpus[0].NVLinks, map[string]int{results.NVSwitch: 18}},
		"domain":    {gpus[0].NVLinkDomain, "ab.7"},
		"no NVLink": {gpus[1].NVLinkGbitPerS, new(float64)},
		"on Grace":  {gpus[2], results.HostGPU{PCI: grace}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
}

func TestSlurmsSwitches(t *testing.T) {
	for given, want := range map[[2]string][]string{{"", ""}: nil, {"n1", "node"}: nil, {"top..leaf.n1", "switch.switch.switch.node"}: {"top", "leaf"},
		{"leaf.n1.site", "switch.node"}: {"leaf"}, {"rack1.n1", "block.node"}: nil} {
		if got := switches(given[0], given[1]); !slices.Equal(got, want) {
			t.Errorf("%q: got %q", given, got)
		}
	}
}
