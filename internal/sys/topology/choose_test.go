package topology_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
)

// choice lists the numbers of the NICs that ranks get.
func choice(tree *sysfstest.Tree, ranks []topology.Rank) string {
	host := topology.Read(tree.Root)
	var names []string
	for _, p := range host.Choose(ranks, host.Ports()) {
		names = append(names, strings.TrimPrefix(p.Name(), "mlx5_"))
	}
	return strings.Join(names, " ")
}

func onGPUs(tree *sysfstest.Tree, gpus ...int) (ranks []topology.Rank) {
	for _, gpu := range gpus {
		ranks = append(ranks, topology.Rank{GPU: tree.GPUs[gpu], Nodes: []int{0}})
	}
	return ranks
}

func onNodes(nodes ...[]int) (ranks []topology.Rank) {
	for _, allowed := range nodes {
		ranks = append(ranks, topology.Rank{Nodes: allowed})
	}
	return ranks
}

func wantChoice(t *testing.T, what string, tree *sysfstest.Tree, ranks []topology.Rank, want string) {
	t.Helper()
	if got := choice(tree, ranks); got != want {
		t.Errorf("%s: the ranks take %s, want %s", what, got, want)
	}
}

var allGPUs = []int{0, 1, 2, 3, 4, 5, 6, 7}

