package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// rejectedBy runs accept with a limit that nothing meets, so that its verdict does not depend on the machine.
func rejectedBy(t *testing.T, launcher, flags string) (p *process, file string) {
	folder := t.TempDir()
	limits := write(t, folder+"/limits.toml", "[[limit]]\ntest = \"all_reduce\"\nmin_bus_gb_per_s = 1e6")
	file = folder + "/record.json"
	return start(t, fmt.Sprintf("%s ginbench accept -e 1K --threshold 500 --limits %s -J %s %s", launcher, limits, file, flags)).exits(3), file
}

func TestAcceptShowsItsStagesAndThenLittleButTheVerdict(t *testing.T) {
	needs.Time(t)
	p, file := rejectedBy(t, cluster(t)+"/run srun -N2 -n2 --mpi=pmi2", "")
	for _, stage := range p.recordIn(file).Stages {
		if !stage.Started.IsZero() {
			p.says("stage . of ., " + string(stage.Name) + ": about .* left")
		}
	}
	if n := len(regexp.MustCompile("stage 1 of").FindAllString(p.stderr.String(), -1)); n != 1 {
		p.fatalf("the first stage is announced %d times", n)
	}
	p.prints(`^rejected: .*\n(  .*\n)*\z`)
	if strings.Contains(p.stdout.String(), "gin/puts") {
		p.fatalf("the checks are on the screen")
	}
	start(t, "ginbench show "+file).exits(0).prints("^pass +gin/puts", "^rejected: ")
}

func TestShowPrintsWhatAcceptDidForMachines(t *testing.T) {
	needs.Time(t)
	for format, failure := range map[string]string{"junit": `name="the verdict".*\n *<failure`, "prometheus": `^ginbench_acceptance{verdict="rejected"} 1$`} {
		p, file := rejectedBy(t, "", "--format "+format)
		p.prints(failure)
		if shown := start(t, "ginbench show --format "+format+" "+file).exits(0); shown.stdout.String() != p.stdout.String() {
			p.fatalf("show prints\n%s", shown.stdout.String())
		}
	}
}
