package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/run"
)

// parseTyped takes a line as a shell would, with variables before the program. A + stands for a space.
func parseTyped(t *testing.T, line string) (run.Options, error) {
	words := strings.Fields(line)
	for ; strings.Contains(words[0], "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv(name, strings.ReplaceAll(value, "+", " "))
	}
	o, _, err := parse(words[0], words[1:])
	return o, err
}

// These are retyped from the guides and health checks of cloud vendors, and from bug reports.
func TestPublishedCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"./build/all_reduce_perf -b 8 -e 128M -f 2 -g 8":                                       "all_reduce 25 sizes 8..134217728 -n 20 -w 1 x8",
		"all_reduce_perf -b 8 -e 8G -f 2 -g 1":                                                 "all_reduce 31 sizes 8..8589934592 -n 20 -w 1 x1",
		"/opt/nccl-tests/build/all_reduce_perf -b 8 -e 16G -f 2 -g 1 -c 1 -n 100":              "all_reduce 32 sizes 8..17179869184 -n 100 -w 1 x1",
		"NCCL_SHM_DISABLE=1 NCCL_P2P_DISABLE=1 all_reduce_perf -b 16G -f 2 -g 1 -e 16G -c 1":   "all_reduce 1 sizes 17179869184..17179869184 -n 20 -w 1 x1",
		"all_reduce_perf -b1K -f2 -g1 -e 4G":                                                   "all_reduce 23 sizes 1024..4294967296 -n 20 -w 1 x1",
		"all_reduce_perf -b 8 -e 8G -f 2 -g 8 -c 0 -n 20 -w 5 -G 0 -d float":                   "all_reduce 31 sizes 8..8589934592 -n 20 -w 5 x8",
		"all_reduce_perf -t 1 -g 1 -b 4 -e 32M -f 2 -n 100":                                    "all_reduce 24 sizes 4..33554432 -n 100 -w 1 x1",
		"all_reduce_perf -t 8 -b 2M -e 32M -d float -o sum":                                    "all_reduce 31 sizes 2097152..33554432 -n 20 -w 1 x8",
		"all_gather_perf -t 2 -g 4 -b 1G -e 1G":                                                "all_gather 1 sizes 1073741824..1073741824 -n 20 -w 1 x8",
		"all_reduce_perf -b 8 -e 16G -f 2 -g 1 -G 1 -R 1":                                      "all_reduce 32 sizes 8..17179869184 -n 20 -w 1 x1",
		"all_reduce_perf -b 1M -e 1M -R 2 -d f8e4m3 -o mulsum":                                 "all_reduce 1 sizes 1048576..1048576 -n 20 -w 1 x1",
		"all_reduce_perf -w 0 -n 0 -c 1":                                                       "all_reduce 1 sizes 33554432..33554432 -n 0 -w 0 x1",
		"all_reduce_perf -b 98.1M -e 98.1M --warmup 5 --iter=50 -U 0 -H 0":                     "all_reduce 1 sizes 102865305..102865305 -n 50 -w 5 x1",
		"sendrecv_perf --min 1M --max 4M --stepf 2 --ng 2":                                     "sendrecv 3 sizes 1048576..4194304 -n 20 -w 1 x2",
		"NCCL_TESTS_SPLIT_MASK=0x7 all_gather_perf -b 1M -e 8G -f 2 -g 1 -w 5 --iters 100":     "all_gather 14 sizes 1048576..8589934592 -n 100 -w 5 x1 AND 7",
		"NCCL_TESTS_SPLIT_MASK=0x0 NCCL_TESTS_SPLIT=MOD+2 alltoall_perf -b 1K -e 1K":           "alltoall 1 sizes 1024..1024 -n 20 -w 1 x1",
		"NCCL_TESTS_SPLIT_MASK=10 reduce_scatter_perf -d bfloat16":                             "reduce_scatter 1 sizes 33554432..33554432 -n 20 -w 1 x1 AND 16",
		"NCCL_TESTS_SPLIT=AND+0x7 all_reduce_perf":                                             "all_reduce 1 sizes 33554432..33554432 -n 20 -w 1 x1 AND 7",
		"NCCL_TESTS_SPLIT=div+0b1000 alltoall_perf":                                            "alltoall 1 sizes 33554432..33554432 -n 20 -w 1 x1 DIV 8",
		"NCCL_TESTS_SPLIT=%010 broadcast_perf -r 0":                                            "broadcast 1 sizes 33554432..33554432 -n 20 -w 1 x1 MOD 8",
		"NCCL_TESTS_SPLIT=MOD+8 reduce_perf --split |1":                                        "reduce 1 sizes 33554432..33554432 -n 20 -w 1 x1 OR 1",
		"NCCL_TESTS_DEVICE=0 NCCL_TESTS_MIN_BW=150 hypercube_perf -b 8M -e 8M -z 1 -N 2 -T 60": "hypercube 1 sizes 8388608..8388608 -n 20 -w 1 x1",
		"all_reduce_perf_mpi --nthreads 1 --ngpus 1 --minbytes 128 --maxbytes 4G --stepbytes 1M --op sum --datatype float --root 0 --iters 100 " +
			"--warmup_iters 50 --agg_iters 1 --average 1 --parallel_init 0 --check 1 --blocking 0 --cudagraph 0 --stepfactor 2": "all_reduce 26 sizes 128..4294967296 -n 100 -w 50 x1",
	} {
		t.Run("", func(t *testing.T) {
			o, err := parseTyped(t, line)
			c, _ := o.Work.(run.Collective)
			if err != nil || !c.Library || !o.Format.OneLineASize {
				t.Fatalf("%s: want NCCL's collectives in its layout; error %v", line, err)
			}
			sizes := c.Plan.Sizes
			got := fmt.Sprintf("%s %d sizes %d..%d -n %d -w %d x%d %s", c.Kind, len(sizes), sizes[0], sizes[len(sizes)-1], c.Plan.Iterations, c.Plan.Warmup, c.RanksPerTask, c.Split)
			if strings.TrimSpace(got) != want {
				t.Errorf("%s\n got %s\nwant %s", line, got, want)
			}
		})
	}
}

