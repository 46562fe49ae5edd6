package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

func TestManyRanksFinish(t *testing.T) {
	needs.Time(t)
	for _, transport := range []string{"shm", "tcp"} {
		if p := start(t, "ginbench all_reduce --np 16 -b 4K -e 4K -n 3 --format json --transport "+transport).exits(0); len(p.record().Results[0].RankMeanUS) != 16 {
			p.fatalf("the row lacks some ranks")
		}
	}
}

func BenchmarkSixtyFourRanks(b *testing.B) {
	for _, command := range []string{"all_reduce", "barrier"} {
		for _, transport := range []string{"shm", "tcp"} {
			b.Run(command+"/"+transport, func(b *testing.B) {
				for b.Loop() {
					start(b, "ginbench "+command+" --np 64 --format json --transport "+transport).exits(0)
				}
			})
		}
	}
}

type footprint struct{ Written, Descriptors, Threads, PrivateKiB, PageTablesKiB int }

func footprintOf(pid int) footprint {
	folder := fmt.Sprint("/proc/", pid)
	facts := string(must(os.ReadFile(folder+"/status"))) + string(must(os.ReadFile(folder+"/io")))
	number := func(name string) int {
		return must(strconv.Atoi(regexp.MustCompile(name + `:\s+(\d+)`).FindStringSubmatch(facts)[1]))
	}
	return footprint{number("wchar"), len(must(os.ReadDir(folder + "/fd"))), number("Threads"), number("RssAnon"), number("VmPTE")}
}

// rowsIn counts the lines of a table that hold figures.
func rowsIn(table string) (rows int) {
	for line := range strings.Lines(table) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] >= '0' && line[0] <= '9' {
			rows++
		}
	}
	return rows
}

// footprints looks at rank 0 and the last rank just after the first row of a job.
func footprints(t *testing.T, transport string, ranks int) (first, last footprint) {
	p := start(t, fmt.Sprintf("ginbench all_reduce -b 8 -e 8 -N 0 --np %d --transport %s", ranks, transport))
	pids := p.pids(ranks)
	p.eventually("there is a row", func() bool { return rowsIn(p.stdout.String()) > 0 })
	first, last = footprintOf(pids[0]), footprintOf(pids[ranks-1])
	first.Written -= len(p.stdout.String()) + len(p.stderr.String())
	p.signal("TERM", p.command.Process.Pid)
	p.exits(1)
	t.Logf("%s, %d ranks: rank 0 %+v, last rank %+v", transport, ranks, first, last)
	return first, last
}

func TestARankOfEightyCostsLittleMoreThanOneOfEight(t *testing.T) {
	needs.Time(t)
	for _, transport := range []string{"shm", "tcp"} {
		smallHub, small := footprints(t, transport, 8)
		largeHub, large := footprints(t, transport, 80)
		if large.Descriptors > small.Descriptors+16 || large.Threads > small.Threads+4 || large.PrivateKiB > 2*small.PrivateKiB ||
			largeHub.Written > 30*smallHub.Written {
			t.Errorf("%s: something grows too fast", transport)
		}
	}
}

const namesTheLimit = `.*the limit is %d\b.*raise it with ulimit -n`

func TestTheSupervisorNamesTheDescriptorLimit(t *testing.T) {
	needs.Time(t)
	start(t, program(t, "prlimit", "prlimit")+" --nofile=40 ginbench barrier --np 32").exits(1).
		says("^ginbench: ").says("^ginbench: cannot start 32 ranks" + fmt.Sprintf(namesTheLimit, 40))
}

// Each limit runs out somewhere else: in the hub, or in listening, accepting, mapping or connecting.
func TestARankNamesItsDescriptorLimit(t *testing.T) {
	needs.Time(t)
	words, prlimit := mpich(t), program(t, "prlimit", "prlimit")
	for _, c := range []struct {
		transport string
		rank      int
		limits    []int
	}{{"tcp", 0, []int{20}}, {"shm", 3, []int{12, 13, 14, 15}}, {"tcp", 3, []int{14, 16, 21}}} {
		failures := 0
		for _, limit := range c.limits {
			// The launcher leaves descriptors open, which would make the count differ from one to the next.
			body := fmt.Sprintf(`for fd in $(ls /proc/$$/fd); do [ $fd -le 2 ] || [ $fd = $PMI_FD ] || eval "exec $fd>&-"; done
				exec 3<&$PMI_FD-
				[ $rank = %d ] && limited="%s --nofile=%d"
				PMI_FD=3 exec $limited $ginbench alltoall -b 1K -e 1K -n 2 -w 0 -T 10 --transport %s`, c.rank, prlimit, limit, c.transport)
			p := start(t, words+" -np 8 bash "+script(t, body))
			if p.command.Wait() != nil {
				failures++
				p.says(fmt.Sprintf(`^ginbench: .*rank %d\b`+namesTheLimit+"$", c.rank, limit))
				// The lowest limit barely lets a rank reach its launcher. One that does not is missed by the others.
				if strings.Contains(p.stderr.String(), "but it cannot be reached") {
					p.says(fmt.Sprintf("^ginbench: .*missing: rank %d$", c.rank))
				} else {
					p.says("^ginbench: [^w]")
				}
			}
		}
		if failures == 0 {
			t.Errorf("rank %d never ran out on %s", c.rank, c.transport)
		}
	}
}
