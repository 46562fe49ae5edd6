package run

import (
	"io"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

func TestANICIsDescribedFromTheGPUOrElseTheCPU(t *testing.T) {
	tree := sysfstest.Node(t, 4)
	host, cpus := topology.Read(tree.Root), []sys.CPU{{ID: 0}, {ID: 8}}
	for _, c := range []struct {
		name     string
		gpu      *results.GPU
		cpu      int
		distance string
	}{
		{"mlx5_3:1", &results.GPU{PCI: tree.GPUs[7]}, 0, "PIX"}, {"mlx5_3", &results.GPU{PCI: tree.GPUs[0]}, 8, "SYS"},
		{"mlx5_3", nil, 8, "PHB"}, {"mlx5_3", nil, 0, "SYS"}, {"if_mlx5_3", nil, 8, "PHB"},
	} {
		if nic := describeNIC(host, c.name, c.gpu, cpus).from([]int{c.cpu}); nic.Distance != c.distance || *nic.GbitPerS != 400 || nic.Virtual {
			t.Errorf("%+v: %+v", c, nic)
		}
	}
	tree.NIC(tree.RootPort(0), "mlx5_bond_0", "Ethernet", 25)
	for name, warns := range map[string]bool{"mlx5_bond_0": true, "mlx5_0": false} {
		if warning := describeNIC(topology.Read(tree.Root), name, nil, cpus).Warnings; (warning != nil) != warns {
			t.Errorf("%s: %q", name, warning)
		}
	}
	if near := describeNIC(host, "mlx5_3", nil, cpus).NearCPUs; len(near) != 8 || near[0] != 8 {
		t.Errorf("the CPUs near mlx5_3 are %v", near)
	}
	if nic := describeNIC(host, "mlx5_0:1,mlx5_1:1", nil, cpus).from([]int{0}); *nic != (results.NIC{Name: "mlx5_0:1,mlx5_1:1"}) {
		t.Errorf("several NICs: %+v", nic)
	}
}

func TestAFailureAcrossRailsSaysWhatToTry(t *testing.T) {
	for _, c := range []struct {
		host, nic string
		outcome   error
		noted     bool
	}{
		{"n2", "mlx5_1", io.EOF, true}, {"n2", "mlx5_1", nil, false}, {"n2", "mlx5_0", io.EOF, false}, {"n1", "mlx5_1", io.EOF, false},
	} {
		var said strings.Builder
		r := newRecorder(Options{Stdout: io.Discard, Stderr: &said, Format: format.Table}, "none", true)
		r.setRanks([]results.Rank{{Host: "n1", NIC: &results.NIC{Name: "mlx5_0", LinkLayer: "InfiniBand"}},
			{Rank: 1, Host: c.host, NIC: &results.NIC{Name: c.nic, LinkLayer: "InfiniBand"}}})
		if err := r.finish(c.outcome); err != nil || strings.Contains(said.String(), "--nic") != c.noted {
			t.Errorf("%+v: %v, %q", c, err, said.String())
		}
	}
}
