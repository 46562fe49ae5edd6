package cli

import (
	"fmt"
	"os"
	"strconv"
)

// foreignFlag is one of nccl-tests' that ginbench takes only with the value that asks for nothing.
type foreignFlag struct{ name, shorthand, harmless, instead string }

const oneRankEach = "start a rank for each GPU instead, as with mpirun -np 8, srun -n8 or --np 8"

var foreignFlags = []foreignFlag{
	{"ngpus", "g", "1", oneRankEach},
	{"nthreads", "t", "1", oneRankEach},
	{"parallel_init", "p", "0", "leave it out: each rank is a process, so they all start in parallel"},
	{"stream_null", "y", "0", "leave it out: kernels always have a stream of their own"},
	{"cudagraph", "G", "0", "leave it out: --transport cuda and nccl run a whole round of iterations in one launch"},
	{"report_cputime", "C", "0", "leave it out: the time is always that of the completed collective"},
	{"local_register", "R", "0", "leave it out: buffers are always registered windows, except with a library's own algorithm"},
	{"cta_policy", "x", "0", "set NCCL_CTA_POLICY, and use --transport nccl --algo library"},
	{"device_implementation", "D", "0", "choose with --algo, and with --transport cuda or nccl"},
	{"device_cta_count", "V", "", "leave it out: the number of blocks follows from the size"},
	{"memory", "M", "0", "leave it out: a rank takes the two buffers and a few MiB of scratch"},
	{"per_iter_skip", "K", "0", "use -w/--warmup_iters to leave out the first iterations"},
}

func (f foreignFlag) Type() string   { return "N" }
func (f foreignFlag) String() string { return f.harmless }

func (f foreignFlag) Set(text string) error {
	if text != f.harmless || text == "" {
		return fmt.Errorf("ginbench does not support this option of nccl-tests; %s", f.instead)
	}
	return nil
}

// foreignVariables change what nccl-tests measures, so a run that ignored one would mislead.
var foreignVariables = [][2]string{
	{"NCCL_TESTS_SPLIT", "launch a job for each group instead"},
	{"NCCL_TESTS_SPLIT_MASK", "launch a job for each group instead"},
	{"NCCL_TESTS_DEVICE", "choose the GPU with CUDA_VISIBLE_DEVICES instead"},
	{"NCCL_TESTS_MIN_BW", "check the footer's bus bandwidth, or the record, instead"},
	{"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", "alltoallv has only the pattern that grows with distance"},
	{"NCCL_TESTS_ALLTOALLV_SPREAD", "alltoallv has only the spread 1; alltoall has the spread 0"},
}

func checkForeignVariables() error {
	for _, variable := range foreignVariables {
		name, value := variable[0], os.Getenv(variable[0])
		// Many scripts set a mask of 0, which puts all ranks in one group.
		if mask, err := strconv.ParseUint(value, 0, 64); value != "" && (name != "NCCL_TESTS_SPLIT_MASK" || err != nil || mask != 0) {
			return usagef("%s is set, which ginbench does not support; %s", name, variable[1])
		}
	}
	return nil
}
