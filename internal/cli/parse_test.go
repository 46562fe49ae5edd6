package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/run"
)

// parse gives what a command line would have a job do, or else what it replies.
func parse(program string, args []string) (o run.Options, reply string, err error) {
	in := &invocation{program: program, args: args}
	a, reply, err := in.parse()
	if j, ok := a.(interface{ options(*invocation) run.Options }); ok {
		o = j.options(in)
	}
	return o, reply, err
}

// benchmarkOf takes a line whose first word is the program's name.
func benchmarkOf(t *testing.T, line string) (name, format string, b run.Benchmark) {
	t.Helper()
	words := strings.Fields(line)
	o, _, err := parse(words[0], words[1:])
	switch work := o.Work.(type) {
	case run.PointToPoint:
		return string(work.Spec.Test), o.Format.Name, work.Benchmark
	case run.Collective:
		return string(work.Kind), o.Format.Name, work.Benchmark
	}
	t.Fatalf("%s is no benchmark: %v", line, err)
	return
}

func TestSizes(t *testing.T) {
	for flags, want := range map[string]string{
		"-b 64M -e 70M -i 2M":            "[67108864 69206016 71303168 73400320]",
		"-b 0 -e 8 -f 2":                 "[0 1 2 4 8]",
		"-b 1 -e 10 -f 1.5":              "[1 2 3 4 6 9]",
		"-b 1k -e 1KiB":                  "[1024]",
		"--minbytes=1mb --maxbytes 1MIB": "[1048576]",
		"-b1.5G":                         "[1610612736]",
		"-b 010 -e 10B":                  "[10]",
		"-e 2":                           "[2]",
		"-e 16 -f 1e300":                 "[4]",
		"-e 16 -i 0":                     "[4 8 16]",
		"--gin_op signal":                "[0]",
	} {
		if _, _, r := benchmarkOf(t, "ginbench bw "+flags); fmt.Sprint(r.Plan.Sizes) != want {
			t.Errorf("%s gave %v; want %s", flags, r.Plan.Sizes, want)
		}
	}
	if _, _, r := benchmarkOf(t, "ginbench ping"); len(r.Plan.Sizes) != 21 || r.Plan.Sizes[0] != 4 || r.Plan.Sizes[20] != 4<<20 {
		t.Errorf("the default sweep is %v", r.Plan.Sizes)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"--transport tcp --gpu": "only through --engine proxy",
		"bw -b 8X":              `"-b, --minbytes"`, "bw -b -1": "--minbytes", "bw -e 99999999999G": "--maxbytes", "bw -i 0.3K": "whole number",
		"bw -b 8 -e 4": "is above", "bw -f 1": "--stepfactor", "bw -f NaN": "--stepfactor", "bw -i 1": "more than 10000 sizes",
		"bw -f 4 -i 8": "not both", "-n 0": "--iters", "-n 0x10": "--iters", "-w -1": "--warmup_iters", "-T -1": "--timeout",
		"--gin_tx_depth 0": "--gin_tx_depth", "bw -c 0": "--num_ctas", "--np 3": "exactly 2", "-np 0": "--np",
		"ping --strict_order": "belongs to pingpong", "pingpong --strict_order": "only to GIN's --gin_op put",
		"ping -t 2": "belongs to bw", "pingpong --gin_bd": "belongs to bw", "--gin_op put": "belongs to pingpong",
		"pingpong --gin_op get": "want one of signal, put, put_signal", "pingpong -b 8": "has no size",
		"bw --gin_strong_signal": "needs an op with a signal", "ping --variants all --gin_skip_credit_check": "picks one variant",
		"bw -t 600 --gin_op put_signal --gin_skip_credit_check": "fewer than 1200 entries",
		"ping --gin_op put_signal --gin_tx_depth 1":             "fewer than 2 entries",
		"--label x": "KEY=VALUE", "--label a=1 --label a=2": "twice", "--format xml": "--format", "--transport pigeon": "--transport",
		"--histogram --format csv": "--histogram", "--output_file=": "needs a file name",
		"all_reduce -g 0": "--ngpus", "all_reduce --nthreads 0": "--nthreads", "all_reduce -G 4": "--cudagraph", "all_reduce -R 2": "NCCL's own",
		"all_reduce -V 16": "--device_cta_count", "all_reduce -o xor": "want one of sum", "all_reduce -d f4": "--datatype",
		"alltoall -D 3": "needs -R 2", "all_reduce -R 2 -D 3": "allReduceMultimemKernel", "all_reduce -R 2 -D 4": "allReduceMultimemVectorizedKernel",
		"alltoall -R 2 -D 5": "use 1 to 4", "gather -R 2 -D 1": "belongs to alltoall", "alltoall -R 2 -D 3 --transport shm": "only on --transport nccl",
		"alltoall -R 2 -D 3 --algo pairwise": "exclude each other", "alltoall -R 2 -D 3 -x 1": "runs ginbench's kernel", "alltoall -x 1": "NCCL's own",
		"alltoall -R 2 -D 3 --load incast": "--load", "all_reduce -n 5 -K 1": "needs -I 1", "all_reduce -I 1 -n 5 -K 5": "larger", "all_reduce -U 1": "TUNING",
		"reduce --transport nccl --algo library -C 1 -z 3": "excludes", "reduce --transport nccl --algo library -M 1": "for --format nccl",
		"all_gather -o sum": "belongs to all_reduce", "all_reduce -r 1": "belongs to broadcast", "broadcast -r -2": "or all",
		"barrier -b 8": "has no data", "all_gather --algo tree": "want one of auto, one_shot, ring", "all_reduce --algo library": "needs --transport",
		"all_reduce --transport mpi --algo ring": "the library chooses", "all_reduce --transport mpi --gin_strong_signal": "option of GIN",
		"all_reduce --format nccl --algo all": "cannot show", "--format nccl": "one variant",
		"all_reduce -z 4": "--blocking", "all_reduce -m 0": "--agg_iters", "all_reduce --gin_bd": "--gin_bd", "bw --touch": "--touch",
		"all_reduce --gin_tx_depth 1": "at least 2", "bw --transport mpi": "only pingpong", "all_reduce -f 1": "--stepfactor",
		"check --only nothing": "matches no check", "check --only (": "--only", "check --transport mpi": "--transport", "check -b 8": "unknown",
		"check --format csv": "--format", "reg -b 0": "above 0", "reg --mem_type rocm": "--mem_type", "reg --guard": "--guard",
		"--arena 0%": "--arena", "--arena 101%": "--arena", "--arena lots": "--arena",
		"pingpnog": "did you mean pingpong?", "allreduce": "did you mean all_reduce?", "frobnicate": "--help lists", "bw --gin-ag": "did you mean --gin_ag?",
		"pairs --bytes 0": "above 0", "history x --since soon": "want a date", "--repeat 2 -J f": "use --store", "bw extra": "unexpected argument", "--nonsense": "--nonsense", "-n": "needs an argument",
	} {
		if _, _, err := parse("ginbench", strings.Fields(args)); !errors.As(err, &run.UsageError{}) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want a usage error with %q", args, err, want)
		}
	}
}

