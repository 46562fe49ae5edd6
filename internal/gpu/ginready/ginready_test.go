package ginready

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

// node is a made-up host of two GPUs and a NIC, which has every prerequisite.
type node struct {
	*sysfstest.Tree
	*Machine
	t         *testing.T
	libraries map[string][]string // those that load, with the symbols that they lack
	fabric    int                 // the minor version of libfabric 2
}

func newNode(t *testing.T, driver string) *node {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "NCCL_") {
			t.Setenv(name, "")
		}
	}
	n := &node{Tree: sysfstest.New(t, 1), t: t, fabric: 6, libraries: map[string][]string{"libibverbs.so.1": nil, "libmlx5.so.1": nil}}
	n.Machine = &Machine{Kernel: "6.8.0-1-generic", NCCL: "2.31.2", VerbsDevices: true, DriverOptions: "A: 1\nRegistryDwords: \"PeerMappingOverride=1;\"\n"}
	for range 2 {
		n.Machine.GPUs = append(n.Machine.GPUs, GPU{PCI: n.GPU(""), ComputeMajor: 9, VirtualMemory: true, VirtualRDMA: true, DMABuf: true})
	}
	n.Lacks = func(library string, symbols ...string) (lacks []string, _ error) {
		lacking, loads := n.libraries[library]
		if !loads {
			return nil, errors.New(library + " is not there")
		}
		for _, symbol := range symbols {
			if slices.Contains(lacking, symbol) {
				lacks = append(lacks, symbol)
			}
		}
		return lacks, nil
	}
	n.Libfabric = func(string) (int, int, error) { return 2, n.fabric, nil }
	n.NIC("", "nic0", map[bool]string{false: "InfiniBand", true: "Unspecified"}[driver == "efa"], 400)
	n.Remove(n.Dir("nic0") + "/driver")
	n.Link(n.Dir("nic0")+"/driver", "bus/pci/drivers/"+driver)
	n.Write("module/nvidia/taint", "OE")
	if driver == "efa" {
		n.libraries["libnccl-net.so"], n.libraries["libgdrapi.so"], n.libraries["libefa.so.1"] = nil, nil, nil
		n.Write("module/gdrdrv/version", "2.5")
		n.Write("module/efa/version", "3.3.0g")
		n.Write("class/dmi/id/product_name", "p5en.48xlarge")
	}
	return n
}

func (n *node) examine(name string) Report { return Examine(name, topology.Read(n.Root), n.Machine) }

type change func(*node)

func set(name, value string) change  { return func(n *node) { n.t.Setenv(name, value) } }
func write(path, line string) change { return func(n *node) { n.Write(path, line) } }
func uninstall(library string) change {
	return func(n *node) { delete(n.libraries, library) }
}
func lacking(library string, symbols ...string) change {
	return func(n *node) { n.libraries[library] = symbols }
}
func both(a, b change) change { return func(n *node) { a(n); b(n) } }

