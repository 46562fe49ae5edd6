package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

type component struct {
	Name, Detail string
	Available    bool
}

func transportInfo(t *testing.T, environment, name string) component {
	p := start(t, "env "+environment+" ginbench info --format json").exits(0)
	var info struct{ Transports []component }
	if err := json.Unmarshal([]byte(p.stdout.String()), &info); err != nil {
		p.fatalf("%v", err)
	}
	for _, c := range info.Transports {
		if c.Name == name {
			return c
		}
	}
	p.fatalf("%s is not listed", name)
	return component{}
}

type network struct{ name, transport, environment, provider string }

// need skips unless the binary has the transport.
func (n network) need(t *testing.T) {
	if c := transportInfo(t, n.environment, n.transport); !c.Available {
		needs.Component(t, strings.ReplaceAll(n.name, "ucx-tcp", "ucx"), errors.New(c.Detail))
	}
}

var (
	ownTCP  = network{"tcp", "tcp", "", "lo"}
	ofiTCP  = network{"ofi-tcp", "ofi", "FI_PROVIDER=tcp", "tcp;ofi_rxm on lo"}
	ofiShm  = network{"ofi-shm", "ofi", "FI_PROVIDER=shm", "shm on shm"}
	ofiSock = network{"ofi-sockets", "ofi", "FI_PROVIDER=sockets", "sockets on lo"}
	ucxTCP  = network{"ucx-tcp", "ucx", "UCX_TLS=tcp UCX_NET_DEVICES=lo", "tcp/lo"}
	ucxShm  = network{"ucx", "ucx", "UCX_TLS=sm,self", "/memory"}
)

func (n network) runsEveryBenchmark(t *testing.T, environment string) results.Record {
	n.need(t)
	command := fmt.Sprintf("env %s %s ginbench --transport %s", n.environment, environment, n.transport)
	everyBenchmark(t, command)
	p := start(t, command+" -n 100 --format json").exits(0)
	record := p.hasTheFourVariants("local")
	if row := record.Results[0]; row.Transport != n.transport || !strings.Contains(row.Provider, n.provider) || *row.DoorbellsPerOp != 1 {
		p.fatalf("the row does not say that it ran on %s", n.provider)
	}
	return record
}

func TestEveryBenchmarkOnEveryNetwork(t *testing.T) {
	needs.Time(t)
	for _, n := range []network{ownTCP, ofiTCP, ofiShm, ofiSock, ucxTCP, ucxShm} {
		t.Run(n.name, func(t *testing.T) { n.runsEveryBenchmark(t, "") })
	}
}

// The binary is built against one version's headers and may meet another's library.
func TestEveryBenchmarkOnNewerLibraries(t *testing.T) {
	needs.Time(t)
	folder := os.Getenv("GINBENCH_TEST_LIBRARIES")
	_, err := os.Stat(folder + "/libucp.so.0")
	needs.Component(t, "newer-libraries", err)
	for _, n := range []network{ofiTCP, ofiShm, ucxTCP, ucxShm} {
		t.Run(n.name, func(t *testing.T) {
			libraries := n.runsEveryBenchmark(t, "GINBENCH_OFI_LIBRARY="+folder+"/libfabric.so.1 GINBENCH_UCX_LIBRARY="+folder+"/libucp.so.0").Build.Libraries
			if !regexp.MustCompile(`^(2\.|1\.2\d\.)`).MatchString(libraries["libfabric"] + libraries["ucx"]) {
				t.Errorf("the record has the versions %v", libraries)
			}
		})
	}
}

