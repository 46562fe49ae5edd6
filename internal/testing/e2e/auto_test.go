package e2e_test

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
)

// withPorts gives the words that start ginbench on two hosts, of which those with these ranks show a tree's RDMA devices in
// sysfs. No library can use those.
func withPorts(t *testing.T, tree *sysfstest.Tree, ranks string) string {
	inside := script(t, fmt.Sprintf(`set -e
		links=%s/$rank && mkdir $links && cp -a /sys/class/net $links
		case $rank in [%s]) ln -s %s/class/infiniband $links; esac
		mount --bind $links /sys/class
		exec $ginbench "$@"`, t.TempDir(), ranks, tree.Root))
	return acrossHosts["mpich"](t) + " unshare --mount " + inside
}

func TestAutoNeverMeasuresTCPInSilence(t *testing.T) {
	tree := sysfstest.Node(t, 8)
	for _, hostsWithPorts := range []string{"01", "1"} {
		for _, command := range []string{"-n 10", "all_reduce -e 8", "pairs", "check"} {
			p := start(t, withPorts(t, tree, hostsWithPorts)+" "+command).exits(1)
			p.says(`^ginbench: .*host n\d has the active RDMA port mlx5_0, but no RDMA transport works on every host:$`).says(`use --transport tcp to measure TCP$`)
			for _, name := range []string{"verbs", "ucx", "ofi"} {
				p.says("^  " + name + `, on host n1: \S`)
			}
			if p.stdout.String() != "" {
				p.fatalf("want no figure")
			}
		}
	}
	start(t, withPorts(t, tree, "01")+" -n 10 --transport tcp").exits(0)
	start(t, withPorts(t, tree, "01")+" doctor").exits(3).prints(`^FAIL +node/rdma_transport`)
}

func TestAutoSaysSoWhenNoPortIsActive(t *testing.T) {
	tree := sysfstest.New(t, 1)
	tree.NIC("", "mlx5_0", "InfiniBand", 400)
	tree.Write(tree.Port("mlx5_0")+"/state", "1: DOWN")
	start(t, withPorts(t, tree, "01")+" -n 10").exits(0).says("warning: measuring TCP, because no RDMA port is active: mlx5_0 is DOWN")
}

func TestAnRDMAFlagThatCannotTakeEffectIsRefused(t *testing.T) {
	start(t, "ginbench --tclass 106").exits(1).says("--tclass is for RDMA, but the ranks share memory")
	start(t, "ginbench --qps 2 --transport tcp").exits(2).says("--qps has no effect on --transport tcp")
	start(t, "ginbench --mtu 1500 --transport verbs").exits(2).says("want 256, 512, 1024, 2048 or 4096")
}

func TestNamingANICLeavesABenchmarkOnTheGPUs(t *testing.T) {
	needs.Time(t)
	for _, benchmark := range []string{"all_reduce -b 8 -e 8", "pingpong"} {
		p := start(t, withGPUs(t, 2)+"ginbench "+benchmark+" -n 2 -w 0 --nic mlx5_0 --format json").exits(0).says("--nic is unused")
		if row := p.record().Results[0]; row.Transport != "cuda" {
			p.fatalf("it ran on %s", row.Transport)
		}
	}
}
