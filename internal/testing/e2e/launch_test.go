package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

func TestTheMainJobUnderEachLauncher(t *testing.T) {
	underEachLauncher(t, func(t *testing.T, l launcher, words string) {
		meeting := t.TempDir()
		t.Setenv("GINBENCH_MEETING_DIR", meeting)
		start(t, words+" 2 ginbench -n 2000 --format json").exits(0).says("^# rank 1 .* transport shm").hasTheFourVariants(l.recorded)
		if left := must(os.ReadDir(meeting)); len(left) != 0 {
			t.Errorf("%s was left behind", left[0].Name())
		}
	})
}

func TestMistakesAreReportedOnce(t *testing.T) {
	needs.Time(t)
	underEachLauncher(t, func(t *testing.T, _ launcher, words string) {
		start(t, words+" 2 ginbench --gin_ag").exits(2).says("^ginbench: ").says("belongs to bw")
		start(t, words+" 2 "+script(t, "exec $ginbench -n 10$rank")).exits(2).says(`different arguments: .*"100".*"101"`)
	})
}

func TestTheLauncherMustStartTwoRanks(t *testing.T) {
	words := mpich(t)
	start(t, words+" -np 3 ginbench").exits(2).says("exactly 2 ranks, but the launcher started 3")
	start(t, words+" -np 1 ginbench").exits(2).says("add --np 2")
	start(t, words+" -np 2 ginbench --np 2").exits(2).says("--np starts ranks of its own")
	start(t, words+" -np 1 ginbench -np 2 -n 100 --format json").exits(0).hasTheFourVariants("local")
}

func TestRanksOfDifferentVersionsRefuseEachOther(t *testing.T) {
	needs.Time(t)
	words := mpich(t)
	other := must(build("other", "../../../cmd/ginbench", "-tags", ownTags(), "-ldflags=-X main.version=v0.0.1"))
	start(t, words+" -np 1 ginbench : -np 1 "+other).exits(2).says("different versions: .* v0.0.1 on rank 1")
}

func TestARankThatNeverStartsIsNamed(t *testing.T) {
	needs.Time(t)
	underEachLauncher(t, func(t *testing.T, _ launcher, words string) {
		file := filepath.Join(t.TempDir(), "record.json")
		absent := script(t, `[ $rank = 1 ] && exec sleep 100; exec $ginbench -T 2 -J `+file)
		p := start(t, words+" 3 "+absent).exits(anyFailure).says("^ginbench: ").says("only 2 of 3 ranks joined within 2s; missing: rank 1$")
		if p.recordIn(file).Status != "failed" {
			p.fatalf("no record of the failure")
		}
	})
}

func TestAnEarlierRecordDoesNotOutliveARankZeroThatNeverStarts(t *testing.T) {
	needs.Time(t)
	words, file := mpich(t), filepath.Join(t.TempDir(), "record.json")
	start(t, "ginbench -n 10 -J", file).exits(0)
	p := start(t, words+" -np 1 sleep 100 : -np 1 ginbench -T 1 -J", file).exits(anyFailure).says("missing: rank 0$")
	if p.recordIn(file).Status != "failed" {
		p.fatalf("the earlier record is still there")
	}
}

func TestAShellInASlurmStepSurvives(t *testing.T) {
	srun := cluster(t) + "/run srun -N1 -n2 --overcommit "
	p := start(t, srun+script(t, `[ $rank = 1 ] || $ginbench -T 0.5; sleep 1; echo survived`)).exits(0).says("missing: rank 1")
	if strings.Count(p.stdout.String(), "survived") != 2 {
		p.fatalf("the tasks were killed")
	}
	p = start(t, program(t, "script", "script")+" -qec", srun+"--pty "+script(t, "[ $rank = 1 ] || $ginbench -n 10; sleep 0.2"), "/dev/null").exits(0)
	if !strings.Contains(p.stdout.String(), "launcher local") {
		p.fatalf("it did not start ranks of its own")
	}
}

