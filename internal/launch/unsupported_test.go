package launch

import (
	"errors"
	"strings"
	"testing"
)

func environmentOf(settings string) environment {
	values := map[string]string{}
	for entry := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	taskOfOne  = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 "
	taskOfFour = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 "
)

func TestLaunchesWithoutAChannelAreRefused(t *testing.T) {
	for settings, unset := range map[string]string{
		"PALS_RANKID=1 PALS_LOCAL_SIZE=1 PMI_RANK=1":           "PMI_RANK PALS_RANKID",
		"PALS_RANKID=0 PALS_LOCAL_SIZE=2":                      "PALS_LOCAL_SIZE",
		"PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=2":                  "PMI_SIZE PMI_RANK PALS_RANKID",
		"NODE_RANK=1":                                          "NODE_RANK",
		"MV2_COMM_WORLD_SIZE=2":                                "MV2_COMM_WORLD_SIZE",
		"MPI_LOCALNRANKS=2":                                    "MPI_LOCALNRANKS",
		"JSM_NAMESPACE_SIZE=2 JSM_NAMESPACE_RANK=0":            "JSM_NAMESPACE_SIZE JSM_NAMESPACE_RANK",
		"ALPS_APP_PE=3":                                        "ALPS_APP_PE",
		"FLUX_JOB_SIZE=2":                                      "FLUX_JOB_SIZE",
		"HOROVOD_SIZE=2":                                       "HOROVOD_SIZE",
		"JAX_NUM_PROCESSES=2":                                  "JAX_NUM_PROCESSES",
		"AWS_BATCH_JOB_NUM_NODES=2 AWS_BATCH_JOB_NODE_INDEX=0": "AWS_BATCH_JOB_NUM_NODES AWS_BATCH_JOB_NODE_INDEX",
		"SM_HOST_COUNT=2":                                      "SM_HOST_COUNT",
		`TF_CONFIG={"cluster":{"chief":["a"],"worker":["b"]}}`: "TF_CONFIG",
		taskOfOne + "FLUX_JOB_SIZE=2":                          "FLUX_JOB_SIZE",
		taskOfFour + "PMI_SIZE=8 PMI_RANK=3":                   "PMI_SIZE PMI_RANK",
		taskOfFour + "PMI_SIZE=4 PMI_RANK=1":                   "PMI_SIZE PMI_RANK",
		taskOfFour + "PALS_LOCAL_SIZE=8":                       "PALS_LOCAL_SIZE",
	} {
		if _, err := findOrigin(environmentOf(settings)); err == nil || !strings.HasSuffix(err.Error(), ", or unset "+unset) {
			t.Errorf("%s: got %v, want a refusal that names %s", settings, err, unset)
		}
	}
}

func TestOneNodeIsNoLauncher(t *testing.T) {
	for _, settings := range []string{
		"PET_NNODES=1 PET_NODE_RANK=0 PET_NPROC_PER_NODE=8",
		"PET_NNODES=1:1",
		"PALS_RANKID=0 PALS_LOCAL_SIZE=1 PMI_RANK=0",
		"WORLD_SIZE=1 RANK=0 NODE_RANK=0",
		"WORLD_SIZE=8 NNODES=1 NODE_RANK=0",
		"WORLD_SIZE=16 NNODES=2", // a batch script's exports, for an srun to come
		"RANK=3",
		"SKYPILOT_NUM_NODES=1 SKYPILOT_NODE_RANK=0 SM_HOST_COUNT=1 LWS_GROUP_SIZE=1 FLUX_JOB_SIZE=1",
		`TF_CONFIG={"cluster":{"worker":["a"]}}`,
		"TF_CONFIG=nonsense PET_NNODES=many",
	} {
		if _, err := findOrigin(environmentOf(settings)); !errors.Is(err, ErrNoLauncher) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestALauncherInsideASchedulerIsJoined(t *testing.T) {
	const pod = "PET_NNODES=2 PET_NODE_RANK=0 WORLD_SIZE=16 NODE_RANK=0 "
	for settings, launcher := range map[string]string{
		pod + taskOfFour:                                                    launcherSlurm,
		pod + "PMI_FD=6 PMI_RANK=3 PMI_SIZE=4":                              "pmi",
		pod + "PMIX_NAMESPACE=o PMIX_RANK=3 OMPI_COMM_WORLD_SIZE=4":         "pmix",
		taskOfFour + "PMI_SIZE=4 PMI_RANK=3 PMI_LOCAL_SIZE=2 PALS_RANKID=3": launcherSlurm, // srun --mpi=cray_shasta
	} {
		if found, err := findOrigin(environmentOf(settings)); err != nil || found.launcher.name != launcher || found.rank != 3 || found.size != 4 {
			t.Errorf("%s: got %+v, %v", settings, found, err)
		}
	}
}

func TestWorkersOfOneTaskAreRefused(t *testing.T) {
	for settings, refused := range map[string]bool{
		"RANK=1 WORLD_SIZE=4":                    true,
		"RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2": false, // a wrapper that copies Slurm's numbers
		"WORLD_SIZE=4":                           false,
	} {
		if err := environmentOf(settings).refuseWorkers(origin{size: 2}); (err != nil) != refused {
			t.Errorf("%s: %v", settings, err)
		}
	}
}
