package doctor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

type tree = sysfstest.Tree

// small has two GPUs, each on a switch with a NIC, on two sockets.
func small(t testing.TB) *tree {
	tr := sysfstest.New(t, 2)
	for node := range 2 {
		upstream := tr.Bridge(tr.RootPort(node))
		tr.GPU(tr.Bridge(upstream))
		tr.NIC(tr.Bridge(upstream), fmt.Sprint("mlx5_", node), "InfiniBand", 400)
	}
	return tr
}

func up(tr *tree, device string, levels int) string {
	return filepath.Join(tr.Dir(device), strings.Repeat("../", levels))
}

func down(tr *tree, nic string) {
	tr.Write(tr.Port(nic)+"/state", "1: DOWN")
	tr.Write(tr.Port(nic)+"/phys_state", "2: Polling")
	tr.Write(tr.Port(nic)+"/rate", "10 Gb/sec (4X SDR)")
}

func management(tr *tree, name string) {
	tr.NIC(tr.RootPort(0), name, "Ethernet", 25)
	tr.Write(tr.Dir(name)+"/infiniband/"+name+"/board_id", "MT_0000000531")
	tr.Write(tr.Dir(name)+"/infiniband/"+name+"/fw_ver", "26.35.1012")
}

// secondSocket adds an active port as the next function of a card.
func secondSocket(tr *tree, first, name string) {
	pci := strings.TrimSuffix(tr.Dir(first), "0") + "1"
	nic := pci + "/infiniband/" + name
	for path, line := range map[string]string{"board_id": "MT_0000000838", "ports/1/state": "4: ACTIVE", "ports/1/link_layer": "InfiniBand", "ports/1/rate": "400 Gb/sec (4X NDR)"} {
		tr.Write(nic+"/"+path, line)
	}
	tr.Link(nic+"/device", pci)
	tr.Link("class/infiniband/"+name, nic)
}

// replaced makes one of eight cards another maker's board, with the same chip.
func replaced(tr *tree) {
	for n := range 8 {
		tr.Write(tr.Dir(fmt.Sprint("mlx5_", n))+"/device", "0x1021")
	}
	tr.Write("class/infiniband/mlx5_3/board_id", "DEL0000000036")
}

func TestAReplacedCardIsCounted(t *testing.T) {
	needs.Time(t)
	for _, tr := range []*tree{sysfstest.Node(t, 8), sysfstest.FlatVM(t)} {
		a, b := report(tr, "a"), report(tr, "b")
		replaced(tr)
		expect(t, Judge([]Report{a, b, report(tr, "c")}), "pass hosts/devices")
	}
}

// setACS gives each downstream port an entry for error reporting, and then one for ACS.
func setACS(tr *tree, control uint16, size int) {
	config := make([]byte, 4096)
	binary.LittleEndian.PutUint32(config[0x100:], 0x148<<20|1<<16|0x01)
	binary.LittleEndian.PutUint32(config[0x148:], 1<<16|0x0d)
	binary.LittleEndian.PutUint16(config[0x14c:], 0x7f)
	binary.LittleEndian.PutUint16(config[0x14e:], control)
	for _, device := range append([]string{"mlx5_0", "mlx5_1"}, tr.GPUs...) {
		tr.Write(up(tr, device, 1)+"/config", string(config[:size-1]))
	}
}

func inVM(tr *tree) {
	tr.Write("devices/system/cpu/modalias", "cpu:type:x86,ven0000fam0006mod008F:feature:,0000,009F,00C0")
}

func report(tr *tree, host string) Report { return look(Request{Host: host, Root: tr.Root}, nil) }

func findings(all []results.Check) []results.Check {
	return slices.DeleteFunc(slices.Clone(all), func(c results.Check) bool { return c.Outcome != results.Fail })
}

