package e2e_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// passes requires these checks among those that passed.
func (p *process) passes(names ...string) results.Record {
	p.t.Helper()
	record := p.exits(0).record()
	for _, name := range names {
		if !slices.ContainsFunc(record.Checks, func(c results.Check) bool { return c.Name == name && c.Outcome == results.Pass }) {
			p.fatalf("%s did not pass", name)
		}
	}
	return record
}

func TestCheckPassesAndSaysWhatItSkips(t *testing.T) {
	needs.Time(t)
	p := start(t, "ginbench check --guard --np 3 -n 2 --format json")
	record := p.passes("gin/strong_signal", "gin/batches", "memory/host/pointer", "memory/host/invalidate", "memory/host/fork")
	last, overtaking := record.Checks[len(record.Checks)-1], record.Checks[4]
	if last.Outcome != results.Skip || last.Reason != "there is no GPU" || overtaking.Chances != 3*2*36 || len(record.Memory) != 4 {
		p.fatalf("want a skip with its reason, and the count of chances to overtake")
	}
	start(t, "ginbench check --only memory/device --format junit").exits(4).prints("<error .*every check was skipped")
	start(t, "ginbench check --mem_type device").exits(1).says("^ginbench: .*no NVIDIA driver|^ginbench: .*no GPU")
}

func TestCheckAcrossHosts(t *testing.T) {
	p := start(t, cluster(t)+"/run srun -N2 -n3 --overcommit --mpi=pmi2 ginbench check --format json")
	if record := p.passes("gin/adds", "memory/host/invalidate"); record.Checks[0].Transport != "shm+tcp" || record.Memory[0].Transport != "tcp" {
		p.fatalf("want the litmus tests on shm+tcp, and memory on tcp")
	}
}

// The preloaded library damages long TCP messages, as a bad link with a blind checksum would.
func TestCheckFailsOnALinkThatDamagesData(t *testing.T) {
	needs.Time(t)
	ofiTCP.need(t)
	library := filepath.Join(t.TempDir(), "damage.so")
	start(t, "gcc -shared -fPIC -o "+library+" testdata/damage.c -ldl").exits(0)
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, mpich(t)+" -np 2 env FI_PROVIDER=tcp LD_PRELOAD="+library+" ginbench check --transport ofi --only puts|wrap --format junit -J "+file).
		exits(1).says("^ginbench: 1 of 2 checks failed")
	var suite struct {
		Cases []struct {
			Failure *struct {
				Message string `xml:"message,attr"`
			} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(p.stdout.String()), &suite); err != nil || len(suite.Cases) != 3 || suite.Cases[1].Failure != nil ||
		!strings.Contains(suite.Cases[0].Failure.Message, "wrong data at offset") || p.recordIn(file).Status != results.Failed {
		p.fatalf("want the first check to fail and the second to pass: %v", err)
	}
}

func TestAnArenaThatLibfabricRefusesBacksOffAndWorks(t *testing.T) {
	needs.Time(t)
	ofiShm.need(t)
	limited := "env FI_PROVIDER=shm MOST_BYTES=4000000 " + beforeLibfabric(t, "refuse_fabric.c") + " ginbench "
	start(t, limited+"--transport ofi -n 100 --arena 64M --format json").exits(0).says(`the arena got \d+ of the 67108864 bytes`).hasTheFourVariants("local")
	// shm pins nothing, so ulimit -l is not named here. The tests on verbs see that it is where it is the cause.
	start(t, limited+"pingpong --transport ofi -n 100 --gin_op put -b 8M -e 8M").exits(anyFailure).says(`ofi: register \d+ bytes: fi_mr_reg: Cannot allocate memory$`)
}

func TestADeregistrationThatLibfabricRefusesIsReported(t *testing.T) {
	needs.Time(t)
	ofiShm.need(t)
	busy := "env FI_PROVIDER=shm BUSY_BYTES=8192 " + beforeLibfabric(t, "refuse_fabric.c") + " ginbench reg --transport ofi --mem_type host -n 10 "
	start(t, busy+"-b 4K -e 4K").exits(0)
	start(t, busy+"-b 8K -e 8K").exits(1).says("fi_close: Device or resource busy")
}

func TestMemoryOnTheGPU(t *testing.T) {
	needs.Time(t)
	start(t, withGPUs(t, 2)+"ginbench check --transport cuda --format json").
		passes("memory/device/sizes", "memory/device/pointer", "memory/device/query", "memory/host/contents")
	start(t, withGPUs(t, 1)+"ginbench check --mem_type pinned --only memory --format json").passes("memory/pinned/sizes", "memory/pinned/query", "memory/pinned/invalidate")
	p := start(t, withGPUs(t, 1)+"ginbench reg --transport cuda -e 4K -n 5 --format json").exits(0)
	if rows := p.record().Results; rows[0].Options.LocalMemory != "host" || rows[len(rows)-1].Options.LocalMemory != "device" {
		p.fatalf("want host and device memory")
	}
}

