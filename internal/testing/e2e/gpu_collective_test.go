package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
	"github.com/ginbench/ginbench/results"
)

// withNCCL is withGPUs with a stand-in for one of NCCL's libraries too.
func withNCCL(t *testing.T, gpus int, source, name string, flags ...string) string {
	library := standin.Library(t, source, name, append(standin.NCCLFlags(t), flags...)...)
	return fmt.Sprintf("%s LD_LIBRARY_PATH=%s:%s GINBENCH_NCCL_LIBRARY=%s TMPDIR=%s ", withGPUs(t, gpus), filepath.Dir(standin.Driver(t)), filepath.Dir(library), library, t.TempDir())
}

func withGIN(t *testing.T, gpus int) string {
	return withNCCL(t, gpus, "stand_in_gin.cc", "libginbench_nccl.so")
}

func withLibnccl(t *testing.T, gpus int) string {
	return withNCCL(t, gpus, "stand_in_nccl.cc", "libnccl.so.2")
}

// gpuRows runs a collective briefly, and requires checked rows on a transport and a path.
func gpuRows(t *testing.T, words, transport, path string) (*process, []results.Row) {
	t.Helper()
	p := start(t, words+" -n 2 -w 0 --format json").exits(0)
	rows := p.record().Results
	for _, row := range rows {
		if row.Transport != transport || row.Path != path || row.Wrong == nil && row.Test != "barrier" || *row.TimeUS.Mean <= 0 {
			p.fatalf("want checked rows of %s on path %s", transport, path)
		}
	}
	if len(rows) == 0 {
		p.fatalf("no rows")
	}
	return p, rows
}

func gpuSweep(kind plan.Kind, sizes string) string {
	if kind == plan.Barrier {
		return " ginbench barrier "
	}
	words := fmt.Sprintf(" ginbench %s --placement both %s ", kind, sizes)
	if kind.Rooted() {
		words += "-r 1 "
	}
	return words
}

func TestEveryCollectiveAsAGPUKernel(t *testing.T) {
	needs.Time(t)
	for _, kind := range plan.Kinds {
		words := gpuSweep(kind, "-b 100 -e 4000 -f 40") + "--guard --algo all --np "
		gpuRows(t, withGPUs(t, 3)+words+"3", "cuda", "gpu_to_gpu")
		gpuRows(t, withGPUs(t, 1)+words+"3", "cuda", "one_gpu")
		gpuRows(t, withGPUs(t, 2)+words+"2 --variants all", "cuda", "gpu_to_gpu")
		gpuRows(t, withGPUs(t, 1)+words+"2 --variants all", "cuda", "one_gpu")
	}
}

func TestEveryCollectiveOnNCCLsGIN(t *testing.T) {
	needs.Time(t)
	for _, kind := range plan.Kinds {
		gpuRows(t, withGIN(t, 3)+gpuSweep(kind, "-b 100 -e 300000 -f 3000")+"--algo all --np 3 --transport nccl", "nccl", "gpu_to_gpu")
	}
	words := withGIN(t, 2) + "STAND_IN_BLOCKS=2 ginbench all_reduce --transport nccl -b 5000 -e 5000 "
	p, rows := gpuRows(t, words+"--algo all --variants all --gin_tx_depth 2 --touch -z 1 -u 1", "nccl", "gpu_to_gpu")
	p.says("stand-in: [1-9]\\d* strong signals")
	if rows[0].Provider != "proxy" || !rows[0].TookEffect["signal"] {
		p.fatalf("want the effects of NCCL's proxy")
	}
	p, _ = gpuRows(t, words, "nccl", "gpu_to_gpu")
	p.says("stand-in: 0 strong signals")
}

func TestGPUsTakePeerMemoryWithinAHostAndGINBetween(t *testing.T) {
	needs.Time(t)
	words := withGIN(t, 4) + "STAND_IN_LSA=2 STAND_IN_BLOCKS=2"
	for _, kind := range []plan.Kind{plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.Reduce, plan.Barrier} {
		gpuRows(t, words+gpuSweep(kind, "-b 200 -e 200000 -f 1000")+"--algo two_level --np 4 --transport nccl", "nccl", "gpu_to_gpu")
	}
	gpuRows(t, words+" ginbench alltoall -b 4000 -e 4000 --variants all -z 1 --np 4 --transport nccl", "nccl", "gpu_to_gpu")
	if p, rows := gpuRows(t, words+" ginbench all_reduce -o avg -b 2M -e 2M --np 4 --transport nccl", "nccl", "gpu_to_gpu"); rows[0].Algorithm != "two_level" {
		p.fatalf("want two_level to be chosen")
	}
}

// Each group has a communicator of its own, whose teams count in the group's ranks.
func TestGPUsTakeTwoLevelsWithinGroups(t *testing.T) {
	needs.Time(t)
	words := withGIN(t, 7) + "STAND_IN_LSA=2"
	for _, kind := range []plan.Kind{plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.Reduce, plan.Barrier} {
		p, rows := gpuRows(t, words+gpuSweep(kind, "-b 2000 -e 2000")+"--algo two_level --np 7 --split MOD2 --transport nccl", "nccl", "gpu_to_gpu")
		if len(rows[0].RankMeanUS) != 4 || len(rows[1].RankMeanUS) != 3 || rows[1].Algorithm != "two_level" {
			p.fatalf("want two_level in groups of 4 and 3")
		}
	}
}

func TestLongTransfersTakeSeveralGINContexts(t *testing.T) {
	needs.Time(t)
	for _, command := range []string{"all_reduce --variants all", "broadcast --algo two_shot --placement both"} {
		gpuRows(t, withGIN(t, 2)+"STAND_IN_BLOCKS=2 ginbench "+command+" --transport nccl -b 2200K -e 2200K", "nccl", "gpu_to_gpu")
	}
}