// expect takes the starts of lines such as "drain node/acs n1 mlx5_0: ...". There may be no other finding.
func expect(t *testing.T, all []results.Check, wanted ...string) {
	t.Helper()
	var lines []string
	for _, c := range all {
		word := string(c.Outcome)
		if c.Outcome == results.Fail {
			word = map[bool]string{true: "drain", false: "advice"}[c.Drain]
			if !strings.HasPrefix(c.Reason, strings.TrimSpace(c.Host+" "+c.Device)+": ") || c.Host == "" {
				t.Errorf("the reason does not name the host and device: %+v", c)
			}
		}
		line := word + " " + c.Name + " " + c.Reason
		lines = append(lines, line)
		if c.Outcome == results.Fail && !slices.ContainsFunc(wanted, func(w string) bool { return strings.HasPrefix(line, w) }) {
			t.Errorf("unwanted: %s", line)
		}
	}
	for _, w := range wanted {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, w) }) {
			t.Errorf("no %q in:\n%s", w, strings.Join(lines, "\n"))
		}
	}
}

func TestOneHost(t *testing.T) {
	eight := func(t testing.TB) *tree { return sysfstest.Node(t, 8) }
	for _, c := range []struct {
		name   string
		shape  func(testing.TB) *tree // if not small
		change func(*tree)
		want   string // lines
	}{
		{"healthy", nil, func(tr *tree) {
			setACS(tr, 0, 4096)
			tr.Write("module/nvidia_peermem/version", "550.54.15")
			tr.Write("devices/system/cpu/cpu0/cpufreq/scaling_governor", "performance")
		}, "pass node/pcie_width\npass node/pcie_speed\npass node/port_state\npass node/port_rate\npass node/acs\npass node/gpudirect\npass node/governor\n" +
			"skip node/locked_memory n1: a dump\nskip node/binding n1: a dump\nskip node/gpu_throttle n1: a dump\nskip hosts/kernel n1: a dump\nskip hosts/firmware n1: no similar host"},
		{"narrow NIC", nil, func(tr *tree) { tr.Write(tr.Dir("mlx5_1")+"/current_link_width", "8") },
			"drain node/pcie_width n1 mlx5_1: the PCIe link from 0000:0b:00.0 to 0000:0c:00.0 runs at x8; expected x16; reseat"},
		{"slow uplink", nil, func(tr *tree) { tr.Write(up(tr, "mlx5_0", 2)+"/current_link_speed", "8 GT/s") },
			"drain node/pcie_speed n1 mlx5_0,GPU 0000:04:00.0: the PCIe link from 0000:01:00.0 to 0000:02:00.0 runs at 8 GT/s; expected 32 GT/s"},
		{"idle GPU, and narrow GPU", nil, func(tr *tree) {
			tr.Write(tr.Dir(tr.GPUs[0])+"/current_link_speed", "2.5 GT/s PCIe")
			tr.Write(tr.Dir(tr.GPUs[1])+"/current_link_width", "4")
		}, "skip node/pcie_speed n1: an idle GPU\ndrain node/pcie_width n1 GPU 0000:0a:00.0: "},
		{"limited by the other end", nil, func(tr *tree) {
			tr.Write(tr.Dir("mlx5_0")+"/current_link_width", "8")
			tr.Write(up(tr, "mlx5_0", 1)+"/max_link_width", "8")
		}, "pass node/pcie_width"},
		{"other end unreadable", nil, func(tr *tree) {
			tr.Write(tr.Dir("mlx5_0")+"/current_link_width", "8")
			tr.Remove(up(tr, "mlx5_0", 1) + "/max_link_width")
		}, "skip node/pcie_width n1: below the device's best"},
		{"Grace", nil, func(tr *tree) {
			gpu := tr.GPU(tr.RootPort(0))
			tr.Write(up(tr, gpu, 1)+"/vendor", "0x10de")
			tr.Write(tr.Dir(gpu)+"/current_link_width", "1")
		}, "skip node/acs n1: on NVIDIA's CPUs"},
		{"port down", nil, func(tr *tree) { down(tr, "mlx5_1") }, "drain node/port_state n1 mlx5_1: the port is DOWN (physical state Polling); expected ACTIVE; check the cable"},
		{"port down, and no board named", nil, func(tr *tree) {
			down(tr, "mlx5_1")
			tr.Remove("class/infiniband/mlx5_0/board_id")
			tr.Remove("class/infiniband/mlx5_1/board_id")
		}, "drain node/port_state n1 mlx5_1: "},
		{"no subnet manager", nil, func(tr *tree) {
			management(tr, "mlx5_9")
			tr.Write(tr.Port("mlx5_0")+"/state", "2: INIT")
			tr.Write(tr.Port("mlx5_1")+"/state", "2: INIT")
		}, "drain node/port_state n1 mlx5_0: the port is INIT (physical state LinkUp); expected ACTIVE; the link is up\ndrain node/port_state n1 mlx5_1: "},
		{"slow port", nil, func(tr *tree) { tr.Write(tr.Port("mlx5_0")+"/rate", "200 Gb/sec (4X HDR)") },
			"drain node/port_rate n1 mlx5_0: the port runs at 200 Gb/s; expected 400 Gb/s, as on 1 of 2"},
		{"unused ports", nil, func(tr *tree) {
			management(tr, "mlx5_8")
			management(tr, "mlx5_9")
			tr.NIC(tr.RootPort(1), "mlx5_7", "InfiniBand", 400)
			down(tr, "mlx5_7")
			down(tr, "mlx5_8")
			down(tr, "mlx5_9")
		}, "pass node/port_state n1: ignored, because they seem to be unused or for management: mlx5_7, mlx5_8, mlx5_9"},
		{"one fast port among slow ones", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(tr *tree) {
			management(tr, "mlx5_0")
			management(tr, "mlx5_1")
			down(tr, "mlx5_1")
			tr.NIC(tr.RootPort(0), "mlx5_2", "InfiniBand", 400)
		}, "pass node/port_state n1: ignored, because they seem to be unused or for management: mlx5_0, mlx5_1"},
		{"InfiniBand beside faster Ethernet", nil, func(tr *tree) {
			for n := range 4 {
				tr.NIC(tr.RootPort(0), fmt.Sprint("mlx5_", 2+n), "Ethernet", 400)
			}
			down(tr, "mlx5_1")
		}, "drain node/port_state n1 mlx5_1: "},
		{"virtual functions", nil, func(tr *tree) {
			for _, name := range []string{"mlx5_2", "mlx5_3", "mlx5_4"} {
				tr.NIC(filepath.Base(up(tr, "mlx5_0", 1)), name, "InfiniBand", 400)
				tr.Link(tr.Dir(name)+"/physfn", tr.Dir("mlx5_0"))
				tr.Write(tr.Dir(name)+"/current_link_width", "0")
				down(tr, name)
			}
		}, "pass node/port_state\npass node/pcie_width"},
		{"ACS", nil, func(tr *tree) { setACS(tr, 0x1d, 4096) },
			"drain node/acs n1 GPU 0000:04:00.0,GPU 0000:0a:00.0,mlx5_0,mlx5_1: ACS redirects peer traffic at 0000:05:00.0, 0000:0b:00.0, 0000:03:00.0, 0000:09:00.0;"},
		{"ACS that only validates", nil, func(tr *tree) { setACS(tr, 0x01, 4096) }, "pass node/acs"},
		{"ACS without root", nil, func(tr *tree) { setACS(tr, 0x1d, 64) }, "skip node/acs n1: cannot read the configuration, which takes root"},
		{"ACS in a VM", nil, func(tr *tree) { setACS(tr, 0x1d, 4096); inVM(tr) }, "skip node/acs n1: a virtual machine"},
		{"no GPUDirect", nil, func(tr *tree) { tr.Write("module/nvidia/taint", "POE") }, "drain node/gpudirect n1 mlx5_0,mlx5_1: nvidia_peermem is not loaded"},
		{"dma-buf", nil, func(tr *tree) { tr.Write("module/nvidia/taint", "OE") }, "skip node/gpudirect n1: nvidia_peermem is not loaded, and only a registration"},
		{"governor", nil, func(tr *tree) {
			for cpu, name := range []string{"performance", "powersave", "powersave", "?"} {
				tr.Write(fmt.Sprintf("devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu), name)
			}
		}, "advice node/governor n1 CPU 1-2: the governor is powersave; expected performance\nskip node/governor n1: no governor"},
		{"bare", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(*tree) {}, "skip node/port_state n1: no RDMA device\nskip node/pcie_width n1: found no"},
		{"only an unused port", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(tr *tree) { management(tr, "mlx5_0"); down(tr, "mlx5_0") },
			"skip node/port_state n1: found no fabric, since these ports are down and may be unused: mlx5_0"},
		{"flat VM", sysfstest.FlatVM, func(tr *tree) {
			for _, gpu := range tr.GPUs {
				tr.Write(tr.Dir(gpu)+"/current_link_width", "8")
			}
			tr.NIC("", "mlx5_8", "InfiniBand", 100)
		}, "skip node/pcie_width n1: below the device's best\npass node/port_rate\nskip node/acs"},
		{"flat VM with faults", sysfstest.FlatVM, func(tr *tree) { tr.Write(tr.Dir(tr.GPUs[0])+"/current_link_width", "8"); down(tr, "mlx5_5") },
			"drain node/pcie_width n1 GPU 0000:01:00.0: the PCIe link of 0000:01:00.0 runs at x8\ndrain node/port_state n1 mlx5_5: "},
		{"a spare does not stand in", eight, func(tr *tree) { tr.NIC(tr.RootPort(0), "mlx5_8", "InfiniBand", 400); down(tr, "mlx5_2") }, "drain node/port_state n1 mlx5_2: "},
		{"a replaced card", eight, replaced, "pass node/port_state\npass node/port_rate"},
		{"a replaced card that is down", eight, func(tr *tree) { replaced(tr); down(tr, "mlx5_3") }, "drain node/port_state n1 mlx5_3: "},
		{"a replaced card that is slow", eight, func(tr *tree) { replaced(tr); tr.Write(tr.Port("mlx5_3")+"/rate", "100 Gb/sec (1X NDR)") }, "drain node/port_rate n1 mlx5_3: "},
		{"a replaced card that is narrow", eight, func(tr *tree) { replaced(tr); tr.Write(tr.Dir("mlx5_3")+"/current_link_width", "8") }, "drain node/pcie_width n1 mlx5_3: "},
		{"storage does not make up the number", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(tr *tree) {
			upstream := tr.Bridge(tr.RootPort(0))
			for n := range 2 {
				tr.GPU(tr.Bridge(upstream))
				tr.NIC(tr.Bridge(upstream), fmt.Sprint("mlx5_", n), "InfiniBand", 200)
			}
			tr.NIC(tr.RootPort(0), "mlx5_2", "InfiniBand", 200)
			down(tr, "mlx5_1")
		}, "drain node/port_state n1 mlx5_1: "},
		{"nor does storage on another GPU's switch", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(tr *tree) {
			for s := range 2 {
				upstream := tr.Bridge(tr.RootPort(0))
				tr.GPU(tr.Bridge(upstream))
				tr.GPU(tr.Bridge(upstream))
				for n := range 2 + s {
					tr.NIC(tr.Bridge(upstream), fmt.Sprint("mlx5_", 2*s+n), "InfiniBand", 200)
				}
			}
			down(tr, "mlx5_1")
		}, "drain node/port_state n1 mlx5_1: "},
		{"a slow port that a rank is given, though there is a spare", sysfstest.FlatVM, func(tr *tree) {
			tr.NIC("", "mlx5_8", "InfiniBand", 400)
			tr.Write(tr.Port("mlx5_3")+"/rate", "200 Gb/sec (2X NDR)")
		}, "advice node/port_rate n1 mlx5_3: ranks use this port"},
		{"a narrow card of another kind that a rank is given", nil, func(tr *tree) {
			tr.NIC(tr.RootPort(0), "mlx5_2", "InfiniBand", 400)
			tr.Write("class/infiniband/mlx5_2/board_id", "DEL0000000036")
			tr.GPU(tr.RootPort(0))
			tr.Write(tr.Dir("mlx5_2")+"/current_link_width", "8")
		}, "drain node/pcie_width n1 mlx5_2: "},
		{"states written by hand", nil, func(tr *tree) {
			tr.Write(tr.Port("mlx5_0")+"/state", "ACTIVE")
			tr.Write(tr.Port("mlx5_1")+"/state", "DOWN")
		}, "drain node/port_state n1 mlx5_1: "},
		{"a bond of the same model", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(tr *tree) {
			tr.NIC("", "mlx5_0", "Ethernet", 400)
			tr.NIC("", "mlx5_1", "Ethernet", 400)
			tr.NIC("", "mlx5_bond_0", "Ethernet", 25)
		}, "pass node/port_rate"},
		{"RoCE beside the NVSwitches' InfiniBand", nil, func(tr *tree) {
			tr.Write(tr.Port("mlx5_0")+"/link_layer", "Ethernet")
			tr.Write(tr.Port("mlx5_1")+"/link_layer", "Ethernet")
			tr.NIC(tr.RootPort(0), "mlx5_2", "InfiniBand", 100)
			tr.Write(tr.Dir("mlx5_2")+"/current_link_width", "2")
		}, "pass node/port_rate\npass node/port_state n1: ignored, because they seem to be unused or for management: mlx5_2"},
		{"one cable in either socket", nil, func(tr *tree) {
			secondSocket(tr, "mlx5_0", "mlx5_2")
			secondSocket(tr, "mlx5_1", "mlx5_3")
			down(tr, "mlx5_1")
			tr.Write("class/infiniband/mlx5_2/ports/1/state", "1: DOWN")
		}, "pass node/port_state n1: ignored, because they seem to be unused or for management: mlx5_1, mlx5_2"},
		{"two cables a card, less one", nil, func(tr *tree) {
			secondSocket(tr, "mlx5_0", "mlx5_2")
			secondSocket(tr, "mlx5_1", "mlx5_3")
			down(tr, "mlx5_1")
		}, "drain node/port_state n1 mlx5_1: "},
		{"a dump without bridges", func(t testing.TB) *tree { return sysfstest.New(t, 1) }, func(tr *tree) {
			tr.NIC("", "mlx5_0", "InfiniBand", 400)
			tr.Write(tr.Dir("mlx5_0")+"/current_link_width", "8")
		}, "advice node/pcie_width n1 mlx5_0: the PCIe link of 0000:01:00.0 runs at x8; expected x16, unless its slot"},
		{"firmware within a host", eight, func(tr *tree) { tr.Write("class/infiniband/mlx5_6/fw_ver", "28.40.1000") },
			"advice hosts/firmware n1 mlx5_6: the firmware of MT_0000000838 is 28.40.1000; expected 28.39.1002, as in 7 of 8"},
		{"one of 32", func(t testing.TB) *tree { return sysfstest.Node(t, 32) }, func(tr *tree) { down(tr, "mlx5_17") }, "drain node/port_state n1 mlx5_17: "},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !slices.Contains([]string{"healthy", "narrow NIC", "port down", "ACS"}, c.name) {
				needs.Time(t)
			}
			if c.shape == nil {
				c.shape = small
			}
			tr := c.shape(t)
			c.change(tr)
			expect(t, Judge([]Report{report(tr, "n1")}), strings.Split(c.want, "\n")...)
		})
	}
}

