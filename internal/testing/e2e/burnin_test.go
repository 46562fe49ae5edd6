package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

func TestADurationEndsWellAfterWholeCycles(t *testing.T) {
	for command, width := range map[string]int{
		"pingpong --gin_op put -e 8":                                 2,
		"all_reduce --np 4 -b 64 -e 64 --split MOD2 --transport tcp": 2,
		"broadcast -b 64 -e 64 -r all":                               2,
		"reg --np 1 --transport shm --mem_type host -e 4K":           2,
	} {
		if !strings.HasPrefix(command, "pingpong") && testing.Short() {
			continue
		}
		p := start(t, "ginbench "+command+" -n 5 -w 1 --duration 200ms --format json").exits(0)
		record := p.record()
		cycles := 0
		for _, row := range record.Results {
			cycles += row.Period.Cycles
		}
		last := record.Results[len(record.Results)-1]
		if record.Status != results.OK || record.Finished.Sub(record.Started) < 200*time.Millisecond || cycles != width*(last.Cycle+last.Period.Cycles) {
			p.fatalf("%s: %d rows, up to cycle %d", command, cycles, last.Cycle)
		}
	}
}

func TestHistoryFindsTheStallOfAnInterruptedBurnIn(t *testing.T) {
	needs.Time(t)
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, "ginbench all_reduce -b 64 -e 64 -N 0 -J", file)
	pids := p.pids(2)
	p.awaitRows(file, 4)
	// Time in which rank 0 prints or saves is no round's, so one stop could be missed.
	for range 3 {
		_ = syscall.Kill(pids[1], syscall.SIGSTOP)
		time.Sleep(time.Second)
		_ = syscall.Kill(pids[1], syscall.SIGCONT)
		p.awaitRows(file, len(p.recordIn(file).Results)+2)
	}
	_ = syscall.Kill(pids[0], syscall.SIGINT)
	p.exits(1)
	h := start(t, "ginbench history --format json", file).exits(0)
	type stall struct{ Seconds float64 }
	var found struct {
		Launches int
		BurnIns  []struct{ Stalls []stall } `json:"burn_ins"`
	}
	if err := json.Unmarshal([]byte(h.stdout.String()), &found); err != nil || found.Launches != 1 || len(found.BurnIns) != 1 ||
		!slices.ContainsFunc(found.BurnIns[0].Stalls, func(s stall) bool { return s.Seconds > 0.5 }) {
		h.fatalf("no stall: %v", err)
	}
}

func TestRowsHaveProbesOfTheirHost(t *testing.T) {
	needs.Time(t)
	for _, transport := range []string{"shm", "tcp"} {
		p := start(t, "ginbench pingpong --duration 500ms --format json --transport "+transport).exits(0)
		record := p.record()
		// On a busy machine the ranks may never be on their CPUs together.
		idle := func(row results.Row) bool { return row.Probes.Stolen != nil && *row.Probes.Stolen < 0.05 }
		for _, row := range record.Results {
			if probes := row.Probes; *probes.SyscallNs <= 0 || *probes.CopyNs <= 0 || idle(row) && runtime.NumCPU() > 1 && probes.FlagNs == nil {
				p.fatalf("%+v", *probes)
			}
		}
	}
}

func TestRepeatedLaunchesPrintAWarningOnce(t *testing.T) {
	store := t.TempDir()
	start(t, "ginbench barrier --np 1 -n 1 -w 0 --repeat 3 --store", store).exits(0).says("measures no communication")
	for _, file := range must(filepath.Glob(store + "/*.json")) {
		if !strings.Contains(string(must(os.ReadFile(file))), "measures no communication") {
			t.Errorf("%s lacks the warning", file)
		}
	}
}

func TestAFullDiskCostsNoRows(t *testing.T) {
	needs.Time(t)
	needs.Root(t)
	on := func(filled int) *process {
		return start(t, "unshare --mount "+script(t, fmt.Sprintf(`mount -t tmpfs -o size=32K small %[1]s && head -c %[2]dK /dev/zero >%[1]s/filler &&
			exec $ginbench ping -b 1 -e 60 -i 1 -n 5 -w 1 --format csv -J %[1]s/record.json`, t.TempDir(), filled)))
	}
	on(32).exits(2).says("-J/--output_file: cannot write .*no space")
	if p := on(4).exits(1).says("^ginbench: write .*no space"); strings.Count(p.stdout.String(), "\n") != 1+60 {
		p.fatalf("want all the rows")
	}
}
