package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// findsNoSuspect lets a busy machine make the run too noisy to tell.
func (p *process) findsNoSuspect() *process {
	p.t.Helper()
	status := p.exits(anyStatus).command.ProcessState.ExitCode()
	if said := p.stdout.String(); status != 0 && (status != 4 || !strings.Contains(said, "too noisy") && !strings.Contains(said, `"too_noisy": true`)) {
		p.fatalf("exit status %d, want 0", status)
	}
	return p
}

func TestPairsOfEightRanks(t *testing.T) {
	needs.Time(t)
	store := t.TempDir()
	// The threshold keeps a busy machine from deciding the test.
	p := start(t, "ginbench pairs --np 8 --threshold 1000 --bytes 64K -n 50 --store "+store).findsNoSuspect().prints(`^ +7( +[\d.]+[ ?]){7} +- $`)
	rows := start(t, "ginbench show --format json "+store).exits(0).record().Results
	if last := rows[len(rows)-1]; len(rows) != 28 || *last.Pair != [2]int{6, 7} || *last.TimeUS.Median <= 0 || *last.BytesPerS <= 0 {
		p.fatalf("want a row with both figures for each pair")
	}
	start(t, "ginbench pairs --np 12 --rounds 2 --threshold 1000 --bytes 4K -n 10 --transport tcp").findsNoSuspect().prints("the median of 12 pairs")
	start(t, "ginbench pairs --np 3 --threshold 1000 --bytes 4K -n 50 --interface lo").findsNoSuspect().says("--interface is unused")
	start(t, "ginbench pairs --between hosts").exits(2).says("needs 2 hosts")
	start(t, "ginbench pairs --bytes 4K").exits(4).says("fewer than 3 pairs within hosts")
}

func TestPairsFindsWhatIsReallyWrong(t *testing.T) {
	needs.Time(t)
	mpich(t)
	program(t, "nftables", "nft")
	needs.Root(t)
	const shaper = "tbf rate 100mbit burst 32k latency 50ms"
	for want, fault := range map[string]string{
		"link [1 3] [h2 h4] false": "ip link add slow up type veth peer name slow netns h4; ip -n h4 link set slow up; " +
			"ip route add 10.78.0.4 dev slow; ip -n h4 route add 10.78.0.2 dev slow; tc qdisc add dev slow root " + shaper,
		"host [] [h2] false":      "tc qdisc add dev eth0 root " + shaper,
		"link [1 2] [h2 h3] true": "nft add table ip t; nft 'add chain ip t c { type filter hook input priority 0; }'; nft add rule ip t c ip saddr 10.78.0.3 drop",
	} {
		t.Run(want, func(t *testing.T) {
			store := t.TempDir()
			p := start(t, "unshare --net --mount bash testdata/hosts", fault, ginbench, "pairs", "--threshold=400", "--bytes=256K", "-T3", "--store", store)
			p.exits(3).prints(`^# suspect \(\*\): .*h2`)
			record := start(t, "ginbench show --format json "+store).exits(0).record()
			if s := record.Suspects; len(s) != 1 || fmt.Sprint(s[0].Kind, " ", s[0].Ranks, s[0].Hosts, s[0].Dead) != want || record.Status != results.OK {
				p.fatalf("found %+v", s)
			}
			start(t, "ginbench report "+store+" -o "+store+"/page.html").exits(0)
			if page := string(must(os.ReadFile(store + "/page.html"))); !strings.Contains(page, `<section id="pairs">`) || !strings.Contains(page, "1 suspect on") {
				p.fatalf("the report lacks the heat map or the suspect")
			}
			if record.Suspects[0].Dead {
				start(t, "ginbench compare "+store+" "+store).exits(1).prints("dead pair")
			}
			for _, row := range record.Results {
				if len(record.Results) != 10 || row.Error != "" && *row.Pair != [2]int{1, 2} {
					p.fatalf("one dead pair has hidden others")
				}
			}
		})
	}
}

