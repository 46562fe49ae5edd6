package launch

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file recognises launches that ginbench cannot join. Taken for no launcher, each of their
// processes would start local ranks, and time shared memory in place of the network.

const workingLaunchers = "start ginbench with Open MPI's or MPICH's mpirun, or directly with srun"

// rankVariables are the two in which a launcher gives a process its place. Either may be absent.
type rankVariables struct{ size, rank string }

var (
	// mpiVariables number the processes of an MPI job.
	mpiVariables = []rankVariables{
		{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
		{"PMI_SIZE", "PMI_RANK"},
		{"PMI_SIZE", "PALS_RANKID"},
		{"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
		{"JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK"},
		{rank: "ALPS_APP_PE"},
	}
	// localSizeVariables count those on one node.
	localSizeVariables = []string{"MPI_LOCALNRANKS", "PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"}
	// schedulerVariables number the nodes or workers of a scheduler or a training framework, which
	// may well run srun or mpirun in turn.
	schedulerVariables = []rankVariables{
		{"PET_NNODES", "PET_NODE_RANK"},
		{"FLUX_JOB_SIZE", "FLUX_TASK_RANK"},
		{"HOROVOD_SIZE", "HOROVOD_RANK"},
		{"JAX_NUM_PROCESSES", "JAX_PROCESS_ID"},
		{"LWS_GROUP_SIZE", "LWS_WORKER_INDEX"},
		{"SKYPILOT_NUM_NODES", "SKYPILOT_NODE_RANK"},
		{"AWS_BATCH_JOB_NUM_NODES", "AWS_BATCH_JOB_NODE_INDEX"},
		{"SM_HOST_COUNT", "SM_CURRENT_HOST_RANK"},
	}
)

// environment looks up a variable.
type environment func(name string) string

// number is 0 for what is not one. Of torchrun's elastic range, MIN:MAX, it takes the maximum.
func (env environment) number(name string) int64 {
	text := env(name)
	n, _ := strconv.ParseInt(strings.TrimSpace(text[strings.IndexByte(text, ':')+1:]), 10, 64)
	return n
}

// several reports whether the variables show more than one process. Without a size, any rank but 0 does.
func (env environment) several(v rankVariables) bool {
	if size := env.number(v.size); size > 0 {
		return size > 1
	}
	return env.number(v.rank) > 0
}

// refuseSeveral fails if a process that has no channel to any other is one of several.
func (env environment) refuseSeveral() error {
	var evidence []string
	for _, v := range slices.Concat(mpiVariables, schedulerVariables) {
		if env.several(v) {
			evidence = append(evidence, v.size, v.rank)
		}
	}
	for _, name := range localSizeVariables {
		if env.number(name) > 1 {
			evidence = append(evidence, name)
		}
	}
	// Job scripts export these sizes with no launcher at all, so they count only beside a rank.
	if v := (rankVariables{"WORLD_SIZE", "RANK"}); env(v.rank) != "" && env.number(v.size) > 1 {
		evidence = append(evidence, v.size, v.rank)
	}
	nodes := rankVariables{"WORLD_SIZE", "NODE_RANK"}
	for _, name := range []string{"PET_NNODES", "NUM_NODES", "NNODES"} {
		if env.number(name) > 0 { // WORLD_SIZE may count the GPUs of one node
			nodes.size = name
		}
	}
	if env(nodes.rank) != "" && env.several(nodes) {
		evidence = append(evidence, nodes.size, nodes.rank)
	}
	if tensorFlowTasks(env("TF_CONFIG")) > 1 {
		evidence = append(evidence, "TF_CONFIG")
	}
	return env.refuse(evidence, noChannel)
}

func tensorFlowTasks(text string) (tasks int) {
	var config struct{ Cluster map[string][]string }
	_ = json.Unmarshal([]byte(text), &config) // what cannot be read shows no tasks
	for _, addresses := range config.Cluster {
		tasks += len(addresses)
	}
	return tasks
}

// refuseOtherMPIJob fails if the MPI variables in a Slurm step describe a job other than the step.
// Those of srun --mpi=cray_shasta only repeat Slurm's own.
func (env environment) refuseOtherMPIJob(step origin) error {
	var evidence []string
	for _, v := range mpiVariables {
		otherSize := env(v.size) != "" && env.number(v.size) != int64(step.size)
		otherRank := env(v.rank) != "" && env.number(v.rank) != int64(step.rank)
		if env.several(v) && (otherSize || otherRank) {
			evidence = append(evidence, v.size, v.rank)
		}
	}
	for _, name := range localSizeVariables {
		if env.number(name) > int64(step.size) {
			evidence = append(evidence, name)
		}
	}
	return env.refuse(evidence, noChannel)
}

// refuseWorkers fails if a task of the launcher has started several workers, as torchrun does. All
// of them would claim that task's rank.
func (env environment) refuseWorkers(task origin) error {
	var evidence []string
	switch {
	case env("RANK") == "":
	case env("TORCHELASTIC_RUN_ID") != "" && env.number("LOCAL_WORLD_SIZE") > 1:
		evidence = []string{"LOCAL_WORLD_SIZE", "RANK"}
	case task.size > 0 && env.number("WORLD_SIZE") > int64(task.size):
		evidence = []string{"WORLD_SIZE", "RANK"}
	}
	return env.refuse(evidence, "this is one of several workers in one task of the launcher, and a task can be only one rank")
}

const noChannel = "this is one of several ranks, but there is no channel to the others (neither PMI_FD nor PMIX_NAMESPACE with PMIX_RANK)"

// refuse names those of the variables that are set. It returns nil if there are none.
func (env environment) refuse(variables []string, reason string) error {
	var names, settings []string
	for _, name := range variables {
		if env(name) != "" && !slices.Contains(names, name) {
			names, settings = append(names, name), append(settings, name+"="+strings.Join(strings.Fields(env(name)), " "))
		}
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("%s says that %s; %s, or unset %s", strings.Join(settings, " "), reason, workingLaunchers, strings.Join(names, " "))
}
