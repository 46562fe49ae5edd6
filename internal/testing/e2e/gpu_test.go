package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
	"github.com/ginbench/ginbench/results"
)

// withGPUs gives the words that put a stand-in for the driver, which runs kernels on the CPU, before a command.
func withGPUs(t *testing.T, count int) string {
	return fmt.Sprintf("env -u CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH=%s STAND_IN_GPUS=%d ", filepath.Dir(standin.Driver(t)), count)
}

// These have each benchmark and each operation. The first three also have each kind of wait.
var gpuBenchmarks = []string{
	"pingpong --gin_op put", "ping --gin_op put_counter", "bw --gin_op put_signal -t 3 --gin_ag --gin_bd -c 2",
	"pingpong --gin_op put --strict_order", "pingpong --gin_op put_signal", "ping --gin_op get", "bw --gin_op get -t 3", "bw --gin_op signal -t 3 --gin_ag",
}

func TestEveryBenchmarkOnEveryGPUPath(t *testing.T) {
	needs.Time(t)
	all, few := gpuBenchmarks, gpuBenchmarks[:3] // all, once for the direct kernels and once for the proxy's
	for name, c := range map[string]struct {
		gpus       int
		flags      string
		benchmarks []string
	}{
		"gpu to gpu":             {2, "--transport cuda", all},
		"gpu to gpu, one pinned": {2, "--transport cuda --remote_mem_type host", few},
		"gpu to gpu, no atomics": {2, "--transport cuda", all[2:3]},
		"nccl":                   {2, "--transport nccl --gin_rsm cta", few},
		"one gpu":                {1, "--transport cuda", few},
		"gpu to host":            {1, "--gpu_path gpu_to_host", few},
		"proxy on shm":           {1, "--engine proxy --gin_rsm cta", all},
		"proxy on tcp":           {2, "--engine proxy --gpu --transport tcp", few},
	} {
		t.Run(name, func(t *testing.T) {
			words := withGPUs(t, c.gpus)
			switch name {
			case "nccl":
				words = withGIN(t, c.gpus)
			case "gpu to gpu, no atomics":
				words += "STAND_IN_FAULT=pcie "
			}
			command := words + "ginbench --guard " + c.flags
			if name == "nccl" { // where the options have other effects than the sweep expects
				c.benchmarks = all
			} else if name != "gpu to gpu, no atomics" {
				everyBenchmark(t, command)
				c.benchmarks = all[3:4] // which that sweep lacks
			}
			for _, benchmark := range c.benchmarks {
				if !strings.Contains(benchmark, "--gin_op signal") {
					benchmark += " -b 67 -e 5000 -f 67" // one size that a thread copies, and one that its block does
				}
				p := start(t, command+" "+benchmark+" --variants all --gin_tx_depth 8 -n 10 -w 0 --format json").exits(0)
				rows := p.record().Results
				if len(rows) < 4 {
					p.fatalf("want a row for each size and variant")
				}
				for _, row := range rows {
					p.checkRow(row)
				}
			}
		})
	}
}

func TestAStrayWriteOnTheGPUIsCaughtAndNamed(t *testing.T) {
	needs.Time(t)
	const stray, briefly = "STAND_IN_FAULT=stray ginbench ", " -b 64 -e 64 -n 2 -w 0 "
	const pastTheEnd = `beside the window of rank 1: the guard after block \d+ \(\d+ bytes at arena offset \d+\) was overwritten .* found 0x00`
	const beforeTheStart = "a stray write on the GPU of rank 0, beside the window of rank 0: the guard before .* at offset -3 of the block"
	// Rank 0's kernel writes, and the rank that owns the memory finds it.
	start(t, withGPUs(t, 2)+stray+"bw --transport cuda --guard"+briefly).exits(1).says("a stray write on the GPU of rank 1, " + pastTheEnd)
	start(t, withGPUs(t, 1)+stray+"bw --transport cuda --guard"+briefly).exits(1).says("a stray write on the GPU of rank 0, " + pastTheEnd)
	start(t, withGPUs(t, 1)+stray+"bw --transport cuda"+briefly).exits(0)
	for gpus := 1; gpus <= 2; gpus++ {
		start(t, withGPUs(t, gpus)+stray+"all_reduce --guard"+briefly).exits(1).says(beforeTheStart)
	}
}

