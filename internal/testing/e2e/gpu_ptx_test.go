package e2e_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/needs"
)

const wholeBlocks = " STAND_IN_THREADS=1024 "

func embeddedKernels(t *testing.T) map[string]bool {
	kernels := map[string]bool{}
	for _, pattern := range []string{"../../bench/*/*/*.ptx.gz", "../../bench/*/*/ptx/*.ptx.gz"} {
		for _, module := range must(filepath.Glob(pattern)) {
			text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(module)))))))
			for _, entry := range regexp.MustCompile(`\.entry (\w+)`).FindAllSubmatch(text, -1) {
				kernels[string(entry[1])] = true
			}
		}
	}
	if !kernels["collective"] || !kernels["bare"] {
		t.Fatal("the modules have moved")
	}
	return kernels
}

func TestEveryEmbeddedKernelIsExecuted(t *testing.T) {
	needs.Time(t)
	left := embeddedKernels(t)
	execute := func(words string) {
		t.Helper()
		p := start(t, "env STAND_IN_LAUNCHES=1"+wholeBlocks+words+" -n 5 -w 0").exits(0)
		for _, launch := range regexp.MustCompile(`stand-in: launch (\w+)`).FindAllStringSubmatch(p.stderr.String(), -1) {
			delete(left, launch[1])
		}
	}
	const posts = " -t 40 --gin_tx_depth 128" // a warp and a part of one
	for engine, bandwidths := range map[string][]string{
		"--transport cuda":                {posts},
		"--engine proxy --gin_rsm gpu":    {posts, posts + " --gin_ag"},
		"--engine proxy --gin_rsm thread": {""},
	} {
		benchmarks := []string{"pingpong --gin_op signal", "pingpong --gin_op put", "pingpong --gin_op put --strict_order",
			"pingpong --gin_op put_signal", "pingpong --gin_op put_signal -t 3"}
		for op := range strings.FieldsSeq("signal put put_signal put_counter get") {
			benchmarks = append(benchmarks, "ping --gin_op "+op)
			for _, flags := range bandwidths {
				benchmarks = append(benchmarks, "bw --gin_op "+op+flags)
			}
		}
		for _, benchmark := range benchmarks {
			if !strings.Contains(benchmark, "--gin_op signal") {
				benchmark += " -b 67 -e 5000 -f 67" // one size that a thread copies, and one that its block does
			}
			execute(withGPUs(t, 1) + "ginbench --variants all " + engine + " " + benchmark)
		}
	}
	execute(withGPUs(t, 2) + "STAND_IN_FAULT=pcie ginbench bw --gin_op signal --variants all --transport cuda" + posts)
	execute(withGPUs(t, 1) + "ginbench --gpu_reference")
	for _, kind := range plan.Kinds {
		execute(withGPUs(t, 1) + gpuSweep(kind, "-b 20000 -e 20000") + "--algo all")
	}
	execute(withGPUs(t, 2) + gpuMoE + "--variants all --hidden 7168")
	execute(withLibnccl(t, 1) + "ginbench all_reduce --np 1 -b 1K -e 1K --transport nccl --algo library --touch")
	for kernel := range left {
		t.Errorf("%s was never launched", kernel)
	}
}

func TestTheGridsOfAnH100(t *testing.T) {
	needs.Time(t)
	for _, c := range []struct {
		gpus            int
		command, kernel string
		blocks, threads int
	}{
		{1, "bw --transport cuda --gin_op put_signal -t 1024 -c 66 -b 8 -e 8", "Direct_BW_PUT_SIGNAL_GPU_0", 132, 1024},
		{1, "bw --engine proxy --gin_op put_signal -t 1024 -c 2 -b 8 -e 8", "Proxy_BW_PUT_SIGNAL_GPU_0", 2, 1024},
		{2, "all_reduce -b 4224K -e 4224K --algo one_shot", "collective", 132, 512},
		{2, "moe --tokens 17 --topk 8 --experts 16 --hidden 1024 -d f8e4m3", "dispatch_and_combine", 132, 512},
	} {
		p := start(t, withGPUs(t, c.gpus)+"STAND_IN_LAUNCHES=1 STAND_IN_BLOCKS=132"+wholeBlocks+"ginbench --guard -T 60 -n 1 -w 0 "+c.command).exits(0)
		if want := fmt.Sprintf("launch %s with %d blocks of %d\n", c.kernel, c.blocks, c.threads); !strings.Contains(p.stderr.String(), want) {
			p.fatalf("want %q", want)
		}
	}
}

// Each edit is made to the text that the binary hands to the driver.
func TestAWrongInstructionInThePTXIsCaught(t *testing.T) {
	needs.Time(t)
	const bw, sum = " ginbench bw --transport cuda -b 5000 -e 5000", " ginbench all_reduce -b 2000 -e 2000"
	const swapsHalves, thread40 = `s/(st.volatile.v2.u64.*)\{(.*),(.*)\}/\1{\3,\2}/`, `setp.eq.u32\t%p0,%tid.x,40;\n@%p0\t`
	for _, c := range []struct{ edit, command, says string }{
		{swapsHalves, bw, "wrong data at offset 0"},
		{`s/add.f32/mul.f32/`, sum, "ginbench: .*wrong"},
		{`s/fma.rn.f32(.*),.*;/mul.f32\1;/`, gpuMoE, "wrong data .*the sum of token"},
		{`s/st.release.sys.u64/st.release.sys.add.u64/`, bw, "unknown instruction st.release.sys.add.u64"},
		{`s/(ld.volatile.v2.u64.*)\]/\1+8]/`, bw, "misaligned address, .* at.ld.volatile.v2.u64"},
		{`s/(st.volatile.v2.u64.*)\]/\1+1073741824]/`, bw, "illegal address, .* at.st.volatile.v2.u64"},
		{`s/bar.red/` + thread40 + `ret;\n&/`, bw, "divergence: a thread has ended"},
		{`s/bar.warp.sync/` + thread40 + `&/`, gpuMoE + "--gin_strong_signal=false", "divergence"},
	} {
		p := start(t, withGPUs(t, 2)+wholeBlocks+"STAND_IN_EDIT="+c.edit+c.command+" -n 2 -w 0").exits(1)
		if !regexp.MustCompile(c.says).MatchString(p.stderr.String()) { // from one rank or both
			p.fatalf("want %q", c.says)
		}
	}
}
