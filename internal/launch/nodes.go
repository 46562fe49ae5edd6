package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

// Nodes describes a job that has one process on each host, and no launcher to connect them. That process starts the
// host's other ranks. The zero value takes all from the environment.
type Nodes struct {
	// These are ginbench's --nnodes, --node_rank, --master_addr and --master_port. One that is not set comes from the
	// variables of Kubernetes' training operators, SkyPilot and their like.
	Count      int
	Rank       *int
	MasterAddr string
	MasterPort int

	// Tasks is how many this host starts, each of [Job.SetRanksPerTask] ranks. With 0, it starts one for each GPU.
	Tasks int
	GPUs  func() int // nil for none

	// Version and Command tell this job from others. They must be the same on all hosts.
	Version, Command string
	// Wait is how long the hosts wait for each other. 0 means ten minutes, and a negative time no limit.
	Wait time.Duration
	// Progress, if not nil, is told who is still missing.
	Progress func(string)
}

// The launchers of such a job, as [Job.Launcher] names them.
const launcherNodes, launcherSSH = "nodes", "ssh"

const defaultMasterPort = 29500 // as in PyTorch

// overSSH is the address of a master that is at the other end of standard input.
const overSSH = "-"

// Find is like the package's. The flags come before any launcher, and the variables after all.
func (n Nodes) Find() (*Job, error) {
	flags := map[string]string{nodeFlags.address: n.MasterAddr}
	if n.Count != 0 {
		flags[nodeFlags.size] = strconv.Itoa(n.Count)
	}
	if n.Rank != nil {
		flags[nodeFlags.rank] = strconv.Itoa(*n.Rank)
	}
	if n.MasterPort != 0 {
		flags[nodeFlags.port] = strconv.Itoa(n.MasterPort)
	}
	return find(func(name string) string { return cmp.Or(flags[name], os.Getenv(name)) }, n)
}

// nodeVariables are those by which a scheduler gives a process its place.
type nodeVariables struct {
	size, rank, address, port string
	// sizeIsEnough says that only the scheduler sets the size. Job scripts export the others for an srun to come.
	sizeIsEnough bool
}

var (
	nodeFlags = nodeVariables{"--nnodes", "--node_rank", "--master_addr", "--master_port", true}
	// schedulers has those that count hosts first, since WORLD_SIZE may count GPUs.
	schedulers = []nodeVariables{
		{"PET_NNODES", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT", true}, // Kubeflow Trainer and PyTorchJob
		{"LWS_GROUP_SIZE", "LWS_WORKER_INDEX", "LWS_LEADER_ADDRESS", "", true},
		{"SKYPILOT_NUM_NODES", "SKYPILOT_NODE_RANK", "SKYPILOT_NODE_IPS", "", true},
		{"VC_WORKER_NUM", "VC_TASK_INDEX", "VC_WORKER_HOSTS", "", true}, // Volcano
		{size: "NNODES", rank: "NODE_RANK"},
		{size: "NUM_NODES", rank: "NODE_RANK"},
		{size: "WORLD_SIZE", rank: "RANK"},
		{size: "WORLD_SIZE", rank: "NODE_RANK"},
	}
)

const completionIndex = "JOB_COMPLETION_INDEX" // of an Indexed Job or a JobSet

// scheduler gives the first whose variables place this process, or else nothing. If something has started several
// processes on a host, their own numbers come before the host's.
func (env environment) scheduler() (found nodeVariables) {
	for _, v := range schedulers {
		if env.number(v.size) > 0 && (v.sizeIsEnough || env(v.rank) != "") {
			found = v
			break
		}
	}
	if env("RANK") != "" && env.number("WORLD_SIZE") > 1 && (env("LOCAL_RANK") != "" || env.number(found.size) <= 1) {
		found.size, found.rank = "WORLD_SIZE", "RANK"
	}
	return found
}

// first gives the first of the variables that is set, or else the first.
func (env environment) first(names ...string) string {
	for _, name := range names {
		if env(name) != "" {
			return name
		}
	}
	return names[0]
}

func detectNodeFlags(getenv environment) (origin, error) {
	if getenv(getenv.first(nodeFlags.size, nodeFlags.rank, nodeFlags.address, nodeFlags.port)) == "" {
		return origin{}, ErrNoLauncher
	}
	if getenv(torchrunID) != "" && getenv.number("LOCAL_WORLD_SIZE") > 1 {
		return origin{}, errors.New("torchrun has started the ranks, so give --nnodes and related flags to torchrun, before --no-python")
	}
	return getenv.node(getenv.scheduler())
}

func detectSSH(getenv environment) (origin, error) {
	if getenv(nodeFlags.address) != overSSH {
		return origin{}, ErrNoLauncher
	}
	return detectNodeFlags(getenv)
}

func detectScheduler(getenv environment) (origin, error) {
	scheduler := getenv.scheduler()
	if getenv.number(scheduler.size) <= 1 {
		return origin{}, ErrNoLauncher
	}
	return getenv.node(scheduler)
}

// node takes each setting from its flag, or else from the scheduler.
func (env environment) node(scheduler nodeVariables) (origin, error) {
	size := env.first(nodeFlags.size, scheduler.size)
	rank := env.first(nodeFlags.rank, scheduler.rank, completionIndex)
	address := env.first(nodeFlags.address, scheduler.address, "MASTER_ADDR")
	port := cmp.Or(env(env.first(nodeFlags.port, scheduler.port, "MASTER_PORT")), strconv.Itoa(defaultMasterPort))
	found := origin{variable: size, size: 1, isNode: true}
	if env(size) == "1" && env(rank) == "" {
		return found, nil
	}
	var lacking []string
	for _, name := range []string{size, rank, address} {
		if env(name) == "" && (name != address || env(size) != "1") {
			lacking = append(lacking, name)
		}
	}
	if lacking != nil {
		return found, fmt.Errorf("%s says that this is one of several hosts, but not how to reach the others: add %s",
			env.settings(size, rank, address), strings.Join(lacking, " and "))
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return found, fmt.Errorf("the master's port %q is not a number from 1 to 65535", port)
	}
	host, _, _ := strings.Cut(strings.Join(strings.Fields(env(address)), ","), ",") // some schedulers list all hosts
	found.master = net.JoinHostPort(strings.Trim(host, "[]"), port)
	// Several processes on a host are one rank each. Otherwise Kubeflow says how many to start, unless it is "auto".
	if rank == "RANK" && env("LOCAL_RANK") != "" {
		found.tasks = 1
	} else if size == "PET_NNODES" {
		found.tasks = int(max(env.number("PET_NPROC_PER_NODE"), 0))
	}
	return found.numbered(env, rank, size)
}