func TestVariants(t *testing.T) {
	for args, want := range map[string]int{
		"": 4, "-np 2": 4, "pingpong": 1, "--np 2 pingpong --variants all": 4, "bw --variants all": 2, "--label bw=1 -J bw": 4,
	} {
		o, _, err := parse("ginbench", strings.Fields(args))
		if work, _ := o.Work.(run.PointToPoint); err != nil || len(work.Specs()) != want {
			t.Errorf("%q gave %d variants, %v; want %d", args, len(work.Specs()), err, want)
		}
	}
}

func TestHelpListsOnlyTheFlagsThatApply(t *testing.T) {
	for args, hasAggregation := range map[string]bool{"--help": false, "help": false, "ping -h": false, "help bw": true} {
		_, reply, err := parse("ginbench", strings.Fields(args))
		if _, flags, _ := strings.Cut(reply, "Common flags:"); err != nil || !strings.Contains(flags, "--iters") || strings.Contains(flags, "--gin_ag") != hasAggregation {
			t.Errorf("%s gave %v:\n%s", args, err, reply)
		}
	}
}

func TestTheProgramsOfNCCLTestsKeepTheirDefaults(t *testing.T) {
	for line, want := range map[string]string{
		"all_reduce_perf":                             "all_reduce [33554432] 20 1",
		"all_gather_perf -b 1M -e 3M -o sum -r 0":     "all_gather [1048576 2097152 3145728] 20 1",
		"reduce_perf -b 8 -e 32 -f 2 -i 1M -g 1 -t 1": "reduce [8 16 32] 20 1",
		"sendrecv_perf -b 8 -e 16 -f 1 -i 8 -G 0":     "sendrecv [8 16] 20 1",
		"ginSignalLatency_pingPong_perf -c 1 -t 1":    "pingpong [0] 500 50",
		"ginGetBW_perf -e 16 -f 4 -i 6 -n 7":          "bw [4 10 16] 7 50",
	} {
		name, format, r := benchmarkOf(t, line)
		if got := fmt.Sprint(name, " ", r.Plan.Sizes, r.Plan.Iterations, r.Plan.Warmup); got != want || format != "nccl" {
			t.Errorf("%s gave %s in format %s; want %s", line, got, format, want)
		}
	}
}

func TestEveryExampleInTheHelpIsUnderstood(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("picks.csv", []byte("0,0,1,2\n0,1,3,4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	otherCommand := regexp.MustCompile(`'[^']*'`)
	for _, c := range everyCommand() {
		if len(c.examples) == 0 {
			t.Errorf("%s has no example", c.title())
		}
		for _, example := range c.examples {
			_, line, _ := strings.Cut(example, "ginbench")
			line, _, _ = strings.Cut(line, "  ") // the comment
			line = otherCommand.ReplaceAllString(line, "command")
			line, _, _ = strings.Cut(line, ">")
			if _, _, err := parse("ginbench", strings.Fields(line)); err != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

func TestHelpListsEachFlagOnceUnderAHeading(t *testing.T) {
	defined := map[string]bool{}
	for _, c := range everyCommand() {
		help := c.help()
		c.eachFlag(func(flag *pflag.Flag, _ string) {
			defined[flag.Name] = true
			if n := len(regexp.MustCompile(`(?m)^  (-\w,|   ) --`+flag.Name+` `).FindAllString(help, -1)); n != 1 {
				t.Errorf("%s --help lists --%s %d times", c.title(), flag.Name, n)
			}
		})
	}
	groups := slices.Clone(sharedGroups)
	for _, c := range everyCommand() {
		groups = append(groups, flagGroup{"the common flags of " + c.title(), c.common})
	}
	for _, g := range groups {
		for name := range strings.FieldsSeq(g.names) {
			if !defined[name] {
				t.Errorf("--%s is listed under %s, but no command has it", name, g.heading)
			}
		}
	}
}
