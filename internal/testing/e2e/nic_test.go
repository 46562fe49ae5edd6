package e2e_test

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

func TestInfoSetsGPUsAgainstNICs(t *testing.T) {
	tree := sysfstest.Node(t, 4)
	tree.NIC(tree.RootPort(0), "mlx5_bond_0", "Ethernet", 25)
	info := "env GINBENCH_OFI_LIBRARY=/no/lib.so GINBENCH_UCX_LIBRARY=/no/lib.so NCCL_TOPO_FILE=/no/topo.xml GINBENCH_SYSFS=" + tree.Root
	start(t, info+" ginbench info").exits(0).prints(`^  mlx5_1 +ACTIVE +400 +InfiniBand +0 +PHB +PHB +PIX\* +PIX\* +SYS +SYS +SYS +SYS$`,
		`^  mlx5_bond_0 is passed over: the fabric is InfiniBand$`, `NCCL_TOPO_FILE="/no/topo.xml" is not used: no such file`)
	start(t, info+"/none ginbench info").exits(2).says("GINBENCH_SYSFS")
}

func nicsOf(record results.Record) string {
	var names []string
	for _, rank := range record.Ranks {
		if rank.NIC != nil {
			names = append(names, rank.NIC.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestANamedNICOverridesTheLibrarysVariables(t *testing.T) {
	needs.Time(t)
	for _, n := range []network{ofiTCP, ucxTCP} {
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			command := "env " + n.environment + " FI_TCP_IFACE=none UCX_NET_DEVICES=none ginbench -n 10 --format json --transport " + n.transport
			if p := start(t, command+" --nic lo").exits(0); nicsOf(p.record()) != "lo lo" {
				p.fatalf("want both ranks on lo")
			}
			start(t, command+" --nic lo,nonesuch").exits(1).says(`no NIC "nonesuch" on host \S+; it has .*lo`)
		})
	}
	p := start(t, "ginbench bw -b 8 -e 8 -n 10 --format json --nic lo").exits(0).says("--nic is unused")
	if record := p.record(); nicsOf(record) != "" || record.Results[0].Counters != nil || record.Results[0].LineRateShare != nil {
		p.fatalf("shared memory has no NIC")
	}
	start(t, "ginbench --transport tcp --nic lo").exits(2).says("--nic has no effect on --transport tcp; it applies to ofi, ucx, verbs, nccl")
}

func TestUCXKeepsToTheDevicesInItsConfigurationFile(t *testing.T) {
	needs.Time(t)
	ucxTCP.need(t)
	folder := t.TempDir()
	if err := os.WriteFile(folder+"/ucx.conf", []byte("UCX_NET_DEVICES=nonesuch\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	command := "env -u UCX_NET_DEVICES UCX_TLS=tcp UCX_CONFIG_DIR=" + folder + " ginbench -n 10 --transport ucx"
	start(t, command).exits(1).says("UCX_NET_DEVICES")
	start(t, command+" --nic lo").exits(0)
}

func TestGroupsTakeTheirNICsByTheRankOnTheHost(t *testing.T) {
	ofiTCP.need(t)
	h := ownCluster(t, 2, 2)
	h.do(t, "throttle n2 100mbit 1")
	p := start(t, h.srun()+"-N2 -n4 env FI_PROVIDER=tcp ginbench all_reduce --transport ofi --nic eth0,eth1 --split %2 -b 1M -e 1M -n 3 -w 0 --format json").exits(0)
	if record := p.record(); nicsOf(record) != "eth0 eth1 eth0 eth1" || *record.Results[1].LineRateShare > 0.012 {
		p.fatalf("want the second group on eth1, at the 1%% of its rate that is left")
	}
}

func rise(row results.Row, host, device, name string) (total int64) {
	for _, c := range row.Counters {
		if c.Host == host && c.Device == device && c.Name == name {
			total += c.Change
		}
	}
	return total
}

func TestLossBetweenHostsShowsInTheCounters(t *testing.T) {
	h := ownCluster(t, 2, 1)
	retransmitted := func() int64 {
		var total int64
		_, _ = fmt.Sscan(start(t, string(h)+"/run awk", `$1 == "Tcp:" { n = $13 } END { print n }`, "/proc/net/snmp").exits(0).stdout.String(), &total)
		return total
	}
	h.do(t, "throttle n2 200mbit")
	p := start(t, h.srun()+"-N2 ginbench bw -b 64K -e 64K -n 50 --format json").exits(0)
	record := p.record()
	row, nic := record.Results[0], record.Ranks[1].NIC
	// A veth claims 10 Gb/s.
	if nic.Name != "eth0" || *nic.GbitPerS != 10 || !nic.Virtual || row.Counters == nil || math.Abs(*row.LineRateShare-*row.BytesPerS/1.25e9) > 1e-9 || *row.LineRateShare > 0.025 {
		p.fatalf("want at most 2%% of eth0's rate")
	}
	h.do(t, "mend")
	h.do(t, "lose n2 3")
	file, before := t.TempDir()+"/record.json", retransmitted()
	p = start(t, h.srun()+"-N2 ginbench bw -b 256K -e 256K -n 200 -w 0 -J "+file).exits(0)
	p.prints(`^#   nic eth0  10 Gb/s  virtual$`, ` %line `, `^#   n1 tcp: \d+ segments retransmitted \(RetransSegs\) at 256K bytes$`)
	if seen, all := rise(p.recordIn(file).Results[0], "n1", "tcp", "RetransSegs"), retransmitted()-before; seen < all/2 || seen > all {
		p.fatalf("the row has %d of the kernel's %d retransmits", seen, all)
	}
	before = retransmitted()
	p = start(t, h.srun()+"-N2 -n4 ginbench alltoall -b 1M -e 1M -n 20 -w 0 --format nccl -J "+file).exits(0).says(`a counter moved: n1 tcp: \d+ segments`)
	if seen, all := rise(p.recordIn(file).Results[0], "n1", "tcp", "RetransSegs"), retransmitted()-before; seen == 0 || seen > all {
		p.fatalf("two ranks on a host report %d of its %d retransmits", seen, all)
	}
}

func TestVerbsLossShowsInTheCounters(t *testing.T) {
	l := verbsLibraries(t)[0]
	resent := func() int64 {
		return must(strconv.ParseInt(topology.Text("/sys/class/infiniband/rxe0/ports/1/hw_counters/completer_retry_err"), 10, 64))
	}
	for _, link := range []string{"lo", "rail0", "rail1"} { // the kernel may route between its own addresses by any
		start(t, "tc qdisc add dev "+link+" root netem loss 1%").exits(0)
		t.Cleanup(func() { start(t, "tc qdisc del dev "+link+" root").exits(0) })
	}
	file, before := t.TempDir()+"/record.json", resent()
	p := start(t, "ginbench bw -b 64K -e 64K -n 30 -w 0 -J "+file+l.flags()).exits(0)
	p.prints(`^#   nic rxe1  10 Gb/s Ethernet  virtual  `, `^#   guest rxe0: \d+ retransmits \(completer_retry_err\) at 64K bytes$`)
	row := p.recordIn(file).Results[0]
	if seen, all := rise(row, "guest", "rxe0", "completer_retry_err"), resent()-before; seen < all/2 || seen > all || rise(row, "guest", "rxe1", "out_of_seq_request") == 0 {
		p.fatalf("the row has %d of rxe0's %d retransmits, in %v", seen, all, row.Counters)
	}
}

// awaitGIDs waits until a device is up with so many, since the kernel follows its interface in the background.
func awaitGIDs(t *testing.T, device string, count int) {
	start(t, "true").exits(0).eventually(fmt.Sprint(device, " is up with ", count, " GIDs"), func() bool {
		port := topology.Read(topology.Sysfs).Port(device)
		return !port.Down() && len(port.GIDs()) == count
	})
}

// NCCL would take such a device and fail, so verbs must not hide it. libfabric cannot use it at all.
func TestVerbsADeviceWithoutAnAddress(t *testing.T) {
	libraries := verbsLibraries(t)
	t.Cleanup(func() { awaitGIDs(t, "rxe1", 2) })
	change(t, "ip address del 10.77.0.2/24 dev rail1", "ip address add 10.77.0.2/24 dev rail1")
	awaitGIDs(t, "rxe1", 1)
	const command = "ginbench ping -b 8 -e 8 -n 5 -w 0 --format json"
	start(t, command+libraries[0].flags()).exits(1).says(`GID 0 \(fe80:.*differs from the peer's in RoCE or IP version; give both ports an IP address`)
	if p := start(t, command+libraries[1].flags()); nicsOf(p.ranOnVerbs(libraries[1])) != "rxe0 rxe0" {
		p.fatalf("want both ranks on rxe0")
	}
}

func TestVerbsTwoRanksTakeTwoDevices(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		const packets = 10 * 64 // of 1 KiB
		for _, c := range []struct{ prefix, flags, want string }{
			{"env " + l.environment, "", "rxe0 rxe1"},
			{l.env(), "", "rxe0 rxe0"},
			{l.env(), " --nic rxe1", "rxe1 rxe1"},
		} {
			before := map[string]int{"rxe0": packetsSent("rxe0"), "rxe1": packetsSent("rxe1")}
			p := start(t, c.prefix+" ginbench pingpong --gin_op put_signal -b 64K -e 64K -n 10 -w 0 --format json"+c.flags+l.flags())
			if record := p.ranOnVerbs(l); nicsOf(record) != c.want || record.Results[0].Counters == nil {
				p.fatalf("want the ranks on %s, and their counters", c.want)
			}
			for device, earlier := range before {
				if sent, ranks := packetsSent(device)-earlier, strings.Count(c.want, device); sent < ranks*packets || ranks == 0 && sent >= packets/10 {
					p.fatalf("%s sent %d packets for %d ranks", device, sent, ranks)
				}
			}
		}
	})
}