func TestEveryCollectiveOfNCCLsLibrary(t *testing.T) {
	needs.Time(t)
	const flags = " --transport nccl --algo library --np "
	for _, kind := range plan.Kinds {
		ranks := 3
		if kind == plan.Hypercube {
			ranks = 4
		}
		p, rows := gpuRows(t, withLibnccl(t, ranks)+gpuSweep(kind, "-b 0 -e 4000 -i 4000 -m 2")+fmt.Sprint(flags, ranks), "nccl", "gpu_to_gpu")
		if rows[0].Algorithm != "library" || !strings.Contains(p.stdout.String(), `"nccl": "2.30.7"`) {
			p.fatalf("want the library and its version")
		}
	}
	three := withLibnccl(t, 3)
	for _, options := range []string{"-d all -o all", "-z 1 -m 2 --touch -u 1", "-z 2", "-z 3 -m 2"} {
		gpuRows(t, three+"ginbench all_reduce -b 1000 -e 1000 "+options+flags+"3", "nccl", "gpu_to_gpu")
	}
	for fault, says := range map[string]string{
		"corrupt": "wrong", "mute": "in NCCL: the kernel has not ended after 500ms",
		"stuck": "within 500ms|after 500ms", "background": "NCCL failed in the background",
	} {
		p := start(t, three+"STAND_IN_FAULT="+fault+" ginbench all_gather -b 1000 -e 1000 -T 0.5"+flags+"2").exits(1)
		p.says("^ginbench: .*(" + says + ")")
		if fault == "background" {
			p.eventually("NCCL is aborted", func() bool { return strings.Contains(p.stderr.String(), "stand-in: aborted") })
		}
	}
	start(t, three+"ginbench hypercube"+flags+"3").exits(1).says("^ginbench: rank .*needs a number of ranks that is a power of two")
	start(t, three+"ginbench all_reduce -e 1G"+flags+"2").exits(1).says(`not enough GPU memory: \d+ bytes needed`)
	start(t, withLibnccl(t, 1)+"ginbench all_reduce"+flags+"2").exits(1).says("NCCL needs a GPU for each rank")
}

func TestTheOptionsOfGPUCollectives(t *testing.T) {
	needs.Time(t)
	one, three := withGPUs(t, 1)+"STAND_IN_BLOCKS=6 ginbench ", withGPUs(t, 3)+"STAND_IN_BLOCKS=2 ginbench "
	if p, rows := gpuRows(t, one+"all_reduce --np 3 -d all -o all -u 1 -b 1100 -e 1100", "cuda", "one_gpu"); len(rows) != 50 {
		p.fatalf("want ten types and five ops")
	}
	gpuRows(t, one+"all_reduce --np 6 --algo one_shot -d half -o avg -b 3000 -e 3000", "cuda", "one_gpu")
	gpuRows(t, one+"all_reduce --np 1 -b 0 -e 64 -i 64", "cuda", "gpu_to_gpu")
	gpuRows(t, one+"alltoall --algo all --placement both -d int8 -u 3 -b 20K -e 20K", "cuda", "one_gpu")
	gpuRows(t, one+"alltoall --algo all --placement both -d int8 -b 1M -e 1M", "cuda", "one_gpu")
	for blocking := range 4 {
		words := fmt.Sprint(three, "reduce_scatter --np 3 --algo all --touch -m 3 -c 2 -u 3 -b 6000 -e 6000 -z ", blocking)
		if p, rows := gpuRows(t, words, "cuda", "gpu_to_gpu"); len(rows[0].RankWaitingUS) != 3 {
			p.fatalf("want each rank's waiting")
		}
	}
}

func TestWhereGPUCollectivesRun(t *testing.T) {
	const command = " ginbench all_reduce -e 8 "
	gpuRows(t, withGPUs(t, 0)+command, "shm", "")
	gpuRows(t, withGPUs(t, 2)+command+"--engine proxy", "shm", "")
	start(t, withGPUs(t, 0)+command+"--gpu").exits(1).says("^ginbench: .*no GPU")
	start(t, withGPUs(t, 2)+command+"--np 3").exits(1).says("3 ranks share 2 GPUs")
	start(t, withGPUs(t, 2)+"STAND_IN_FAULT=no-ipc"+command).exits(1).says("no GPU path works.*peer access")
	p, _ := gpuRows(t, withGIN(t, 2)+"STAND_IN_FAULT=no-ipc"+command, "nccl", "gpu_to_gpu")
	p.says("note: skipped cuda: .*peer access")
}

func TestFaultsOfGPUCollectives(t *testing.T) {
	needs.Time(t)
	const command = " STAND_IN_BLOCKS=4 ginbench all_reduce -b 2000 -e 2000 -n 2 -w 0 "
	const silence = `on the GPU, as rank 0: no progress for \w+ waiting for signal \d+: expected 1, saw 0; rank 1 should have sent it`
	for gpus := 1; gpus <= 2; gpus++ {
		start(t, withGPUs(t, gpus)+"STAND_IN_FAULT=corrupt"+command).exits(1).says("^ginbench: .*wrong.* 25")
		start(t, withGPUs(t, gpus)+"STAND_IN_FAULT=mute"+command+"-T 1").exits(1).says(silence)
		start(t, withGPUs(t, gpus)+"ginbench all_reduce -e 1G").exits(1).says(`not enough GPU memory: \d+ bytes needed, \d+ bytes free; lower -e`)
	}
	start(t, withGIN(t, 2)+"STAND_IN_FAULT=mute"+command+"-T 1 --transport nccl").exits(1).says(silence)
}
