package e2e_test

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/testing/needs"
)

func TestDeviceImplementationsRunOurKernelOfTheSameKind(t *testing.T) {
	needs.Time(t)
	file := filepath.Join(t.TempDir(), "record.json")
	for _, c := range []struct {
		program          string
		number, teamSize int
		route, algorithm string
	}{
		{"alltoall_perf", 1, 4, "lsa", "one_shot"},
		{"alltoall_perf", 2, 4, "lsa", "one_shot"},
		{"alltoall_perf", 3, 2, "gin", "one_shot"},
		{"alltoall_perf", 4, 2, "lsa+gin", "one_shot"},
		{"all_reduce_perf", 1, 4, "lsa", "two_shot"},
		{"all_reduce_perf", 2, 4, "lsa", "two_shot"},
	} {
		p := start(t, fmt.Sprintf("%s STAND_IN_LSA=%d %s -g 4 -R 2 -D %d -b 4K -e 4K -n 2 -J %s", withGIN(t, 4), c.teamSize, asProgram(t, c.program), c.number, file))
		firstLine := fmt.Sprintf(`\A# ginbench .* variant ctas_16\+device_%d\+%s, timing ginbench's own kernel for -D %[1]d \(.*\), not that of nccl-tests$`, c.number, c.algorithm)
		if printed := p.exits(0).prints(firstLine).ncclRows(13)[0]; printed[8] != "0" {
			p.fatalf("want a checked row")
		}
		rows := p.recordIn(file).Results
		if rows[0].Options.Route != c.route || rows[0].Algorithm != c.algorithm {
			p.fatalf("the row is %+v, want %s by %s", rows[0], c.algorithm, c.route)
		}
		if key := schema.VariantOf(&rows[0]).String(); !strings.Contains(key, fmt.Sprintf("own kernel for -D %d, max CTAs 16", c.number)) {
			p.fatalf("the key is %q", key)
		}
		if rows[1].Overlapping != (c.program == "alltoall_perf") {
			p.fatalf("in place, only alltoall should go unchecked")
		}
		start(t, "ginbench show --format nccl "+file).exits(0).prints(firstLine)
	}
}

// A cluster without GIN must not pass the test of GIN on peer memory, on one rail, or on the host.
func TestADeviceImplementationNeverFallsBack(t *testing.T) {
	needs.Time(t)
	program := " " + asProgram(t, "alltoall_perf") + " -g 4 -R 2 -b 4K -e 4K -n 2 -D "
	for words, reason := range map[string]string{
		withGIN(t, 4) + "STAND_IN_LSA=4 NCCL_GIN_ENABLE=0" + program + "3": "no GIN .*NCCL_GIN_ENABLE=0",
		withGIN(t, 4) + "STAND_IN_LSA=4 NCCL_GIN_ENABLE=0" + program + "4": "no GIN .*NCCL_GIN_ENABLE=0",
		withGIN(t, 4) + "STAND_IN_LSA=2 NCCL_CROSS_NIC=0" + program + "3":  "GIN must join all ranks, but .*NCCL_CROSS_NIC=0",
		withGIN(t, 4) + "STAND_IN_LSA=2" + program + "1":                   "all ranks must reach each other's memory",
		withGPUs(t, 0) + program + "3":                                     "no GPU",
	} {
		if p := start(t, words).exits(1).says("ginbench: .*" + reason); strings.Contains(p.stdout.String(), "Avg bus") {
			p.fatalf("a failed run has a footer")
		}
	}
}

func TestTheCountOfCTAsLimitsTheBlocks(t *testing.T) {
	needs.Time(t)
	for _, ctas := range []string{"2", "3"} {
		p := start(t, withGIN(t, 2)+"STAND_IN_LSA=2 STAND_IN_BLOCKS=4 STAND_IN_LAUNCHES=1 "+asProgram(t, "alltoall_perf")+" -g 2 -R 2 -D 1 -b 128K -e 128K -n 1 -V "+ctas)
		launches := regexp.MustCompile(`launch collective with \d blocks`).FindAllString(p.exits(0).stderr.String(), -1)
		if slices.Max(launches) != "launch collective with "+ctas+" blocks" {
			p.fatalf("want %s blocks in the widest launch", ctas)
		}
	}
}

func TestTheCTAPolicyReachesNCCLAndTheKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record.json")
	one, program := withLibnccl(t, 1), " "+asProgram(t, "all_gather_perf")+" -b 1K -e 1K -n 1 -p 1 -R 2 -x 2 "
	p := start(t, one+"STAND_IN_TRACE=1 NCCL_CTA_POLICY=zero"+program+"-J "+file).exits(0).says("^stand-in: CTAPolicy 2$").prints(`\A# .*variant cta_policy_2\+`)
	if key := schema.VariantOf(&p.recordIn(file).Results[0]).String(); !strings.Contains(key, "CTA policy 2") {
		p.fatalf("the key is %q", key)
	}
	start(t, one+"NCCL_CTA_POLICY=1"+program).exits(1).says("NCCL_CTA_POLICY=1 would override -x")
	start(t, one+"STAND_IN_NCCL=22705"+program).exits(1).says("--cta_policy needs NCCL 2.28")
	start(t, program+"-R 0").exits(1).says("--cta_policy is for NCCL's collectives, but there is no GPU")
}

func TestTheReportsOfNCCLTests(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, withLibnccl(t, 2)+"STAND_IN_COUNTS_MEMORY=1 "+asProgram(t, "all_reduce_perf")+" -g 2 -b 1K -e 1K -n 5 -w 1 -C 1 -M 1 -I 1 -K 2 -J "+file).exits(0)
	p.prints(" cputime +algbw", `^# GPU memory usage     : Initialization 0.00 B \| User-Allocated \d\.\d\d MB \| Collective 0.00 B \| Total  \d\.\d\d MB$`)
	row := p.recordIn(file).Results[0]
	if row.Samples != 3 || *row.WarmupIters != 3 {
		p.fatalf("%d samples after %d iterations, want 3 after 3", row.Samples, *row.WarmupIters)
	}
	printed := must(strconv.ParseFloat(p.ncclRows(21)[0][5], 64))
	if printed <= 0 || math.Abs(printed-*row.CPUMeanUS) > 0.5 {
		p.fatalf("the time is %g, want the CPU's %g", printed, *row.CPUMeanUS)
	}
}