func TestAMissingLibraryIsExplainedAndNeverReplaced(t *testing.T) {
	const nowhere = "GINBENCH_OFI_LIBRARY=/no/lib.so GINBENCH_UCX_LIBRARY=/no/lib.so"
	for _, name := range []string{"ofi", "ucx"} {
		if c := transportInfo(t, nowhere, name); c.Available || !strings.Contains(c.Detail, "install") {
			t.Errorf("info says %+v", c)
		}
		start(t, "env "+nowhere+" ginbench --transport "+name).exits(1).says("^ginbench: .*transport " + name + ": .*install")
	}
	start(t, "env "+nowhere+" ginbench -n 10").exits(0)
	start(t, "ginbench --transport tcp --interface nonesuch").exits(1).says(`no interface "nonesuch" that is up; it has lo`)
	if linked := start(t, "ldd "+ginbench).exits(0).stdout.String(); regexp.MustCompile(`fabric|ucp|pmix|mpi`).MatchString(linked) {
		t.Errorf("the binary needs more than the C library:\n%s", linked)
	}
}

// beforeLibfabric builds a library of testdata, and returns the variable that has ginbench load it.
func beforeLibfabric(t *testing.T, source string) string {
	library := filepath.Join(t.TempDir(), "interposed.so")
	start(t, "cc -shared -fPIC -o "+library+" testdata/"+source+" -Wl,--no-as-needed -lfabric -ldl").exits(0)
	return "GINBENCH_OFI_LIBRARY=" + library
}

func TestAggregationBecomesFIMore(t *testing.T) {
	needs.Time(t)
	ofiShm.need(t)
	folder, watched := t.TempDir(), beforeLibfabric(t, "watch_fabric.c")
	for flags, iteration := range map[string]string{
		"-b 8 -e 8 --gin_ag": "w+w+w+w", "-b 8 -e 8 --gin_op get --gin_ag": "r+r+r+r", "--gin_op signal --gin_ag": "a+a+a+a", "-b 8 -e 8": "wwww",
	} {
		p := start(t, fmt.Sprintf("env FI_PROVIDER=shm BUSY_EVERY=1000000 %s WATCH_LOG=%s/log ginbench bw --transport ofi "+
			"-t 4 -n 20 -w 0 --format json %s", watched, folder, flags)).exits(0)
		record := p.record()
		log := string(must(os.ReadFile(fmt.Sprintf("%s/log.%d", folder, record.Ranks[0].PID))))
		// When the provider is busy, as it is while connecting, the posts that have waited go as one batch.
		_, log, _ = strings.Cut(strings.ReplaceAll(log, ".", ""), "a")
		posts, flagged, wanted := strings.Count(log, iteration[:1]), strings.Count(log, "+"), 20*strings.Count(iteration, "+")
		exact := flagged == wanted && strings.Count(log, iteration) >= 20
		if posts < 80 || !exact && (flagged < wanted || !strings.Contains(log, "E")) ||
			strings.Contains(flags, "gin_ag") != (*record.Results[0].DoorbellsPerOp < 0.3) {
			p.fatalf("libfabric was given %s", log)
		}
	}
}

// A provider may hold what carries FI_MORE until a post without it, or one that it refuses.
func TestNoDoorbellIsStrandedWhenLibfabricIsBusy(t *testing.T) {
	needs.Time(t)
	ofiShm.need(t)
	folder, watched := t.TempDir(), beforeLibfabric(t, "watch_fabric.c")
	for _, engine := range []string{"queue", "proxy"} { // whose loops are in C and in Go
		for every, refusal := range map[int]string{3: "w+E>.", 4: "w+w+w+E."} { // in mid-batch, and at the last free request
			p := start(t, fmt.Sprintf("env FI_PROVIDER=shm FI_SHM_TX_SIZE=4 BUSY_EVERY=%d %s WATCH_LOG=%s/log ginbench bw --transport ofi --engine %s "+
				"-b 8 -e 8 -t 10 --gin_ag -n 20 -w 0 --format json", every, watched, folder, engine)).exits(0)
			record := p.record()
			log := string(must(os.ReadFile(fmt.Sprintf("%s/log.%d", folder, record.Ranks[0].PID))))
			p.checkRow(record.Results[0])
			if !strings.Contains(log, refusal) || strings.Contains(log+".", "+.") || strings.Contains(log, "w+w+w+w+") {
				p.fatalf("want %s, and no poll while a batch is open; libfabric was given %s", refusal, log)
			}
		}
	}
}