func TestTheGPUArenaTakesAShareAndBacksOff(t *testing.T) {
	needs.Time(t)
	const free = 1 << 30 // on the stand-in
	gpus, run := withGPUs(t, 2)+"GINBENCH_POOL_LOG=1 ", "ginbench --transport cuda -n 5 -w 0 --format json --guard --arena 3.125%"
	p := start(t, gpus+run).exits(0).says(fmt.Sprintf("rank 1, GPU: reserve %d bytes: done", free/32))
	if strings.Contains(p.stderr.String(), "GPU arena") {
		p.fatalf("want no warning")
	}
	start(t, gpus+"STAND_IN_FAULT=fragmented "+run).exits(0).says(fmt.Sprintf("warning: the GPU arena of rank 0 got %d of the %d bytes", free/64, free/32))
	start(t, gpus+"STAND_IN_FAULT=fragmented "+run+" pingpong --gin_op put -b 10M -e 10M").exits(1).says("^ginbench: .*cuMemAlloc")
}

func TestDeviceMemoryRegistersByDmaBufWhereLibfabricOffersThat(t *testing.T) {
	ofiShm.need(t)
	folder, library := os.Getenv("GINBENCH_TEST_LIBRARIES"), filepath.Join(t.TempDir(), "interposed.so")
	_, absent := os.Stat(folder + "/libfabric.so.1") // Debian's has no provider with both device memory and atomics
	needs.Component(t, "newer-libraries", absent)
	start(t, fmt.Sprintf("cc -shared -fPIC -o %s testdata/dmabuf_fabric.c -Wl,--no-as-needed,-rpath,%s %[2]s/libfabric.so.1 -ldl", library, folder)).exits(0)
	// With so few files, one left open for each registration would end the run.
	command := "prlimit --nofile=200 " + withGPUs(t, 2) + "FI_PROVIDER=shm GINBENCH_OFI_LIBRARY=" + library +
		" MINOR=%d ginbench reg --transport ofi --mem_type device -b 5000 -e 5000 -n 300 --format json"
	p := start(t, fmt.Sprintf(command, 20)).exits(0)
	if row := p.record().Results[0]; row.Options.LocalMemory != "device" || row.Transport != "ofi" {
		p.fatalf("want device memory on ofi")
	}
	start(t, fmt.Sprintf(command, 19)).exits(1).says("fi_mr_regattr: Bad address")
}

func TestHugePages(t *testing.T) {
	var free int
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/meminfo"))), "HugePages_Free:")
	_, _ = fmt.Sscan(rest, &free)
	if free < 64 {
		needs.Component(t, "huge-pages", errors.New("fewer than 64 are free"))
	}
	for _, transport := range []string{"shm", "tcp"} {
		start(t, "ginbench check --mem_type huge --only memory --format json --transport", transport).passes("memory/huge/sizes", "memory/huge/invalidate")
	}
}

func TestRegistrationIsTimedOnEveryTransport(t *testing.T) {
	needs.Time(t)
	p := start(t, "env UCX_TLS=sm,self FI_PROVIDER=shm ginbench reg --mem_type host -f 32 -n 40 --format json").exits(0)
	record, rows := p.record(), map[string]int{}
	for _, row := range record.Results {
		rows[row.Transport+" "+row.Op]++
		if row.Samples != 40 || *row.TimeUS.Min <= 0 || row.Wrong == nil {
			p.fatalf("want 40 samples above 0")
		}
	}
	for _, name := range []string{"shm", "tcp", "ofi", "ucx"} {
		if transportInfo(t, "", name).Available && (rows[name+" register"] != 3 || rows[name+" deregister"] != 3) {
			p.fatalf("want both halves at three sizes on %s", name)
		}
	}
	if record.Results[0].Bytes != 4<<10 || record.Results[5].Bytes != 4<<20 || record.Environment["FI_MR_CACHE_MAX_COUNT"] != "0" {
		p.fatalf("want 4K to 4M, with caches off")
	}
}

func TestAnArenaBacksOffAndSaysSo(t *testing.T) {
	start(t, "ginbench all_reduce -e 8 -n 5 --guard --arena 0.1%").exits(0)
	start(t, "ginbench bw -b 1M -e 1M -n 5 --arena 64K").exits(0).says("warning: the window of .* is registered by itself")
	// Files are limited to 64 MiB, which stops a segment as a lack of memory would.
	start(t, "prlimit --fsize=67108864 ginbench -n 5 --arena 1G").exits(0).says(`warning: the arena got \d+ of the 1073741824 bytes`)
}

func TestASmallDevShmIsNoLimit(t *testing.T) {
	needs.Time(t)
	needs.Root(t)
	for _, n := range []network{{transport: "shm"}, ucxShm} {
		if n.name != "" {
			n.need(t)
		}
		body := fmt.Sprintf("mount -t tmpfs -o size=16M small /dev/shm && %s $ginbench all_reduce --transport %s -b 32M -e 32M -n 2 -w 0 --format json", n.environment, n.transport)
		start(t, "unshare --mount "+script(t, body)).hasCheckedRows(1)
	}
}

// libfabric's shm provider would name a rank's file after its pid, which a killed rank may have had before.
func TestAFileLeftByAKilledRankDoesNotStopTheNext(t *testing.T) {
	needs.Time(t)
	needs.Root(t)
	ofiShm.need(t)
	rank := script(t, "truncate -s 4096 /dev/shm/$$:0:0 && exec $ginbench --transport ofi all_reduce -e 8 -n 10 --format json")
	body := fmt.Sprintf("mount -t tmpfs empty /dev/shm && %s %s -np 2 %s", ofiShm.environment, mpich(t), rank)
	start(t, "unshare --mount "+script(t, body)).hasCheckedRows(1)
}
