package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/gpu/standin"
	"github.com/ginbench/ginbench/internal/needs"
	"github.com/ginbench/ginbench/results"
)

// withGPUs gives the words that put a stand-in for the driver, which runs kernels on the CPU, before a command.
func withGPUs(t *testing.T, count int) string {
	folder := filepath.Join(binaries, "driver")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("env -u CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH=%s STAND_IN_GPUS=%d ", filepath.Dir(standin.Driver(t, folder)), count)
}

func TestEveryBenchmarkOnEveryGPUPath(t *testing.T) {
	for name, c := range map[string]struct {
		gpus  int
		flags string
	}{
		"gpu to gpu":             {2, "--transport cuda"},
		"gpu to gpu, one pinned": {2, "--transport cuda --remote_mem_type host"},
		"one gpu":                {1, "--transport cuda"},
		"gpu to host":            {1, "--gpu_path gpu_to_host"},
		"proxy on shm":           {1, "--engine proxy --gin_rsm cta"},
		"proxy on tcp":           {2, "--engine proxy --gpu --transport tcp"},
	} {
		t.Run(name, func(t *testing.T) { everyBenchmark(t, withGPUs(t, c.gpus)+"ginbench "+c.flags) })
	}
}

func TestTheProxyOnTheLibraries(t *testing.T) {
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
		{2, "", "", "cuda", "gpu_to_gpu", "note: passed over nccl: .*libginbench_nccl.so"},
		{1, "", "", "cuda", "one_gpu", "warning: ranks 0 and 1 share the GPU GPU-0000"},
		{2, "STAND_IN_FAULT=no-ipc", "", "shm", "gpu_to_gpu", "note: passed over cuda: .*peer access"},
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
	p := start(t, words).exits(0).says("passed over cuda: the ranks are not on one host")
	if row := p.record().Results[0]; row.Engine != "proxy" || row.Transport != "tcp" || row.Path != "gpu_to_gpu" {
		p.fatalf("want the proxy on tcp")
	}
}

func TestGPUFaults(t *testing.T) {
	one := withGPUs(t, 1)
	p := start(t, one+"STAND_IN_FAULT=corrupt ginbench bw -b 50 -e 400 -n 5 -w 0 --format json").exits(1).
		says(`bw put, 200 bytes: .* as rank 1, in block 0: wrong data at offset 100 .*expected 0x\w\w, actual 0x\w\w`)
	if len(p.record().Results) != 2 {
		p.fatalf("want the two rows before")
	}
	start(t, one+"STAND_IN_FAULT=mute ginbench -T 4").exits(1).says(`on the GPU, .*no progress for 3s waiting for signal \d: expected 1, saw 0`)
	start(t, one+"ginbench bw -e 1G").exits(1).says(`not enough GPU memory: \d+ bytes needed, \d+ bytes free`)
	start(t, one+"ginbench bw -t 5 -e 4").exits(1).says("-t 5 is more than the 4 threads of a block")
	start(t, one+"ginbench --gpu_path gpu_to_gpu --transport cuda").exits(1).says("would take turns")
	start(t, withGPUs(t, 2)+"ginbench bw --transport nccl -t 64 --gin_ag --gin_tx_depth 32").exits(1).says("less than the 64 entries that NCCL needs")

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

func TestTheScriptOfTheGPUBundle(t *testing.T) {
	check, folder := filepath.Join(binaries, "check-gpu"), t.TempDir()
	if err := os.WriteFile(check, must(os.ReadFile("../gpu/check-gpu")), 0o755); err != nil {
		t.Fatal(err)
	}
	start(t, check, folder).exits(1)
	words := withGPUs(t, 1) + "ITERS=5 TARGETS=no"
	p := start(t, words, "SIZES=-b 300 -e 300", check, folder).exits(0)
	if summary := p.stdout.String(); strings.Count(summary, "passed  ") != 4 || strings.Count(summary, "over the bare kernel") != 2 {
		p.fatalf("want four paths, two of them timed")
	}
	start(t, words, "SIZES=-b 300 -e 300", "STAND_IN_FAULT=corrupt", check, folder).exits(1)
}