func TestLibrariesDoNotTakeOverSignalsOrLeaveFiles(t *testing.T) {
	needs.Time(t)
	for _, n := range []network{ofiShm, ucxShm} {
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			before := must(filepath.Glob("/dev/shm/*"))
			for _, signal := range []string{"TERM", "HUP"} {
				p, pids, file := underWay(t, "env --default-signal "+n.environment, "--transport "+n.transport)
				p.signal(signal, pids[0])
				p.exits(1).kept(file, results.Interrupted, signal)
			}
			p, pids, _ := underWay(t, "env "+n.environment, "--transport "+n.transport)
			p.signal("KILL", pids[1])
			p.exits(1).says(`rank 1 .* died`)
			if len(must(filepath.Glob("/dev/shm/*"))) > len(before) {
				t.Error("files were left in /dev/shm")
			}
		})
	}
}

func TestLibfabricKeepsNoFileForPeersThatAreNeverSentTo(t *testing.T) {
	needs.Time(t)
	ofiShm.need(t)
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, "env FI_PROVIDER=shm ginbench sendrecv --np 8 --transport ofi -b 8 -e 8000 -i 8 -n 2 -w 0 -J "+file)
	p.awaitRows(file, 1)
	for _, rank := range p.recordIn(file).Ranks {
		mapped := regexp.MustCompile(`(?m)/dev/shm/ginbench-.*$`).FindAllString(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", rank.PID)))), -1)
		if len(mapped) == 0 || slices.ContainsFunc(mapped, func(path string) bool { return !strings.HasSuffix(path, "(deleted)") }) {
			p.fatalf("rank %d has mapped %q", rank.Rank, mapped)
		}
	}
}

// acrossHosts gives the words that start one rank on each of the cluster's hosts, on CPUs of their own.
var acrossHosts = map[string]func(*testing.T) string{
	"openmpi": func(t *testing.T) string {
		return fmt.Sprintf("%s/run %s --bind-to none --mca plm_rsh_agent %[1]s/rsh --host n1,n2 -np 2", cluster(t), openMPI(t))
	},
	"mpich": func(t *testing.T) string {
		return fmt.Sprintf("%s/run %s -launcher rsh -launcher-exec %[1]s/rsh -hosts n1,n2 -np 2", cluster(t), mpich(t))
	},
	"srun-none": srunAcross("none"), "srun-pmi2": srunAcross("pmi2"), "srun-pmix": srunAcross("pmix"),
}

func srunAcross(mpi string) func(*testing.T) string {
	return func(t *testing.T) string { return cluster(t) + "/run srun -N2 -n2 --cpu-bind=none --mpi=" + mpi }
}

func TestAutoCrossesHostsUnderEachLauncher(t *testing.T) {
	for _, l := range launchers {
		t.Run(l.name, func(t *testing.T) {
			p := start(t, acrossHosts[l.name](t)+" ginbench -n 200 --require_hosts 2 --format json").exits(0).says("^# rank 1  host n2 .* transport tcp")
			if row := p.hasTheFourVariants(l.recorded).Results[0]; row.Provider != "eth0" {
				p.fatalf("it used %s", row.Provider)
			}
		})
	}
}

var betweenHosts = []network{
	{"tcp", "tcp", "", "eth0"}, {"ofi-tcp", "ofi", "FI_PROVIDER=tcp", "on eth0"}, {"ucx-tcp", "ucx", "UCX_TLS=tcp UCX_NET_DEVICES=eth0", "tcp/eth0"},
}