func TestTheOddHost(t *testing.T) {
	healthy, odd := small(t), small(t)
	healthy.Write("module/nvidia/version", "550.54.15")
	odd.Write("module/nvidia/version", "535.104.05")
	odd.Write("class/infiniband/mlx5_0/fw_ver", "28.37.1014")
	odd.Write("class/net/if_mlx5_0/mtu", "2044")
	odd.Write(odd.Port("mlx5_0")+"/rate", "200 Gb/sec (4X HDR)")
	odd.Remove("class/infiniband/mlx5_1")
	odd.Remove("bus/pci/devices/" + odd.GPUs[1])
	on := func(tr *tree, host, kernel string) Report {
		return look(Request{Host: host, Root: tr.Root}, &process{kernel: kernel})
	}
	a, b, c := on(healthy, "a", "6.8.0"), on(odd, "b", "6.11.0"), on(healthy, "c", "6.8.0")
	expect(t, Judge([]Report{a, c}), "pass hosts/devices", "pass hosts/firmware", "pass hosts/kernel", "pass hosts/mtu", "skip hosts/driver a, c: no version")
	expect(t, Judge([]Report{b, a, c}), "drain hosts/devices b: the number of GPUs is 1; expected 2, as in 2 of 3;",
		"drain hosts/devices b: the number of active RDMA ports is 1; expected 2", "drain hosts/devices b: the rate of the fastest port is 200 Gb/s; expected 400",
		"advice hosts/firmware b mlx5_0: the firmware of MT_0000000838 is 28.37.1014; expected 28.39.1002, as in 4 of 5;",
		"advice hosts/driver b nvidia: the version of nvidia is 535.104.05; expected 550.54.15", "advice hosts/kernel b: the kernel is 6.11.0; expected 6.8.0",
		"advice hosts/mtu b if_mlx5_0: the MTU is 2044; expected 4092")
	// A host is not drained for having more than the rest, nor for a difference that nobody can take sides in.
	for _, f := range findings(Judge([]Report{a, b, on(odd, "d", "6.11.0")})) {
		if f.Host != "a" && f.Name == devices || f.Host == "a" && f.Drain {
			t.Errorf("%+v", f)
		}
	}
	expect(t, Judge([]Report{a, on(healthy, "c", "6.9.0")}), "advice hosts/kernel a: the kernel is 6.8.0; expected 6.9.0, as in 1 of 2, which is not a majority")
	odd.Write("class/dmi/id/product_name", "another")
	if slices.ContainsFunc(findings(Judge([]Report{a, c, on(odd, "b", "6.8.0")})), func(c results.Check) bool { return c.Name == devices }) {
		t.Error("another product's devices were counted against it")
	}
}

