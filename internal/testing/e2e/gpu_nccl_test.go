package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
)

const onGIN = " --transport nccl -n 5 -w 0 --format json"

func TestTheOptionsOfPointToPointOnGIN(t *testing.T) {
	two := withGIN(t, 2) + "ginbench "
	for _, command := range []string{"pingpong --gin_op put", "ping --gin_op put_counter", "bw --gin_op put_counter"} {
		start(t, two+command+" --gin_tx_depth 1"+onGIN).exits(1).says("less than the 2 entries that NCCL needs for one post")
	}
	p := start(t, two+"ping -e 4 --remote_mem_type host"+onGIN).exits(0).says("stand-in: on host 0 and 1")
	if options := p.record().Results[0].Options; options.LocalMemory != "device" || options.RemoteMemory != "host" {
		p.fatalf("want rank 1's window in host memory")
	}
	p = start(t, two+"pingpong --gpu_reference"+onGIN).exits(0)
	var tests []string
	for _, row := range p.record().Results {
		tests = append(tests, row.Test)
	}
	if !slices.Equal(tests, []string{"pingpong", "unsampled", "bare"}) {
		p.fatalf("want the two references")
	}
}

// This network delivers only the last word of a put that has no signal, so an answer to that word leaves wrong data.
func TestPutPingPongOnGINWaitsForTheWholePayload(t *testing.T) {
	p := start(t, withGIN(t, 2)+"STAND_IN_FAULT=reorder ginbench pingpong --gin_op put -b 8 -e 72 -f 9"+onGIN).exits(0)
	if order := p.record().Results[1].Options.PutOrder; order != "strict" {
		p.fatalf("the order is %q, want strict", order)
	}
}

func TestAGINWithoutStrongSignalsRunsTheWeakVariants(t *testing.T) {
	needs.Time(t)
	weak := withGIN(t, 2) + "STAND_IN_FAULT=weak ginbench "
	const lacks = "NCCL's efa_gda back end has no strong signals"
	for _, command := range []string{"", "bw --gin_op put_signal -t 3 -e 4 --variants all", "ping --gin_op signal --variants all"} {
		p := start(t, weak+command+onGIN).exits(0).says("the strong variants are left out, because " + lacks).says("stand-in: 0 strong signals")
		if rows := p.record().Results; len(rows) != 2 || rows[0].Variant.Signal != "weak" || rows[1].Variant.Signal != "weak" {
			p.fatalf("want the two weak variants")
		}
	}
	for _, command := range []string{"all_reduce -e 8", "pingpong --gin_op put -b 64 -e 64"} {
		start(t, weak+command+onGIN).exits(0).says("stand-in: 0 strong signals")
	}
	for _, command := range []string{"pingpong --gin_strong_signal", "all_reduce -e 8 --gin_strong_signal"} {
		start(t, weak+command+onGIN).exits(1).says("^ginbench: .*" + lacks)
	}
	start(t, weak+"bw --gin_op signal -t 1024 -n 2 -w 0 --transport nccl").exits(1).says("counts only to 1023") // in a round of any length
}

// The kernel goes on to its end after such a flush, and would otherwise give a figure.
func TestAFlushThatGivesUpEndsTheRun(t *testing.T) {
	start(t, withGIN(t, 2)+"STAND_IN_FAULT=overdue ginbench ping -e 8"+onGIN).exits(1).says("^ginbench: .*no progress for .* in NCCL's flush")
}

func TestAnErrorInGINsBackgroundEndsTheRun(t *testing.T) {
	for _, command := range []string{"pingpong", "all_reduce -e 8"} {
		start(t, withGIN(t, 2)+"STAND_IN_FAULT=background ginbench "+command+onGIN).exits(1).
			says("^ginbench: .*GIN failed in the background: .*network error")
	}
}

// The real library cannot start on the stand-in's driver, but logs as it fails.
func TestNCCLsLogReachesStandardErrorAndNotTheGPUResults(t *testing.T) {
	folder := filepath.Join(os.Getenv("GINBENCH_TEST_NCCL"), "lib")
	_, absent := os.Stat(filepath.Join(folder, "libnccl.so.2"))
	needs.Component(t, "nccl-headers", absent)
	for level, says := range map[string]string{"INFO": "NCCL INFO", "WARN": "NCCL WARN"} {
		p := start(t, withGPUs(t, 1)+"LD_LIBRARY_PATH="+filepath.Dir(standin.Driver(t))+":"+folder+" NCCL_SOCKET_IFNAME=lo NCCL_DEBUG="+level+
			" ginbench all_reduce --np 1 -e 8 --algo library"+onGIN).exits(1)
		if !strings.Contains(p.stderr.String(), says) || strings.Contains(p.stdout.String(), says) {
			p.fatalf("want the log on standard error alone")
		}
	}
}

func TestTheOutputNeverChangesWhatNCCLIsAskedToDo(t *testing.T) {
	const calls = 2 * 100 // out of place and in place
	folder := t.TempDir()
	outputs := []string{"", "--format json", "--format nccl", "--format csv", "-J " + filepath.Join(folder, "record.json"), "--store " + filepath.Join(folder, "store")}
	for _, c := range []struct {
		program string
		sampled bool
	}{
		{asProgram(t, "reduce_perf"), false},
		{asProgram(t, "reduce_perf") + " -I 1", true},
		{"ginbench reduce --np 1 --transport nccl --algo library -I 1", true},
	} {
		var first []string
		for _, output := range outputs {
			p := start(t, withLibnccl(t, 1)+"STAND_IN_TRACE=1 "+c.program+" --placement both -b 8 -e 8 -w 0 -n 100 "+output).exits(0)
			if events := strings.Count(p.stderr.String(), "stand-in: an event"); events > calls != c.sampled {
				p.fatalf("%d events for %d calls, want sampled = %v", events, calls, c.sampled)
			}
			// How often a call is made depends on the length of the rounds, and so on the machine.
			kinds := regexp.MustCompile(`(?m)^stand-in: .*`).FindAllString(p.stderr.String(), -1)
			kinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
			if first == nil {
				first = kinds
			}
			if !slices.Equal(kinds, first) {
				p.fatalf("the calls are %q, want %q", kinds, first)
			}
		}
	}
}
