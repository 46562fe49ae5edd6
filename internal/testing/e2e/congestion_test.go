package e2e_test

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

func TestTheCostOfAVariantIsInTheTableAndTheRecord(t *testing.T) {
	file := t.TempDir() + "/r.json"
	lines := []string{`^# cost of strong over weak signals: \S+ us .*95% interval \S+ to \S+$`, "^# cost of checking credits over skipping: no effect on this path$", "^# fastest variant: "}
	start(t, "ginbench pingpong --gin_op put_signal -t 4 --variants all --transport shm -b 9 -e 9 -n 64 -w 1 -J "+file).exits(0).prints(lines...)
	start(t, "ginbench show "+file).exits(0).prints(lines...)
}

func TestPatternsAndLoadsThatCannotRunAreRefused(t *testing.T) {
	needs.Time(t)
	for words, cause := range map[string]string{
		"bw --np 3": "exactly 2 ranks", "bw --pattern ring --np 1": "at least 2 ranks", "bw --pattern ring --gin_op get": "measures senders",
		"bw --pattern incast --gin_bd": "only with --pattern pairs", "ping --pattern ring": "belongs to bw", "bw --load incast": "belongs to pingpong",
		"pingpong --load incast": "at least 4 ranks", "barrier --load incast --np 3": "at least 4 ranks", "bw --pattern ring --transport cuda": "only on CPUs",
		"all_reduce --load incast --split MOD2": "excludes --split", "all_reduce --load incast --transport mpi": "only on CPUs",
		"broadcast --load incast --np 4 -r 2": "ranks 0 to 1", "pingpong -t 2": "only with GIN's --gin_op put_signal",
		"pingpong --load incast --format nccl": "cannot show",
	} {
		start(t, "ginbench "+words).exits(2).says(cause)
	}
}

func TestRowsOfALoadKeepTheirOwnKeys(t *testing.T) {
	needs.Time(t)
	store := t.TempDir()
	start(t, "ginbench all_gather --np 5 --load alltoall --transport tcp -b 32 -e 64 -i 16 -n 5 -w 1 --store "+store).exits(0).prints(`^ +64 .* alltoall `)
	start(t, "ginbench all_gather --np 5 --transport tcp -b 160 -e 160 -n 5 -w 1 --store "+store).exits(0)
	csv := t.TempDir() + "/rows.csv"
	start(t, "sh -c", ginbench+" show --format csv "+store+" >"+csv).exits(0)
	for _, source := range []string{store, csv} {
		start(t, "ginbench show --format bench "+source).exits(0).prints(`measured_ranks_2,touched/`, `measured_ranks_2,under_alltoall,touched/.*bytes=64 `)
	}
}

// The sink of an incast posts nothing, and must still drive its transport.
func TestARankThatOnlyReceivesALoadKeepsItMoving(t *testing.T) {
	needs.Time(t)
	start(t, "ginbench pingpong --np 4 --load incast --transport tcp -n 50 -T 20").exits(0)
}

func TestALoadWarnsOfSharedCPUs(t *testing.T) {
	needs.Time(t)
	start(t, "taskset -c 0 ginbench pingpong --np 4 --load incast -n 3 -w 0").exits(0).says("times under load measure the scheduler")
}

// A busy machine can only make a link seem slower, so the bounds from below are loose.
func TestManySendersShareOneShapedLink(t *testing.T) {
	needs.Time(t)
	const link = 200e6 / 8
	h := ownCluster(t, 4, 1)
	h.do(t, "throttle n1 200mbit")
	h.do(t, "throttle n3 20mbit")
	file := t.TempDir() + "/r.json"
	p := start(t, h.srun()+"-N4 ginbench bw --pattern incast --transport tcp -b 256K -e 256K -n 60 -w 0 -J "+file).exits(0)
	row := p.recordIn(file).Results[0]
	if rate := *row.BytesPerS; rate > 1.05*link || rate < 0.4*link {
		p.fatalf("%v bytes a second passed a link of %v", rate, link)
	}
	if slow := row.Senders[1]; slow.Rank != 2 || !slow.Starved || slow.Share**row.BytesPerS > 1.1*link/10 {
		p.fatalf("behind a tenth of the link is %+v", slow)
	}
	p.prints("^# starved: rank 2 on n3, ")
}

// One rank sends towards n1, and keeps three to four chunks of 256 KiB in flight. They wait at the shaped port, whose queue has
// room for them all, and so does each message to rank 0. A round trip has one such message, and so have two calls of all_reduce.
func TestLatencyUnderLoadIsTheDelayOfTheQueue(t *testing.T) {
	needs.Time(t)
	const link = 200e6 / 8
	const fullQueueUS = 1e6 * (1 << 20) * 1514 / 1448 / link
	h := ownCluster(t, 2, 1)
	h.do(t, "throttle n1 200mbit")
	for _, host := range []string{"n1", "n2"} { // BBR, which some kernels default to, would keep the queue short
		start(t, fmt.Sprintf("%s/run %[1]s/rsh %s", h, host), "echo reno >/proc/sys/net/ipv4/tcp_congestion_control").exits(0)
	}
	for _, command := range []string{"pingpong --load incast", "all_reduce -b 8 -e 8 --load incast"} {
		p := start(t, h.srun()+"-N2 -n4 ginbench "+command+" --transport tcp -n 40 -w 2 --format json").exits(0)
		record := p.record()
		alone, loaded := record.Results[0], record.Results[1]
		var groups []int
		for _, rank := range record.Ranks {
			groups = append(groups, *rank.Group)
		}
		median, rate := *loaded.TimeUS.Median, *loaded.Impact.LoadBytesPerS
		t.Logf("%s: %.0f µs alone, and %.0f under %.3g B/s; half a full queue is %.0f", command, *alone.TimeUS.Median, median, rate, fullQueueUS/2)
		if fmt.Sprint(groups) != "[0 1 1 0]" || rate > 1.1*link || rate < 0.4*link || median < 0.4*fullQueueUS/2 || median > 2*fullQueueUS/2 ||
			*loaded.Impact.Median != median / *alone.TimeUS.Median || *loaded.Impact.Median < 2 {
			p.fatalf("groups %v, a load of %v bytes a second, and a median of %v µs", groups, rate, median)
		}
	}
}