func TestWhatNCCLTestsWouldIgnoreIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"NCCL_TESTS_SPLIT=XOR+1 all_reduce_perf":                 `NCCL_TESTS_SPLIT="XOR 1": want AND`,
		"NCCL_TESTS_SPLIT=MOD+0 all_reduce_perf":                 "divides by zero",
		"NCCL_TESTS_SPLIT=MOD+8x all_reduce_perf":                "want AND",
		"NCCL_TESTS_SPLIT=MOD+08 all_reduce_perf":                "octal",
		"NCCL_TESTS_SPLIT_MASK=on all_reduce_perf":               "hexadecimal",
		"NCCL_TESTS_DEVICE=first all_reduce_perf":                "NCCL_TESTS_DEVICE",
		"NCCL_TESTS_MIN_BW=fast all_reduce_perf":                 "NCCL_TESTS_MIN_BW",
		"ginbench all_reduce --split /-2":                        "--split",
		"all_reduce_perf -G 1 --algo auto":                       "NCCL's own",
		"all_reduce_perf -G 1 -I 1":                              "as a whole",
		"NCCL_TESTS_ALLTOALLV_SPREAD=2 alltoallv_perf":           "from 0 to 1",
		"NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1 alltoallv_perf":    "does not support",
		"NCCL_TESTS_ALLTOALLV_MATRIX_FILE=absent alltoallv_perf": "no such file",
		"all_reduce_perf -U 1":                                   "--tuning",
		"all_reduce_perf --step 2":                               "--stepfactor or --stepbytes",
		"all_reduce_perf -g 2 --transport mpi":                   "must be 1",
		"all_reduce_perf -g 200 -t 2":                            "more than 256",
		"reduce_scatterv_perf":                                   "stands in for: all_gather_perf, all_reduce_perf",
	} {
		t.Run("", func(t *testing.T) {
			if _, err := parseTyped(t, line); !errors.As(err, &run.UsageError{}) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want a usage error with %q", line, err, want)
			}
		})
	}
}