// memories gives the kinds of memory of a survey's rows, in their order.
func (p *process) memories() string {
	var kinds []string
	for _, row := range p.record().Results {
		kinds = append(kinds, cmp.Or(row.Options.LocalMemory, "host"))
	}
	return strings.Join(kinds, " ")
}

func (p *process) usesMemories(want string) *process {
	p.t.Helper()
	if got := p.memories(); got != want {
		p.fatalf("the pairs used %q, want %q", got, want)
	}
	return p
}

const briefPairs = " ginbench pairs --threshold 1000 --bytes 5000 -n 10 --format json"

// Two ranks, or two hosts, are too few for a verdict.
func TestPairsUseGPUMemory(t *testing.T) {
	needs.Time(t)
	gpus := withGPUs(t, 3)
	start(t, gpus+briefPairs+" --np 3").findsNoSuspect().usesMemories("device device device")
	start(t, gpus+briefPairs+" --mem_type host").exits(4).usesMemories("host")
	start(t, gpus+briefPairs+" --transport tcp").exits(4).usesMemories("host")
	start(t, withGPUs(t, 1)+briefPairs).exits(4).usesMemories("host").says("pairs use host memory: ranks share a GPU")
	start(t, gpus+"STAND_IN_FAULT=no-ipc"+briefPairs).exits(4).usesMemories("host").says("pairs use host memory within hosts")
	start(t, gpus+briefPairs+" --mem_type device --transport tcp").exits(1).says("cannot register device memory")
	start(t, briefPairs+" --mem_type device").exits(1).says("--mem_type device")
	start(t, cluster(t)+"/run srun -N2 -n4 --overcommit --mpi=pmi2 "+gpus+briefPairs+" --between rails").exits(4).
		usesMemories("device host host device").says("pairs use host memory on shm\\+tcp")
}

func TestPairsPutGPUMemoryThroughANetwork(t *testing.T) {
	needs.Time(t)
	ofiShm.need(t)
	folder, library := os.Getenv("GINBENCH_TEST_LIBRARIES"), filepath.Join(t.TempDir(), "interposed.so")
	_, absent := os.Stat(folder + "/libfabric.so.1") // Debian's has no provider with both device memory and atomics
	needs.Component(t, "newer-libraries", absent)
	start(t, fmt.Sprintf("cc -shared -fPIC -o %s testdata/device_fabric.c -Wl,--no-as-needed,-rpath,%s %[2]s/libfabric.so.1 -ldl", library, folder)).exits(0)
	gpus, command := withGPUs(t, 3)+"FI_PROVIDER=shm GINBENCH_OFI_LIBRARY="+library, briefPairs+" --np 3 --transport ofi --mem_type device"
	start(t, gpus+command).findsNoSuspect().usesMemories("device device device")
	start(t, gpus+" LOSE=1"+command).exits(1).says("wrong data at offset 4999")
}

func TestPairsTellARealNICFromARailAndAHost(t *testing.T) {
	ofiTCP.need(t)
	h := ownCluster(t, 4, 2)
	for want, faults := range map[string][]string{
		"nic [n2] eth1": {"n2 100mbit 1"},
		"host [n2] ":    {"n2 100mbit 0", "n2 100mbit 1"},
		"rail [] eth1":  {"n1 100mbit 1", "n2 100mbit 1", "n3 100mbit 1"},
	} {
		for _, fault := range faults {
			h.do(t, "throttle "+fault)
		}
		p := start(t, h.srun()+"-N4 -n8 env FI_PROVIDER=tcp ginbench pairs --between rails --transport ofi --nic eth0,eth1 --bytes 128K --threshold 500 --format json").exits(3)
		if s := p.record().Suspects; len(s) != 1 || fmt.Sprint(s[0].Kind, " ", s[0].Hosts, " ", s[0].NIC) != want {
			p.fatalf("want %s, got %+v", want, s)
		}
		h.do(t, "mend")
	}
}