func TestEightNICs(t *testing.T) {
	tree := sysfstest.Node(t, 8)
	first, second, either := []int{0}, []int{1}, []int{0, 1}
	wantChoice(t, "every GPU", tree, onGPUs(tree, allGPUs...), "0 1 2 3 4 5 6 7")
	wantChoice(t, "some GPUs", tree, onGPUs(tree, 6, 2, 2), "6 2 2")
	wantChoice(t, "bound", tree, onNodes(second, first, second, second, second, second), "4 0 5 6 7 4")
	wantChoice(t, "unbound ranks leave room", tree, onNodes(either, either, first, first, first, first), "4 5 0 1 2 3")

	tree.NIC(tree.RootPort(0), "mlx5_bond_0", "Ethernet", 400)
	tree.NIC(tree.RootPort(0), "mlx5_8", "InfiniBand", 400) // for storage
	tree.NIC(tree.RootPort(0), "mlx5_9", "InfiniBand", 100)
	tree.Write(tree.Port("mlx5_1")+"/rate", "100 Gb/sec (1X NDR)")
	tree.Write(tree.Port("mlx5_0")+"/state", "2: INIT")
	wantChoice(t, "one down and one slow", tree, onGPUs(tree, allGPUs...), "1 1 2 3 4 5 6 7")
	wantChoice(t, "an idle neighbour", tree, onGPUs(tree, 0, 1, 2), "3 1 2")
	wantChoice(t, "no GPU", tree, onNodes(first, first, first, first, first, first), "1 2 3 1 2 3")
	host := topology.Read(tree.Root)
	for name, want := range map[string]string{"mlx5_0": "it is INIT", "mlx5_1": "", "mlx5_8": "every GPU has a nearer NIC",
		"mlx5_9": "it is slower than mlx5_2", "mlx5_bond_0": "the fabric is InfiniBand"} {
		if got := host.PassedOver(host.Port(name)); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
	if only := host.Port("mlx5_bond_0:1"); host.Choose(onGPUs(tree, 7), []*topology.Port{nil, only})[0] != only {
		t.Error("the one NIC that a library's variable leaves is not taken")
	}
}

func TestFourAndThirtyTwoNICs(t *testing.T) {
	tree := sysfstest.Node(t, 4)
	wantChoice(t, "4", tree, onGPUs(tree, allGPUs...), "0 0 1 1 2 2 3 3")
	tree = sysfstest.Node(t, 32)
	wantChoice(t, "32", tree, onGPUs(tree, allGPUs...), "0 4 8 12 16 20 24 28")
	wantChoice(t, "several ranks a GPU", tree, onGPUs(tree, 1, 1, 1, 1, 1), "4 5 6 7 4")
}

func TestRoCEBesideInfiniBandForStorage(t *testing.T) {
	tree := sysfstest.New(t, 1)
	tree.NIC("", "mlx5_0", "InfiniBand", 200)
	tree.NIC("", "mlx5_1", "Ethernet", 25)
	tree.NIC("", "mlx5_2", "Ethernet", 400)
	tree.NIC("", "mlx5_3", "Ethernet", 400)
	wantChoice(t, "RoCE", tree, make([]topology.Rank, 4), "2 3 2 3")
}

func TestPortsOnTheGPUsSwitches(t *testing.T) {
	tree := sysfstest.New(t, 1)
	var switches []string
	for n := range 3 {
		switches = append(switches, tree.Bridge(tree.RootPort(0)))
		tree.GPU(tree.Bridge(switches[n]))
		tree.NIC(tree.Bridge(switches[n]), fmt.Sprint("mlx5_", n), "Ethernet", 200)
	}
	tree.NIC(tree.RootPort(0), "mlx5_3", "InfiniBand", 400)
	wantChoice(t, "InfiniBand for storage", tree, onGPUs(tree, 0, 1, 2), "0 1 2")
	tree.Remove("class/infiniband/mlx5_3")

	tree.NIC(tree.Bridge(switches[0]), "mlx5_4", "Ethernet", 200)
	tree.Link(tree.Dir("mlx5_4")+"/physfn", tree.Dir("mlx5_0"))
	wantChoice(t, "a virtual function is no second link", tree, onGPUs(tree, 0, 0), "0 0")

	tree.Write(tree.Port("mlx5_2")+"/rate", "25 Gb/sec (1X EDR)")
	wantChoice(t, "a slow link", tree, onGPUs(tree, 2), "2")
	tree.Write("class/infiniband/mlx5_2/board_id", "MT_0000000531")
	wantChoice(t, "a card for management", tree, onGPUs(tree, 2), "0")
}

func TestNCCLsSettingsNameTheTopologyFile(t *testing.T) {
	tree := sysfstest.New(t, 0)
	tree.Write("nccl.conf", "#NCCL_TOPO_FILE=old.xml\nNCCL_IB_PCI_RELAXED_ORDERING=1\nNCCL_TOPO_FILE=/absent/topo.xml")
	t.Setenv("NCCL_CONF_FILE", tree.Root+"/nccl.conf")
	t.Setenv("NCCL_TOPO_FILE", "")
	if topology.Read(topology.Sysfs).TopoFileErr != nil {
		t.Error("the variable does not win")
	}
	_ = os.Unsetenv("NCCL_TOPO_FILE")
	if err := topology.Read(topology.Sysfs).TopoFileErr; !strings.Contains(fmt.Sprint(err), "/absent/topo.xml") {
		t.Errorf("the file was not tried: %v", err)
	}
	if err := topology.Read(tree.Root).TopoFileErr; err != nil {
		t.Errorf("this machine's settings were applied to a dump: %v", err)
	}
}

func TestGPUsKeepToTheirHostBridgeWhenSharingAllows(t *testing.T) {
	tree := sysfstest.New(t, 1)
	for n := range 2 {
		bridge := tree.RootPort(0)
		tree.GPU(bridge)
		tree.GPU(bridge)
		tree.NIC(bridge, fmt.Sprint("mlx5_", n), "InfiniBand", 400)
	}
	wantChoice(t, "all", tree, onGPUs(tree, 0, 1, 2, 3), "0 0 1 1")
	wantChoice(t, "two", tree, onGPUs(tree, 0, 1), "0 1")
}

func TestAFlatVMAndItsTopologyFile(t *testing.T) {
	tree, file := sysfstest.FlatVM(t), filepath.Join(t.TempDir(), "topo.xml")
	t.Setenv("NCCL_TOPO_FILE", "")
	wantChoice(t, "flat", tree, onGPUs(tree, allGPUs...), "0 1 2 3 4 5 6 7")

	good := "\ufeff<?xml version=\"1.0\"?>\r\n<!-- a VM -->\r\n<system version=\"1\">"
	for node := range 2 {
		good += fmt.Sprintf(`<cpu numaid="%d">`, node)
		for gpu := 4 * node; gpu < 4*node+4; gpu++ {
			good += fmt.Sprintf(`<pci busid="ffff:ff:01.0"><pci busid="%s"><gpu/></pci><pci busid="%s"/></pci>`,
				strings.ToUpper(tree.GPUs[gpu]), filepath.Base(tree.Dir(fmt.Sprint("mlx5_", 7-gpu))))
		}
		good += "</cpu>"
	}
	t.Setenv("NCCL_TOPO_FILE", file)
	for text, complaint := range map[string]string{good + "</system>": "", good: "unexpected EOF", "": "no <system>", "<topology/>": "have <topology>",
		`<system><cpu numaid="0"><pci busid="0009:00:00.0"/></cpu></system>`: "no PCI device of this host", "<system><cpu/></system>": "numaid"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		host := topology.Read(tree.Root)
		if complaint != "" {
			if !strings.Contains(fmt.Sprint(host.TopoFileErr), complaint) || host.TopoFile != "" {
				t.Errorf("%v, want %s", host.TopoFileErr, complaint)
			}
			continue
		}
		wantChoice(t, "by the file", tree, onGPUs(tree, allGPUs...), "7 6 5 4 3 2 1 0")
		wantChoice(t, "its nodes", tree, onNodes([]int{0}, []int{1}), "4 0")
		if got := fmt.Sprint(host.Distance(host.GPUs[0], host.NICs[7].PCI), host.Distance(host.GPUs[0], host.NICs[6].PCI),
			host.Distance(host.GPUs[0], host.NICs[0].PCI)); got != "PIX PHB SYS" {
			t.Errorf("the distances are %s", got)
		}
	}
}

func TestATopologyFileThatLeavesOutTheGPUs(t *testing.T) {
	tree, file := sysfstest.New(t, 1), filepath.Join(t.TempDir(), "topo.xml")
	upstream := tree.Bridge(tree.RootPort(0))
	tree.GPU(tree.Bridge(upstream))
	text := fmt.Sprintf(`<system><cpu numaid="0"><pci busid="%s"><pci busid="%s"/></pci></cpu></system>`, upstream, tree.NIC("", "efa_0", "", 100))
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NCCL_TOPO_FILE", file)
	if host := topology.Read(tree.Root); host.Distance(host.GPUs[0], host.NICs[0].PCI) != topology.PIX {
		t.Error("the NIC is not on the GPU's switch")
	}
}

func TestOnlyPortsThatJobsWouldTakeAreMissing(t *testing.T) {
	for _, c := range []struct {
		nics        int
		state, want string
	}{{8, "4: ACTIVE", ""}, {8, "1: DOWN", "mlx5_1"}, {32, "1: DOWN", ""}, {32, "2: INIT", "mlx5_1"}} {
		tree := sysfstest.Node(t, c.nics)
		tree.Write(tree.Port("mlx5_1")+"/state", c.state)
		got := ""
		for _, port := range topology.Read(tree.Root).Missing() {
			got += port.Name()
		}
		if got != c.want {
			t.Errorf("one of %d NICs is %s: %q is missing, want %q", c.nics, c.state, got, c.want)
		}
	}
}