func TestOnePrerequisiteAtATime(t *testing.T) {
	const mlx5, efa, pass, fail, skip = "mlx5_core", "efa", results.Pass, results.Fail, results.Skip
	nothing, noDMABuf, gda := func(*node) {}, func(n *node) { n.Machine.GPUs[1].DMABuf = false }, set("NCCL_GIN_TYPE", "5")
	noOverride := func(n *node) { n.DriverOptions = `RegistryDwords: "PeerMappingOverride=10"` }
	for i, c := range []struct {
		driver  string
		change  change
		missing []string
		outcome results.Outcome // of the back end
		backEnd string
	}{
		{mlx5, nothing, nil, pass, "gdaki"},
		{mlx5, func(n *node) { n.NCCL = "2.28.3" }, []string{nccl}, fail, ""},
		{mlx5, func(n *node) { n.NCCL = "2.28.7" }, nil, pass, "gdaki"},
		{mlx5, func(n *node) { n.NoNCCL = errors.New("none") }, nil, skip, "gdaki"},
		{mlx5, set("NCCL_GIN_ENABLE", "0"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_GIN_ENABLE", "true"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_WIN_ENABLE", "0"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_CUMEM_ENABLE", "0"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_CUMEM_ENABLE", "-1"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_CUMEM_ENABLE", "-2"), nil, pass, "gdaki"},
		{mlx5, set("NCCL_IB_DISABLE", "1"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_GIN_TYPE", "gdaki"), []string{settings}, fail, ""},
		{mlx5, set("NCCL_GIN_TYPE", "2"), nil, pass, "proxy"},
		{mlx5, gda, nil, fail, ""},
		{mlx5, set("NCCL_CROSS_NIC", "0"), []string{rails}, pass, "gdaki"},
		{mlx5, set("NCCL_IB_HCA", "^nic"), []string{nic}, fail, ""},
		{mlx5, func(n *node) { n.Write(n.Port("nic0")+"/state", "1: DOWN") }, []string{nic}, fail, ""},
		{mlx5, func(n *node) { n.Remove(n.Port("nic0") + "/state") }, nil, skip, "gdaki"},
		{mlx5, func(n *node) { n.Remove("class/infiniband") }, []string{nic}, fail, ""},
		{mlx5, func(n *node) { n.Machine.GPUs[1].ComputeMajor = 6 }, []string{gpu}, fail, ""},
		{mlx5, func(n *node) { n.Machine.GPUs[1].VirtualMemory = false }, []string{gpu}, fail, ""},
		{mlx5, func(n *node) { n.Machine.GPUs[1].VirtualRDMA = false }, []string{gpu}, fail, ""},
		{mlx5, func(n *node) { n.Machine.GPUs[1].Unreachable = []string{"another"} }, []string{peerAccess}, fail, ""},
		{mlx5, func(n *node) { n.Machine.GPUs = n.Machine.GPUs[:1] }, nil, skip, "gdaki"},
		{mlx5, func(n *node) { n.Machine.GPUs, n.NoGPUs = nil, errors.New("no driver") }, nil, skip, "gdaki"},
		{mlx5, func(n *node) { n.VerbsDevices = false }, []string{verbs}, fail, ""},
		{mlx5, uninstall("libibverbs.so.1"), []string{verbs}, fail, ""},
		{mlx5, noDMABuf, []string{gdakiGPUDirect, proxyGPUDirect}, fail, ""},
		{mlx5, set("NCCL_DMABUF_ENABLE", "0"), []string{gdakiGPUDirect, proxyGPUDirect}, fail, ""},
		{mlx5, write("module/nvidia/taint", "POE"), []string{gdakiGPUDirect, proxyGPUDirect}, fail, ""},
		{mlx5, both(noDMABuf, write("module/nvidia_peermem/version", "1")), nil, pass, "gdaki"},
		{mlx5, both(noDMABuf, write("kernel/mm/memory_peers/nv_mem/version", "1")), []string{gdakiGPUDirect}, fail, ""},
		{mlx5, both(func(n *node) { n.Kernel = "5.4.0"; noDMABuf(n) }, write("kernel/mm/memory_peers/nv_mem/version", "1")), []string{gdakiGPUDirect}, pass, "proxy"},
		{mlx5, func(n *node) { n.Kernel = "5.15.0" }, nil, skip, "gdaki"},
		{mlx5, uninstall("libmlx5.so.1"), []string{gdakiLibrary}, pass, "proxy"},
		{mlx5, both(uninstall("libmlx5.so.1"), set("NCCL_GIN_TYPE", "3")), []string{gdakiLibrary}, fail, ""},
		{mlx5, lacking("libmlx5.so.1", "mlx5dv_devx_umem_reg_ex"), []string{gdakiDevX}, fail, ""},
		{mlx5, both(lacking("libmlx5.so.1", "mlx5dv_devx_umem_reg_ex"), set("NCCL_GIN_TYPE", "2")), []string{gdakiDevX}, pass, "proxy"},
		{mlx5, noOverride, []string{peerMapping}, pass, "gdaki"},
		{mlx5, lacking("libnccl-net.so"), nil, skip, ""},
		{mlx5, lacking("libnccl-net.so", "ncclGinPlugin_v13", "ncclGinPlugin_v14"), nil, pass, "gdaki"},
		{mlx5, func(n *node) { n.Machine = nil }, nil, skip, "gdaki"},
		{mlx5, both(func(n *node) { n.NCCL = "2.29.7" }, lacking("libnccl-net.so", "ncclGinPlugin_v13", "ncclGinPlugin_v14")), nil, skip, ""},
		{mlx5, both(lacking(libibverbs, "ibv_reg_dmabuf_mr"), set("NCCL_GIN_TYPE", "2")), []string{gdakiGPUDirect, proxyGPUDirect}, fail, ""},
		{mlx5, both(lacking(libibverbs, "ibv_reg_dmabuf_mr"), write("module/nvidia_peermem/version", "1")), nil, pass, "gdaki"},
		{mlx5, both(lacking(libibverbs, "ibv_reg_dmabuf_mr"), write("kernel/mm/memory_peers/nv_mem/version", "1")), []string{gdakiGPUDirect}, pass, "proxy"},
		{"bnxt_en", nothing, []string{gdakiNIC}, skip, "proxy"},
		{"bnxt_en", write("module/nvidia_peermem/version", "1"), []string{gdakiNIC}, pass, "proxy"},

		{efa, nothing, nil, pass, "proxy"},
		{efa, gda, nil, pass, "efa_gda"},
		{efa, set("NCCL_IB_DISABLE", "1"), nil, pass, "proxy"},
		{efa, set("NCCL_NET", "Socket"), []string{settings}, fail, ""},
		{efa, func(n *node) { n.NCCL = "2.30.7" }, []string{nccl}, fail, ""},
		{efa, uninstall("libnccl-net.so"), []string{efaPlugin}, fail, ""},
		{efa, set("NCCL_NET_PLUGIN", "none"), []string{efaPlugin}, fail, ""},
		{efa, both(set("NCCL_NET_PLUGIN", "ofi"), lacking("libnccl-net-ofi.so")), nil, pass, "proxy"},
		{efa, uninstall("libgdrapi.so"), []string{efaGDRCopy}, fail, ""},
		{efa, lacking("libgdrapi.so", "gdr_pin_buffer_v2"), []string{efaGDRCopy}, fail, ""},
		{efa, write("module/gdrdrv/version", "2.4"), []string{efaGDRCopy}, fail, ""},
		{efa, func(n *node) { n.Remove("module/gdrdrv") }, []string{efaGDRCopy}, fail, ""},
		{efa, noDMABuf, nil, skip, "proxy"},
		{efa, write("module/efa/version", "2.17.2g"), []string{gdaDriver}, pass, "proxy"},
		{efa, both(gda, write("module/efa/version", "2.17.2g")), []string{gdaDriver}, fail, ""},
		{efa, both(gda, write("module/efa/version", "")), nil, skip, "efa_gda"},
		{efa, both(gda, write("class/dmi/id/product_name", "p5.48xlarge")), []string{gdaInstance}, fail, ""},
		{efa, both(gda, func(n *node) { n.fabric = 5 }), []string{gdaLibraries}, fail, ""},
		{efa, both(gda, func(n *node) { n.fabric = 10 }), nil, pass, "efa_gda"},
		{efa, both(gda, lacking("libefa.so.1", "efadv_create_comp_cntr")), []string{gdaLibraries}, fail, ""},
		{efa, both(gda, noOverride), []string{peerMapping}, fail, ""},
		{efa, func(n *node) { n.Machine = nil }, nil, skip, "proxy"},
	} {
		t.Run(fmt.Sprint(i, c.driver, c.missing), func(t *testing.T) {
			n := newNode(t, c.driver)
			c.change(n)
			r := n.examine("n1")
			prerequisites := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Findings)), func(check string) bool { return check == results.GINBackEnd })
			if found := r.those(fail, prerequisites); !slices.Equal(found, c.missing) {
				t.Errorf("missing %v in %v", found, r.Findings)
			}
			if found := r.Findings[results.GINBackEnd]; found.Outcome != c.outcome || r.BackEnd != c.backEnd {
				t.Errorf("the back end is %q: %v", r.BackEnd, found)
			}
			if checks := Judge([]Report{r}); len(checks) != len(r.Findings) || slices.ContainsFunc(checks, func(c results.Check) bool { return c.Drain }) {
				t.Errorf("want a check for each finding, and none that drains: %v", checks)
			}
			if c.outcome == fail && c.missing != nil && !strings.Contains(Cause([]Report{r}), r.Findings[c.missing[len(c.missing)-1]].Text) {
				t.Errorf("the cause is %s", Cause([]Report{r}))
			}
		})
	}
}

func TestHostsMustComeToTheSameBackEnd(t *testing.T) {
	whole, odd, unknown := newNode(t, "mlx5_core"), newNode(t, "mlx5_core"), newNode(t, "mlx5_core")
	uninstall("libmlx5.so.1")(odd)
	unknown.Machine = nil
	for third, want := range map[*node]results.Check{whole: {Outcome: results.Pass}, odd: {Outcome: results.Fail, Host: "n3"}, unknown: {Outcome: results.Skip}} {
		found := slices.DeleteFunc(Judge([]Report{whole.examine("n1"), whole.examine("n2"), third.examine("n3")}), func(c results.Check) bool { return c.Name != sameBackEnd })
		if len(found) != 1 || found[0].Outcome != want.Outcome || found[0].Host != want.Host {
			t.Errorf("%+v, want %+v", found, want)
		}
	}
}

func TestAHostWithoutAGPUHasOneLine(t *testing.T) {
	if found := Judge([]Report{Examine("n1", topology.Read(sysfstest.New(t, 1).Root), nil)}); len(found) != 1 || found[0].Outcome != results.Skip {
		t.Errorf("%+v", found)
	}
}

func TestThisMachineLooksIntoALibrary(t *testing.T) {
	if found, err := ThisMachine().Lacks("libc.so.6", "malloc", "no_such_symbol"); err != nil || !slices.Equal(found, []string{"no_such_symbol"}) {
		t.Errorf("lacks %v, error %v", found, err)
	}
	if _, err := ThisMachine().Lacks("libno-such.so"); err == nil {
		t.Error("a library that is not there loads")
	}
}

func TestADeviceThatCannotBeOpenedDoesNotCount(t *testing.T) {
	folder := t.TempDir()
	if err := os.Mkdir(folder+"/uverbs0", 0o700); err != nil { // which not even root can open for writing
		t.Fatal(err)
	}
	if canOpenAny(folder + "/uverbs*") {
		t.Error("it counts")
	}
	if err := os.WriteFile(folder+"/uverbs1", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if !canOpenAny(folder + "/uverbs*") {
		t.Error("one that can be opened does not count")
	}
}