func TestALauncherWithoutAChannelIsAnError(t *testing.T) {
	needs.Time(t)
	for variables, message := range map[string]string{
		"OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=0":                                   "OMPI_COMM_WORLD_SIZE=2",
		"PMI_SIZE=2 PMI_RANK=1":                                                           "PMI_SIZE=2",
		"PMI_SIZE=2 PMI_RANK=0 PMI_FD=77":                                                 "PMI_FD=77 .* not an open socket",
		"PMIX_NAMESPACE=gone PMIX_RANK=0 OMPI_COMM_WORLD_SIZE=2":                          "PMIX_NAMESPACE=gone",
		"PMIX_NAMESPACE=gone PMIX_RANK=1 GINBENCH_PMIX_LIBRARY=/no/libpmix.so":            "PMIX_NAMESPACE=gone .*/no/libpmix.so",
		"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_JOB_ID=0 PATH=/none": "SLURM_STEP_ID.*GINBENCH_MEETING_DIR",
	} {
		if p := start(t, "env "+variables+" ginbench -T 0.5").exits(1).says("^ginbench: .*" + message); p.stdout.String() != "" {
			p.fatalf("it ran alone")
		}
	}
}

func TestInsideABatchJob(t *testing.T) {
	run := cluster(t) + "/run"
	for command, recorded := range map[string]string{
		"$ginbench":                             "local", // SLURM_NTASKS is 4, but no other rank will come
		"srun -N1 -n2 --overcommit $ginbench":   "slurm",
		openMPI(t) + " -H n1:2 -np 2 $ginbench": "pmix",
		"env SLURM_MPI_TYPE=pmix " + mpich(t) + " -hosts n1 -np 2 $ginbench": "pmi",
	} {
		file := filepath.Join(t.TempDir(), "record.json")
		p := start(t, run+" sbatch --wait -N1 -w n1 -n4 --overcommit -o "+file+".log "+script(t, command+" -n 100 -J "+file))
		if err := p.command.Wait(); err != nil {
			p.fatalf("%v\n%s", err, must(os.ReadFile(file+".log")))
		}
		if record := p.recordIn(file); record.Launcher != recorded || len(record.Results) != 4 || record.Environment["SLURM_JOB_ID"] == "" {
			t.Errorf("%s: %+v", command, record)
		}
	}
}

func TestANodeOfAnUnsupportedLaunchDoesNotRunAlone(t *testing.T) {
	for variables, named := range map[string]string{
		"JOB_COMPLETION_INDEX=1":                                                    "JOB_COMPLETION_INDEX=1.*add --nnodes",
		"SLURM_JOB_NUM_NODES=4":                                                     "SLURM_JOB_NUM_NODES=4.*with srun",
		"PALS_RANKID=0 PALS_LOCAL_SIZE=1 PALS_APID=a":                               "PALS_APID=a",
		"VC_TASK_INDEX=1 VC_WORKER_NUM=2":                                           "VC_WORKER_NUM=2.*add --master_addr",
		"PET_NNODES=2 PET_NODE_RANK=1":                                              "PET_NNODES=2",
		"PALS_RANKID=1 PALS_LOCAL_SIZE=1 PMI_RANK=1":                                "PALS_RANKID=1",
		"WORLD_SIZE=2 NODE_RANK=1":                                                  "WORLD_SIZE=2 NODE_RANK=1",
		"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 WORLD_SIZE=4 RANK=2": "WORLD_SIZE=4",
	} {
		if p := start(t, "env "+variables+" ginbench -T 0.5").exits(1).says("^ginbench: .*" + named); p.stdout.String() != "" {
			p.fatalf("it ran alone")
		}
	}
	start(t, "env SLURM_JOB_NUM_NODES=4 ginbench --np 2 -n 100 --format json").exits(0).hasTheFourVariants("local")
	start(t, "env PET_NNODES=1 PET_NODE_RANK=0 WORLD_SIZE=1 RANK=0 NODE_RANK=0 ginbench -n 100 --format json").exits(0).hasTheFourVariants("local")
}

func TestWorkersInsideATaskAreRefused(t *testing.T) {
	needs.Time(t)
	underEachLauncher(t, func(t *testing.T, l launcher, words string) {
		// The tasks end well, so that no launcher kills a worker before it has spoken.
		workers := script(t, `for i in 0 1; do (RANK=$((2*rank+i)) WORLD_SIZE=4 $ginbench -T 2; echo "status $?") & done; wait`)
		p := start(t, words+" 2 "+workers).exits(0)
		if p.stdout.String() != strings.Repeat("status 1\n", 4) {
			p.fatalf("want four failures and no table")
		}
		for _, rank := range "0123" {
			p.says("^ginbench: WORLD_SIZE=4 RANK=" + string(rank) + " .*several workers.*mpirun")
		}

		// The same variables around the launcher, as in a job script or a pod, say nothing of its tasks.
		t.Setenv("RANK", "0")
		t.Setenv("WORLD_SIZE", "4")
		start(t, words+" 2 "+script(t, "$ginbench -n 100 --format json; exit $?")).exits(0).hasTheFourVariants(l.recorded)
	})
}