func TestTheRanksOwn(t *testing.T) {
	tr := small(t)
	tr.Write("module/nvidia_peermem/version", "550.54.15")
	rank := func(local int, change func(*process)) Report {
		p := &process{kernel: "6.8.0", cpus: []int{0, 8}}
		for i, pci := range tr.GPUs {
			p.gpus = append(p.gpus, nvml.Health{Index: i, PCI: pci, UUID: fmt.Sprint("GPU-", i), State: &results.GPUState{Throttled: []string{"idle", "power_cap"}}})
		}
		change(p)
		return look(Request{Host: "n1", Root: tr.Root, Rank: local, LocalRank: local}, p)
	}
	both := func(change func(*process)) []results.Check { return Judge([]Report{rank(0, change), rank(1, change)}) }
	expect(t, both(func(*process) {}), "pass node/binding", "pass node/gpu_throttle", "pass node/locked_memory")
	all := both(func(p *process) {
		p.cpus, p.limited, p.lockLimit, p.gpus[0].State.Throttled = []int{2, 3}, true, 64<<10, []string{"power_cap", "hardware_thermal"}
	})
	expect(t, all, "advice node/binding n1 GPU 0000:0a:00.0: rank 1 is bound to CPU 2-3, on NUMA node 0; expected a CPU of the device's node 1",
		"advice node/locked_memory n1 mlx5_0: the limit on locked memory (ulimit -l) is 64K", "drain node/gpu_throttle n1 GPU 0000:04:00.0: it is throttled by hardware_thermal;")
	if len(findings(all)) != 3 {
		t.Errorf("what both ranks saw was said twice: %+v", findings(all))
	}
	expect(t, both(func(p *process) { p.gpus[0].State.Throttled = []string{"hardware_slowdown"} }), "advice node/gpu_throttle n1 GPU 0000:04:00.0: ")
	for _, visible := range []string{"1", "GPU-1,7,0", ""} {
		expect(t, both(func(p *process) { p.cpus, p.visible = []int{9}, &visible }), "pass node/binding")
	}
	expect(t, both(func(p *process) { p.gpus[1] = nvml.Health{Index: 1, Lost: true} }), "drain node/gpu_throttle n1 GPU number 1: it has fallen", "skip node/binding")
	expect(t, both(func(p *process) { p.gpus, p.noGPUs = nil, errors.New("no NVML") }), "skip node/gpu_throttle n1: no NVML", "skip node/binding")
	if _, answered := within(time.Millisecond, func() int { <-t.Context().Done(); return 0 }); answered {
		t.Error("a stuck call answered")
	}
}