func TestAGPUSessionReservesOnce(t *testing.T) {
	for _, command := range []string{"bw --transport cuda", "all_reduce --algo all"} {
		p := start(t, withGPUs(t, 1)+"GINBENCH_POOL_LOG=1 ginbench "+command+" -b 64 -e 128 -n 2 -w 0").exits(0)
		log := p.stderr.String()
		if strings.Count(log, "GPU: reserve") != 1 || strings.Count(log, "pinned: reserve") != 1 || strings.Contains(log, "GPU: still live") {
			p.fatalf("want one reservation of each kind of memory, and no leak")
		}
	}
}

func TestTheProxyOnTheLibraries(t *testing.T) {
	needs.Time(t)
	for _, n := range []network{ofiShm, ucxShm} {
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			command := withGPUs(t, 2) + n.environment + " ginbench --engine proxy --gpu --transport " + n.transport
			start(t, command+" bw --gin_op put_signal -t 4 --gin_ag --gin_tx_depth 3 -f 1000 -n 10 -w 0").exits(0)
			start(t, command+" ping --gin_rsm thread -e 4 -n 10 -w 0").exits(0)
			start(t, command+" ping --local_mem_type device").exits(1).says("^ginbench: .*register device memory")
		})
	}
	start(t, withGPUs(t, 2)+"ginbench ping --engine proxy --local_mem_type device").exits(1).says("transport shm cannot register device memory")
}

func TestWhichPathIsTakenAndSaid(t *testing.T) {
	for _, c := range []struct {
		gpus                 int
		before, flags        string
		transport, path, say string
	}{
		{2, "", "", "cuda", "gpu_to_gpu", "rank 0 .* transport cuda"},
		{2, "STAND_IN_FAULT=no-ipc", "", "shm", "gpu_to_gpu", "note: skipped nccl: .*libginbench_nccl.so"},
		{1, "", "", "cuda", "one_gpu", "warning: ranks 0 and 1 share the GPU GPU-0000"},
		{2, "STAND_IN_FAULT=no-ipc", "", "shm", "gpu_to_gpu", "note: skipped cuda: .*peer access"},
		{4, "CUDA_VISIBLE_DEVICES=3,1", "", "cuda", "gpu_to_gpu", "gpu .* 0000:03:00.0"},
		{4, "CUDA_VISIBLE_DEVICES=GPU-02020202", "", "cuda", "one_gpu", "share the GPU GPU-02020202"},
		{2, "", "--transport shm", "shm", "", "rank 0 .* transport shm"},
		{0, "", "", "shm", "", "rank 0 .* transport shm"},
	} {
		p := start(t, withGPUs(t, c.gpus)+c.before+" ginbench -n 20 -w 0 --format json "+c.flags).exits(0).says(c.say)
		record := p.hasTheFourVariants("local")
		row, gpu := record.Results[0], record.Ranks[0].GPU
		if row.Transport != c.transport || row.Path != c.path || (gpu != nil) != (c.path != "") || gpu != nil && !strings.Contains(gpu.Name, "not a GPU") {
			p.fatalf("want %s on path %q", c.transport, c.path)
		}
		// The stand-in's cycles are not nanoseconds, so this holds only if they were converted.
		if c.path != "" && *row.TimeUS.Mean > *row.EventMeanUS {
			p.fatalf("the kernel's own time is more than its launch took")
		}
	}
}

func TestALauncherThatShowsEachRankOneGPU(t *testing.T) {
	p := start(t, mpich(t)+" -np 2 "+withGPUs(t, 4)+script(t, "CUDA_VISIBLE_DEVICES=$((rank + 2)) exec $ginbench -n 10 -w 0 --format json")).exits(0)
	if record := p.record(); record.Ranks[1].GPU.PCI != "0000:03:00.0" || record.Results[0].Path != "gpu_to_gpu" {
		p.fatalf("local rank 1 should use its device 0")
	}
}

func TestGPUsOnTwoHostsUseTheProxy(t *testing.T) {
	words := srunAcross("pmix")(t) + " " + withGPUs(t, 2) + script(t, "CUDA_VISIBLE_DEVICES=$rank exec $ginbench -n 10 -w 0 --format json")
	p := start(t, words).exits(0).says("skipped cuda: the ranks are not on one host")
	if row := p.record().Results[0]; row.Engine != "proxy" || row.Transport != "tcp" || row.Path != "gpu_to_gpu" {
		p.fatalf("want the proxy on tcp")
	}
}

