package launch

import (
	"errors"
	"strings"
	"testing"
)

func TestWhereANodeFindsItsPlace(t *testing.T) {
	type place struct {
		rank, size, tasks int
		master            string
	}
	for settings, want := range map[string]place{
		"--nnodes=4 --node_rank=3 --master_addr=n1":                               {3, 4, 0, "n1:29500"},
		"--nnodes=4 --master_addr=fd00::1 --master_port=7 JOB_COMPLETION_INDEX=2": {2, 4, 0, "[fd00::1]:7"},
		"--nnodes=2 --node_rank=1 --master_addr=n1 " + taskOfFour:                 {1, 2, 0, "n1:29500"},
		"--nnodes=1": {0, 1, 0, ""},
		"PET_NNODES=2 PET_NODE_RANK=1 PET_NPROC_PER_NODE=auto PET_MASTER_ADDR=m PET_MASTER_PORT=9": {1, 2, 0, "m:9"},
		"PET_NNODES=2 PET_NODE_RANK=1 PET_NPROC_PER_NODE=4 WORLD_SIZE=8 RANK=1 MASTER_ADDR=m":      {1, 2, 4, "m:29500"},
		"WORLD_SIZE=2 RANK=0 MASTER_ADDR=m MASTER_PORT=23456":                                      {0, 2, 0, "m:23456"},
		"WORLD_SIZE=16 RANK=9 LOCAL_RANK=1 MASTER_ADDR=m":                                          {9, 16, 1, "m:29500"},
		"WORLD_SIZE=16 NNODES=2 NODE_RANK=1 MASTER_ADDR=m":                                         {1, 2, 0, "m:29500"},
		"NNODES=1 NODE_RANK=0 WORLD_SIZE=4 RANK=3 MASTER_ADDR=m":                                   {3, 4, 0, "m:29500"},
		"NNODES=2 NODE_RANK=1 WORLD_SIZE=4 RANK=3 LOCAL_RANK=1 MASTER_ADDR=m":                      {3, 4, 1, "m:29500"},
		"LWS_GROUP_SIZE=3 LWS_WORKER_INDEX=2 LWS_LEADER_ADDRESS=l.svc":                             {2, 3, 0, "l.svc:29500"},
		"VC_WORKER_NUM=2 VC_TASK_INDEX=1 VC_WORKER_HOSTS=w0.job,w1.job":                            {1, 2, 0, "w0.job:29500"},
		"SKYPILOT_NUM_NODES=2 SKYPILOT_NODE_RANK=1 SKYPILOT_NODE_IPS=10.0.0.1 --master_port=5":     {1, 2, 0, "10.0.0.1:5"},
		taskOfOne + "PET_NNODES=2 PET_NODE_RANK=1 PET_MASTER_ADDR=m":                               {1, 2, 0, "m:29500"},
	} {
		found, err := findOrigin(environmentOf(settings))
		if err != nil {
			t.Errorf("%s: %v", settings, err)
		} else if got := (place{found.rank, found.size, found.tasks, found.master}); got != want {
			t.Errorf("%s: got %+v, want %+v", settings, got, want)
		}
	}
}

func TestANodeSaysWhatItLacks(t *testing.T) {
	for settings, want := range map[string]string{
		"--nnodes=2": "add --node_rank and --master_addr",
		"--nnodes=1 TORCHELASTIC_RUN_ID=none LOCAL_WORLD_SIZE=2": "torchrun has started the ranks",
		"--master_addr=m":                                    "add --nnodes and --node_rank",
		"VC_TASK_INDEX=1 VC_WORKER_NUM=2":                    "add --master_addr",
		"PET_NNODES=2 MASTER_ADDR=m":                         "add --node_rank",
		"--nnodes=2 --node_rank=2 --master_addr=m":           `--node_rank="2" is not a rank`,
		"WORLD_SIZE=2 RANK=1 MASTER_ADDR=m MASTER_PORT=http": "not a number from 1 to 65535",
	} {
		if _, err := findOrigin(environmentOf(settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAHintOfOtherHostsIsNotTakenForNoLauncher(t *testing.T) {
	for _, settings := range []string{"JOB_COMPLETION_INDEX=0", "PALS_RANKID=0 PALS_LOCAL_SIZE=1 PALS_APID=a", "SLURM_JOB_NUM_NODES=4"} {
		if _, err := findOrigin(environmentOf(settings)); !errors.Is(err, ErrMaybeOneOfSeveral) {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}