func TestDumpsThatAreRefused(t *testing.T) {
	tr, outside := small(t), t.TempDir()
	tr.Link("class/dangling", "../../../nowhere")
	if err := CheckRoot(tr.Root); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, tr.Root+"/class/infiniband/mlx5_9"); err != nil {
		t.Fatal(err)
	}
	hollow := sysfstest.New(t, 0)
	hollow.Link("class/infiniband/mlx5_0", "devices/pci0000:00/0000:00:01.0/infiniband/mlx5_0")
	for root, want := range map[string]string{hollow.Root: "holds no file", tr.Root: "mlx5_9 leads out of the dump", outside: "has no bus, class or devices", outside + "/no": "no such file"} {
		if err := CheckRoot(root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestThisMachinesTopoFileIsNotADumps(t *testing.T) {
	needs.Time(t)
	tr := small(t)
	unused := tr.NIC(tr.RootPort(0), "mlx5_2", "InfiniBand", 400)
	down(tr, "mlx5_2")
	tr.Write("topo.xml", `<system version="1"><cpu numaid="0"><pci busid="ffff:ff:01.0" class="0x060400"><pci busid="`+tr.GPUs[0]+
		`" class="0x030200"/><pci busid="`+unused+`" class="0x020700"/></pci></cpu></system>`)
	t.Setenv("NCCL_TOPO_FILE", tr.Root+"/topo.xml")
	expect(t, Judge([]Report{report(tr, "n1")}), "pass node/port_state", "advice node/topology_file")
}

// tempting is healthy, but has all that a careless check would report.
func tempting(tr *tree) *tree {
	management(tr, "mlx5_90")
	management(tr, "mlx5_91")
	tr.NIC(tr.RootPort(1), "mlx5_92", "InfiniBand", 400)
	down(tr, "mlx5_91")
	down(tr, "mlx5_92")
	tr.Write(tr.Dir(tr.GPUs[0])+"/current_link_speed", "2.5 GT/s PCIe")
	if bridge := up(tr, "mlx5_0", 1); !strings.HasPrefix(filepath.Base(bridge), "pci") {
		tr.Write(tr.Dir("mlx5_0")+"/current_link_width", "8")
		tr.Write(bridge+"/max_link_width", "8")
		setACS(tr, 0, 4096)
	}
	tr.Write("module/nvidia/taint", "OE")
	tr.Write("module/nvidia/version", "550.54.15")
	tr.Write("devices/system/cpu/cpu0/cpufreq/scaling_governor", "performance")
	return tr
}

// damage removes a file, or puts something odd in its place, and returns how to undo that.
func damage(t *testing.T, random *rand.Rand, path string) (undo func()) {
	odd := []string{"", "\n", "Unknown", "Unknown speed\n", "-1", "0", "NaN", "+Inf Gb/sec", "99999999999999999999", "\x00\xff\x1b[2J", "4:", "N/A", "0x",
		strings.Repeat("\xff", 5000), strings.Repeat("9", 5000)}
	kept := path + ".kept"
	err := os.Rename(path, kept)
	switch way := random.IntN(8); {
	case err != nil || way < 2:
	case way == 2:
		err = os.Mkdir(path, 0o755)
	case way == 3:
		err = syscall.Mkfifo(path, 0o600)
	case way == 4:
		err = os.Symlink(filepath.Base(path), path)
	default:
		err = os.WriteFile(path, []byte(odd[random.IntN(len(odd))]), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		if err := errors.Join(os.RemoveAll(path), os.Rename(kept, path)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDamageIsNeverAFinding(t *testing.T) {
	needs.Time(t)
	for shape, tr := range []*tree{sysfstest.Node(t, 4), sysfstest.Node(t, 8), sysfstest.Node(t, 32), sysfstest.FlatVM(t)} {
		var files []string
		_ = filepath.WalkDir(tempting(tr).Root, func(path string, entry fs.DirEntry, _ error) error {
			if entry.Type().IsRegular() || entry.Name() == "device" || entry.Name() == "driver" {
				files = append(files, path)
			}
			return nil
		})
		a, b := report(tr, "a"), report(tr, "b")
		expect(t, Judge([]Report{a, b}), "pass node/port_state", "pass hosts/devices")
		for seed := range uint64(30) {
			random := rand.New(rand.NewPCG(seed, uint64(shape)))
			var undo []func()
			for _, i := range random.Perm(len(files))[:1+random.IntN(len(files)>>random.IntN(7))] {
				undo = append(undo, damage(t, random, files[i]))
			}
			for _, f := range findings(Judge([]Report{a, b, report(tr, "damaged")})) {
				t.Errorf("shape %d, seed %d, %d of %d files: %s", shape, seed, len(undo), len(files), f.Reason)
			}
			for _, u := range undo {
				u()
			}
		}
	}
}
