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

const workingLaunchers = "start ginbench with mpirun, srun or torchrun, or add --nnodes, --node_rank and --master_addr"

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
		{"FLUX_JOB_SIZE", "FLUX_TASK_RANK"},
		{"HOROVOD_SIZE", "HOROVOD_RANK"},
		{"JAX_NUM_PROCESSES", "JAX_PROCESS_ID"},
		{"AWS_BATCH_JOB_NUM_NODES", "AWS_BATCH_JOB_NODE_INDEX"},
		{"SM_HOST_COUNT", "SM_CURRENT_HOST_RANK"},
		{rank: "NODE_RANK"},
	}
)

// environment looks up a variable.
type environment func(name string) string

// number is 0 for what is not one. Of an elastic range, MIN:MAX, it takes the maximum.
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
	if tensorFlowTasks(env("TF_CONFIG")) > 1 {
		evidence = append(evidence, "TF_CONFIG")
	}
	return env.refuse(evidence, noChannel)
}

// suspectSeveral fails if the environment is like that of one of several hosts, though it does not say that there are others.
func (env environment) suspectSeveral() error {
	var evidence, remedy string
	switch {
	case env(completionIndex) != "":
		evidence, remedy = env.settings(completionIndex), "add --nnodes and --master_addr"
	case env("PALS_APID") != "" && env("PMI_SIZE") == "":
		evidence, remedy = env.settings("PALS_APID", "PALS_RANKID"), "start ginbench with mpiexec --pmi=pmix, or add --nnodes, --node_rank and --master_addr"
	case env.number("SLURM_JOB_NUM_NODES") > 1:
		evidence, remedy = env.settings("SLURM_JOB_NUM_NODES"), "start ginbench with srun"
	default:
		return nil
	}
	return fmt.Errorf("%s says that %w, but no launcher connects it to the others; %s, or add --np 2 to measure this host alone", evidence, ErrMaybeOneOfSeveral, remedy)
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

// refuseWorkers fails if a task of the launcher has started several workers. All of them would claim that task's rank.
func (env environment) refuseWorkers(task origin) error {
	if env("RANK") == "" || task.size == 0 || env.number("WORLD_SIZE") <= int64(task.size) {
		return nil
	}
	return env.refuse([]string{"WORLD_SIZE", "RANK"}, "this is one of several workers in one task of the launcher, and a task can be only one rank")
}

const noChannel = "this is one of several ranks, but no launcher connects it to the others (neither PMI_FD nor PMIX_NAMESPACE with PMIX_RANK)"

// refuse names those of the variables that are set. It returns nil if there are none.
func (env environment) refuse(variables []string, reason string) error {
	var names []string
	for _, name := range variables {
		if env(name) != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("%s says that %s; %s, or unset %s", env.settings(names...), reason, workingLaunchers, strings.Join(names, " "))
}

// settings gives the variables that are set, with their values.
func (env environment) settings(names ...string) string {
	var settings []string
	for _, name := range names {
		if env(name) != "" {
			settings = append(settings, name+"="+strings.Join(strings.Fields(env(name)), " "))
		}
	}
	return strings.Join(settings, " ")
}
