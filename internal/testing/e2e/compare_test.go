package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// Here srun stores a made-up launch, with a little noise, of the time that the night has.
func TestTheNightlyJobFailsUntilARegressionIsMendedOrAccepted(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	folder := t.TempDir()
	const srun = `#!/bin/bash
echo >>count
n=$(wc -l <count) store=${*: -3:1} label=${*: -1}
mkdir -p $store
printf '{"format_version": 1, "status": "ok", "started": "%s", "labels": {"night": "%s"},
	"results": [{"test": "%s", "time_us": {"mean": %s, "median": %s}}]}' $(date -ud @$((1700000000 + n)) +%FT%T.5Z) ${label#*=} $2 $US.$((n % 7)) $US.$((n % 7)) >$store/$n.json
`
	if err := os.WriteFile(folder+"/srun", []byte(srun), 0o700); err != nil {
		t.Fatal(err)
	}
	job := 0
	nightly := func(us int, args ...string) *process {
		job++
		return start(t, fmt.Sprintf("env -C %s LAUNCHES=5 SLURM_JOB_ID=%d US=%d GINBENCH=%s", folder, job, us, ginbench),
			append([]string{"PATH=" + folder + ":" + os.Getenv("PATH"), "bash", must(filepath.Abs("../../../examples/nightly.sbatch"))}, args...)...)
	}
	nights := func(count, us, status int) {
		t.Helper()
		for range count {
			nightly(us).exits(status)
		}
	}
	nightly(100, "accept").exits(1)
	nights(2, 100, 0)
	nights(7, 120, 3) // longer than a rolling baseline remembers
	nights(1, 100, 0)
	nights(1, 120, 3)
	nightly(120, "accept").exits(0)
	nights(1, 120, 0)
	nights(2, 80, 0)
	nights(2, 120, 3) // a gain is kept
	nightly(120, "accept").exits(0)
	nights(1, 124, 0)
	nights(1, 128, 3) // small steps add up
}

func TestAHungLaunchDoesNotOutlastTheBudgetForLong(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	auto := start(t, "ginbench compare --turns auto --budget 1ms", "sleep 600; true", "true")
	start(t, "ginbench compare --turns 3 --budget 1ms", "sleep 600; true", "true").exits(1).says("turn 1 of BASE was stopped: it was still running")
	auto.exits(1).says("turn 1 of BASE was stopped: it was still running")
}

func TestASignalEndsTheTurnsAndTheirLaunch(t *testing.T) {
	for _, turns := range []string{"3", "auto"} {
		file := t.TempDir() + "/pids"
		p := start(t, "ginbench compare --turns "+turns, "sleep 600 & echo $PPID $! >"+file+"; wait", "true")
		var own, child int
		p.eventually("the launch has begun", func() bool {
			text, _ := os.ReadFile(file)
			_, err := fmt.Sscanf(string(text), "%d %d\n", &own, &child)
			return err == nil
		})
		p.signal("TERM", own)
		p.exits(1).says("turn 1 of BASE was stopped: received SIGTERM").leavesNoneOf([]int{child})
	}
}

func TestPairsThatCannotTellStillTakeTurns(t *testing.T) {
	pairs := ginbench + " pairs --bytes 4K -n 10 --format json"
	start(t, "ginbench compare --turns 1", pairs, pairs).exits(4).prints("1 new launch against 1")
}

func TestTwoTransportsTakeTurns(t *testing.T) {
	needs.Time(t)
	on := ginbench + " pingpong -n 50 --format json --transport "
	start(t, "ginbench compare --turns 4 --across transport", on+"shm", on+"tcp").exits(0).prints("4, 4").prints("for tcp against shm")
}

func TestTurnsReadTheirLimitsOnceAndBeforeAnyLaunch(t *testing.T) {
	launch, mark := " '"+ginbench+" -n 5 --format json'", t.TempDir()+"/launched"
	start(t, script(t, `printf '[[limit]]\nmax_us = 1e-9\n' | $ginbench compare --turns 1 --limits /dev/stdin`+launch+launch)).exits(3)
	start(t, "ginbench compare --turns 1 --pinned "+mark+".absent", "touch "+mark, "true").exits(2).says("absent")
	if _, err := os.Stat(mark); err == nil {
		t.Error("a launch came before the baseline was read")
	}
}