func TestEveryNetworkCrossesHosts(t *testing.T) {
	words := srunAcross("pmix")(t)
	for _, n := range betweenHosts {
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			p := start(t, words+" env "+n.environment+" ginbench bw --gin_op put_signal --gin_bd -f 100 -n 20 --format json --transport "+n.transport).exits(0)
			if rows := p.record().Results; len(rows) != 4 || !strings.Contains(rows[0].Provider, n.provider) {
				p.fatalf("want four rows on %s", n.provider)
			}
		})
	}
	if p := start(t, words+" ginbench -n 20 --interface fd77::/64").exits(0); !strings.Contains(p.stdout.String(), "eth0 ipv6") {
		p.fatalf("it did not use IPv6")
	}
	start(t, words+" ginbench --transport shm").exits(1).says(`rank 0 \(host n1\) and rank 1 \(host n2\) do not share memory`)
}

func TestRanksOnOneHostOfSeveralShareMemory(t *testing.T) {
	p := start(t, cluster(t)+"/run srun -N2 -n4 --cpu-bind=none "+must(build("barriers", "./testdata/barriers")))
	pids := p.pids(4)
	p.signal("KILL", pids[3])
	p.exits(anyFailure).says(`^barriers: rank 3 \(host n2, .*\) died`)
	if strings.Count(p.stdout.String(), "transport shm+tcp") != 4 {
		p.fatalf("want shm within each host")
	}
}

// cutLink drops all that enters or leaves n2, until the returned function is called or the test ends.
func cutLink(t *testing.T) (mend func()) {
	nft := cluster(t) + "/run " + cluster(t) + "/rsh n2 " + program(t, "nftables", "nft", "/usr/sbin/nft")
	start(t, nft, "'add table inet cut; add chain inet cut in { type filter hook input priority 0; }; "+
		"add chain inet cut out { type filter hook output priority 0; }; add rule inet cut in iifname eth0 drop; add rule inet cut out oifname eth0 drop'").exits(0)
	mend = func() { start(t, nft+" flush ruleset").exits(0) }
	t.Cleanup(mend)
	return mend
}

func TestFaultsBetweenHostsNameThePeerAndKeepTheRows(t *testing.T) {
	needs.Time(t)
	const peer = `rank 1 \(host n2, pid \d+, address (10\.77\.0\.2|fd77::2)\)`
	for name, n := range map[string]network{"openmpi": betweenHosts[0], "srun-none": betweenHosts[0], "srun-pmi2": betweenHosts[1], "srun-pmix": betweenHosts[2]} {
		t.Run(name+" "+n.name, func(t *testing.T) {
			n.need(t)
			words, flags := acrossHosts[name](t)+" env "+n.environment, "-T 1 --transport "+n.transport
			p, pids, file := underWay(t, words, flags)
			p.signal("KILL", pids[1])
			p.exits(anyFailure).says("^ginbench: .*"+peer+" died").kept(file, results.Failed, "rank 1")

			p, pids, file = underWay(t, words, flags)
			mend := cutLink(t)
			p.leavesNoneOf(pids) // each side gives up by itself; the launcher needs the link to notice
			mend()
			p.exits(anyFailure).says("^ginbench: .*"+peer+" does not respond").kept(file, results.Failed, "rank 1")
		})
	}
}

func TestAnUnreachableInterfaceIsNamed(t *testing.T) {
	for _, name := range []string{"openmpi", "srun-pmi2"} {
		t.Run(name, func(t *testing.T) {
			words, run := acrossHosts[name](t), cluster(t)+"/run "+cluster(t)+"/rsh "
			for number := 1; number <= 2; number++ { // a second network, whose cable leads nowhere
				start(t, fmt.Sprintf("%s n%d ip link add dead0 up type veth peer name dead1 && ip link set dead1 up && "+
					"ip address add 10.78.0.%[2]d/24 dev dead0", run, number)).exits(0)
				t.Cleanup(func() { start(t, fmt.Sprintf("%s n%d ip link delete dead0", run, number)).exits(0) })
			}
			start(t, words+" ginbench -T 1 --interface dead0").exits(anyFailure).says(`^ginbench: .*rank \d \(host n\d\) at 10\.78\.0\.\d:\d+`)
		})
	}
}
