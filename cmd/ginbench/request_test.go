package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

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
		if r, err := parse("ginbench", strings.Fields("bw "+flags)); err != nil || fmt.Sprint(r.plan.Sizes) != want {
			t.Errorf("%s gave %v, %v; want %s", flags, r.plan.Sizes, err, want)
		}
	}
	if r, _ := parse("ginbench", []string{"ping"}); len(r.plan.Sizes) != 21 || r.plan.Sizes[0] != 4 || r.plan.Sizes[20] != 4<<20 {
		t.Errorf("the default sweep is %v", r.plan.Sizes)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"bw -b 8X": "--minbytes", "bw -b -1": "--minbytes", "bw -e 99999999999G": "--maxbytes", "bw -i 0.3K": "whole number",
		"bw -b 8 -e 4": "is above", "bw -f 1": "--stepfactor", "bw -f NaN": "--stepfactor", "bw -i 1": "more than 10000 sizes",
		"bw -f 4 -i 8": "not both", "-n 0": "--iters", "-n 0x10": "--iters", "-w -1": "--warmup_iters", "-T -1": "--timeout",
		"--gin_tx_depth 0": "--gin_tx_depth", "bw -c 0": "--num_ctas", "--np 3": "exactly 2", "-np 0": "--np",
		"ping -t 2": "belongs to bw", "pingpong --gin_bd": "belongs to bw", "--gin_op put": "belongs to pingpong",
		"pingpong --gin_op get": "want one of signal, put, put_signal", "pingpong -b 8": "has no size",
		"bw --gin_strong_signal": "needs an op with a signal", "ping --variants all --gin_skip_credit_check": "picks one variant",
		"bw -t 600 --gin_op put_signal --gin_skip_credit_check": "fewer than 1200 entries",
		"ping --gin_op put_signal --gin_tx_depth 1":             "fewer than 2 entries",
		"--label x": "KEY=VALUE", "--label a=1 --label a=2": "twice", "--format xml": "--format", "--transport pigeon": "--transport",
		"--histogram --format csv": "--histogram", "--output_file=": "needs a file name",
		"pingpnog": "unknown command", "bw extra": "unexpected argument", "--nonsense": "--nonsense", "-n": "needs an argument",
	} {
		if _, err := parse("ginbench", strings.Fields(args)); !errors.As(err, &usageError{}) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want a usage error with %q", args, err, want)
		}
	}
}

func TestVariants(t *testing.T) {
	for args, want := range map[string]int{
		"": 4, "-np 2": 4, "pingpong": 1, "--np 2 pingpong --variants all": 4, "bw --variants all": 2, "--label bw=1 -J bw": 4,
	} {
		if r, err := parse("ginbench", strings.Fields(args)); err != nil || len(r.plan.Benchmarks) != want {
			t.Errorf("%q gave %d variants, %v; want %d", args, len(r.plan.Benchmarks), err, want)
		}
	}
}

func TestHelpListsOnlyTheFlagsThatApply(t *testing.T) {
	for args, hasAggregation := range map[string]bool{"--help": false, "help": false, "ping -h": false, "help bw": true} {
		r, err := parse("ginbench", strings.Fields(args))
		if _, flags, _ := strings.Cut(r.answer, "Flags:"); err != nil || !strings.Contains(flags, "--iters") || strings.Contains(flags, "--gin_ag") != hasAggregation {
			t.Errorf("%s gave %v:\n%s", args, err, r.answer)
		}
	}
}
