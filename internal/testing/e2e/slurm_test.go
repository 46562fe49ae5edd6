package e2e_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestAHeterogeneousStepIsOneJob(t *testing.T) {
	// Inside an allocation, since a heterogeneous job would wait for a pass of the backfill scheduler.
	salloc := cluster(t) + "/run salloc -Q -N2 -n2 "
	const component = " -n1 ginbench -n 100 -T 10 --format json"
	for _, mpi := range []string{"none", "cray_shasta"} {
		p := start(t, salloc+"srun --mpi="+mpi+component+" :"+component).exits(0)
		if ranks := p.hasTheFourVariants("slurm").Ranks; ranks[0].Host == ranks[1].Host {
			p.fatalf("want one rank on each node")
		}
	}
}

func TestACrayShastaStepRuns(t *testing.T) {
	// Debian's plugin sets only the PALS variables. The script adds those of newer releases.
	newer := script(t, `PMI_RANK=$SLURM_PROCID PMI_SIZE=2 PMI_LOCAL_SIZE=2 exec $ginbench "$@"`)
	for _, program := range []string{"ginbench", newer} {
		start(t, srun("cray_shasta")(t)+" 2 "+program+" -n 100 --format json").exits(0).hasTheFourVariants("slurm")
	}
}

// srun answers SIGTERM by killing its tasks outright.
func TestATerminatedSrunLeavesItsRowsInTheFileAndTheStore(t *testing.T) {
	folder, store := t.TempDir(), t.TempDir()
	file, pidFile := filepath.Join(folder, "record.json"), filepath.Join(folder, "pid")
	p := start(t, cluster(t)+"/run "+script(t, "echo $$ >"+pidFile+"; exec srun -N1 -n2 --overcommit $ginbench"+endless+"-J "+file+" --store "+store))
	pids := p.pids(2)
	p.awaitRows(file, 2)
	p.signal("TERM", must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(pidFile)))))))
	p.exits(anyFailure).leavesNoneOf(pids)
	p.kept(file, results.Failed, "it was killed")
	p.failedAs(p.onlyFileIn(store), results.FailureUnfinished)
}
