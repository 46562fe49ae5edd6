package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// hasCheckedRows requires so many rows, all checked, each with the time of every rank.
func (p *process) hasCheckedRows(count int) []results.Row {
	p.t.Helper()
	record := p.exits(0).record()
	for _, row := range record.Results {
		if row.Wrong == nil || len(row.RankMeanUS) != len(record.Ranks) || slices.Max(row.RankMeanUS) != *row.TimeUS.Mean || row.TimeUS.Median == nil {
			p.fatalf("a row is unchecked, or does not give the slowest of all ranks")
		}
	}
	if len(record.Results) != count {
		p.fatalf("%d rows, want %d", len(record.Results), count)
	}
	return record.Results
}

func everyAlgorithm(t *testing.T, command string, kinds ...plan.Kind) {
	for _, kind := range kinds {
		flags, rows := "-b 100 -e 700K -f 7000 --placement both", 4*4*len(kind.Algorithms())
		if kind == plan.Barrier {
			flags, rows = "", rows/4
		}
		start(t, fmt.Sprintf("%s %s %s --algo all --variants all --gin_tx_depth 6 -n 3 -w 0 --format json", command, kind, flags)).hasCheckedRows(rows)
	}
}

func TestEveryCollectiveOnThreeRanks(t *testing.T) {
	needs.Time(t)
	everyAlgorithm(t, "ginbench --np 3", plan.Kinds...)
	everyAlgorithm(t, "ginbench --np 3 --transport tcp", plan.Kinds...)
	everyAlgorithm(t, "ginbench --engine proxy", plan.AllReduce)
}

func TestCollectivesOnTheLibraries(t *testing.T) {
	needs.Time(t)
	for _, n := range []network{ofiTCP, ofiShm, ucxTCP, ucxShm} {
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			everyAlgorithm(t, "env "+n.environment+" ginbench --np 3 --transport "+n.transport, plan.Reduce, plan.AllToAll)
		})
	}
}

func TestACollectiveOverSharedMemoryAndTCP(t *testing.T) {
	p := start(t, cluster(t)+"/run srun -N2 -n4 --overcommit --mpi=pmix ginbench all_reduce -e 1M -f 300 --algo all -n 3 -w 0 --format json")
	if rows := p.hasCheckedRows(21); rows[0].Transport != "shm+tcp" {
		p.fatalf("want shm+tcp")
	}
}

// Five ranks dealt round-robin make hosts of three and two.
func TestCollectivesTakeTwoLevelsOnTwoHosts(t *testing.T) {
	const sweep = " -b 200 -e 2M -f 10000 --placement both"
	for command, rows := range map[string]int{
		"all_reduce -o avg" + sweep: 4, "all_gather" + sweep: 4, "reduce_scatter" + sweep: 4,
		"broadcast -r 3" + sweep: 4, "reduce -r 4" + sweep: 4, "barrier": 1,
	} {
		p := start(t, cluster(t)+"/run srun -N2 -n5 -m cyclic --overcommit --mpi=pmix ginbench "+command+" -n 2 -w 0 --format json")
		for _, row := range p.hasCheckedRows(rows) {
			if ranks := p.record().Ranks; row.Algorithm != "two_level" || !row.Options.AutoAlgorithm || ranks[0].Host == ranks[1].Host {
				p.fatalf("want two_level to be chosen, on ranks that alternate between the hosts")
			}
		}
	}
}

func TestTheFlagsOfNCCLTests(t *testing.T) {
	needs.Time(t)
	rows := start(t, "ginbench reduce --np 3 -b 3000 -e 3000 -d all -o all -r all -n 2 -w 0 -u 3 --format json").hasCheckedRows(150)
	if last := rows[149]; last.Type != "bfloat16" || last.Op != "avg" || *last.Root != 2 || *last.Count != 1500 || last.Options.Unalign != 3 {
		t.Errorf("the last row is %+v", last)
	}
	for blocking := range 4 {
		p := start(t, "ginbench all_gather -e 64 --touch -m 3 -c 2 -N 2 -I 1 -S 1 -n 400 --format json -z", strconv.Itoa(blocking))
		if last := p.hasCheckedRows(4)[3]; last.Cycle != 1 || last.Bytes != 64 || last.Samples != 400 || last.Finished.IsZero() || !last.Options.Touch {
			p.fatalf("the last row does not show the flags")
		}
	}
}