func TestCompilingGPUKernelsDoesNotCountAgainstTheTimeout(t *testing.T) {
	needs.Time(t)
	start(t, withGPUs(t, 1)+"STAND_IN_FAULT=slow-compile ginbench -T 2 -n 2 -w 0").exits(0).says("compiling the GPU kernels")
}

func TestGPUFaults(t *testing.T) {
	needs.Time(t)
	one := withGPUs(t, 1)
	p := start(t, one+"STAND_IN_FAULT=corrupt ginbench bw -b 50 -e 400 -n 5 -w 0 --format json").exits(1).
		says(`bw put, 200 bytes: .* as rank 1, in block 0: wrong data at offset 100 .*expected 0x\w\w, actual 0x\w\w`)
	if len(p.record().Results) != 2 {
		p.fatalf("want the two rows before")
	}
	start(t, one+"STAND_IN_FAULT=mute ginbench -T 2").exits(1).says(`on the GPU, as rank 0, .*no progress for 1.5s waiting for signal \d: expected 1, saw 0`)
	start(t, one+"ginbench bw -e 1G").exits(1).says(`not enough GPU memory: \d+ bytes needed, \d+ bytes free`)
	start(t, one+"ginbench bw -t 5 -e 4").exits(1).says("-t 5 is more than the 4 threads of a block")
	start(t, one+"ginbench --gpu_path gpu_to_gpu --transport cuda").exits(1).says("would take turns")
	start(t, withGIN(t, 2)+"ginbench bw --transport nccl -t 64 --gin_ag --gin_tx_depth 32").exits(1).says("less than the 64 entries that NCCL needs")
}

func TestAGPURankThatStopsIsNamed(t *testing.T) {
	needs.Time(t)
	p, pids, file := underWay(t, withGPUs(t, 2), "-T 1 --transport cuda")
	p.signal("STOP", pids[1])
	p.exits(1).says("rank 1 .* does not respond").leavesNoneOf(pids)
	p.kept(file, results.Failed, "rank 1")
}

func TestTheNCCLLibraryRefusesAnotherNCCL(t *testing.T) {
	library := os.Getenv("GINBENCH_TEST_NCCL_LIBRARY")
	_, absent := os.Stat(library)
	needs.Component(t, "nccl-library", absent)
	if c := transportInfo(t, "GINBENCH_NCCL_LIBRARY="+library, "nccl"); !strings.Contains(c.Detail, "NCCL 2.30.7 is there") {
		t.Errorf("info says %+v", c)
	}
	other := "GINBENCH_NCCL_LIBRARY=" + library + " LD_LIBRARY_PATH=" + os.Getenv("GINBENCH_TEST_OTHER_NCCL") + "/lib"
	if c := transportInfo(t, other, "nccl"); c.Available || !strings.Contains(c.Detail, "built with NCCL 2.30.7, but NCCL 2.32.3 was loaded") {
		t.Errorf("info says %+v", c)
	}
}

// accept rejects on the kind, so it must reach the record from whichever rank finds the fault.
func TestWrongDataOnAGPUKeepsItsKind(t *testing.T) {
	needs.Time(t)
	const briefly = " -n 2 -w 0 --format json"
	for _, command := range []string{
		"STAND_IN_FAULT=corrupt ginbench bw -b 200 -e 200",
		"STAND_IN_FAULT=stray ginbench bw -b 64 -e 64 --guard",
		"STAND_IN_FAULT=corrupt ginbench all_reduce -b 2000 -e 2000",
		"STAND_IN_FAULT=stray ginbench all_reduce -b 64 -e 64 --guard",
		"STAND_IN_FAULT=corrupt" + gpuMoE,
		"STAND_IN_FAULT=late" + gpuMoE,
		"STAND_IN_FAULT=stray" + gpuMoE + "--guard",
	} {
		for gpus := 1; gpus <= 2; gpus++ {
			p := start(t, withGPUs(t, gpus)+command+briefly).exits(1)
			if found := p.record().Failure; !found.Is(results.FailureWrongData) {
				p.fatalf("the failure is %+v, want wrong data", found)
			}
		}
	}
}

// The references are what ping-pong's overhead is measured against, so they must have the same rounds.
func TestTheReferencesArePacedLikePingPong(t *testing.T) {
	needs.Time(t)
	p := start(t, withGPUs(t, 1)+"ginbench --gpu_reference -n 20 -w 2 --format json").exits(0)
	for _, row := range p.record().Results {
		if *row.WarmupIters != 2 {
			t.Errorf("%s warmed up for %d iterations, want 2", row.Test, *row.WarmupIters)
		}
	}
}