func TestCollectivesThatCannotBeDoneOrSayLittle(t *testing.T) {
	start(t, "ginbench all_reduce --np 1 -e 8 -n 5 --format json").hasCheckedRows(1)
	start(t, "ginbench barrier --np 1 -n 5").exits(0).says("warning: a collective of one rank measures no communication")
	start(t, "ginbench broadcast --np 3 -r 3").exits(2).says("the ranks are 0 to 2")
	start(t, "ginbench alltoall -b 8 -e 8 -n 5").exits(0).says("note: .* some become 0")
	p := start(t, "ginbench all_reduce -e 4096G --format json").exits(1).says(`not enough memory: \d+ bytes needed, \d+ bytes free`)
	if len(p.record().Results) != 0 {
		p.fatalf("something ran first")
	}
}

func asProgram(t *testing.T, name string) string {
	t.Setenv("GINBENCH_SYSFS", t.TempDir()) // these names refuse to time the host of a GPU
	link := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(ginbench, link); err != nil {
		t.Fatal(err)
	}
	return link
}

// ncclRows reads the text as the scripts around nccl-tests do.
func (p *process) ncclRows(fields int) (rows [][]string) {
	text := p.stdout.String()
	body, footer, _ := strings.Cut(text, "# Out of bounds values : 0 OK\n")
	if strings.Contains(body, "bandwidth") || strings.Count(body, "out-of-place") != 1 || !regexp.MustCompile(`^# Avg bus bandwidth    : [\d.]+ \n`).MatchString(footer) ||
		!regexp.MustCompile(`(?m)^# +size +count +type +redop +root +(cpu)?time +algbw +busbw +#wrong `).MatchString(body) {
		p.fatalf("the header or the footer is not that of nccl-tests")
	}
	for line := range strings.Lines(body) {
		if row := strings.Fields(line); line[0] != '#' {
			rows = append(rows, row)
			if len(row) != fields || regexp.MustCompile(`\de[+-]`).MatchString(line) {
				p.fatalf("want %d fields and no exponent in %q", fields, line)
			}
		}
	}
	return rows
}

func TestStandingInForNCCLTests(t *testing.T) {
	needs.Time(t)
	file := filepath.Join(t.TempDir(), "out.json")
	p := start(t, openMPI(t)+" -np 2 "+asProgram(t, "all_reduce_perf")+" -g 1 -a 2 --label bandwidth=1 -J "+file).exits(0)
	row, record := p.ncclRows(13)[0], p.recordIn(file)
	least := slices.Min(record.Results[1].RankMeanUS)
	if fmt.Sprint(row[:5], row[8], row[12]) != "[33554432 8388608 float sum -1]00" || record.Results[0].Iters != 20 || !record.Results[1].InPlace ||
		max(must(strconv.ParseFloat(row[9], 64))-least, least-must(strconv.ParseFloat(row[9], 64))) > 0.51 {
		p.fatalf("the row is not the record's")
	}
	p = start(t, asProgram(t, "scatter_perf")+" -b 8 -e 32 -f 2 -r 1 -c 0 -I 1 -S 1").exits(0)
	if rows := p.ncclRows(23); len(rows) != 3 || fmt.Sprint(rows[1][:5], rows[1][8]) != "[0 0 float none 1]N/A" {
		p.fatalf("want a row for each size, even those that are rounded to 0")
	}
	for name, want := range map[string]string{
		"ginSignalLatency_pingPong_perf":   `^# GIN SIGNAL PING-PONG LATENCY: rsm=gpu, .*\n +Size\(B\) +Iters +Latency\(us\)\n +0 +500 +[\d.]+\n$`,
		"ginPutBW_perf -e 4 -t 2 --gin_bd": `^# GIN PUT BANDWIDTH/MESSAGE RATE: rsm=gpu, bidirectional, .*threads=2, transport=shm \(not NCCL's GIN\)\n.*\(MPPS\)\n +4 +2000 +[\d.]+ +[\d.]+\n$`,
	} {
		program, flags, _ := strings.Cut(name, " ")
		if p := start(t, asProgram(t, program)+" "+flags).exits(0); !regexp.MustCompile(want).MatchString(p.stdout.String()) {
			p.fatalf("want %s", want)
		}
	}
}

func TestAStoppedRankEndsACollectiveWithoutAGoodFooter(t *testing.T) {
	needs.Time(t)
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, "ginbench all_reduce --np 4 -b 64 -e 64 -n 100 -N 0 -T 1 --format nccl -J "+file)
	p.awaitRows(file, 2)
	var pids []int
	for _, rank := range p.recordIn(file).Ranks {
		pids = append(pids, rank.PID)
	}
	p.signal("STOP", pids[2])
	p.exits(1).says(`^ginbench: (all_reduce sum float, 64 bytes.*: )?rank 2 \(host \S+, pid \d+\) does not respond`).leavesNoneOf(pids)
	p.kept(file, results.Failed, "rank 2")
	if strings.Contains(p.stdout.String(), "Avg bus") || !strings.Contains(p.stdout.String(), "# Test failure") {
		p.fatalf("a failed run must not end like a good one")
	}
}
