package launch

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/term"
)

const (
	launcherLocal = "local"
	launcherPMI   = "pmi"
	launcherPMIx  = "pmix"
	launcherSlurm = "slurm"
)

// origin is what the environment says about this process.
type origin struct {
	launcher    string
	variable    string // the one that identified the launcher
	rank, size  int
	remote      bool // some ranks may be on other hosts
	launcherPID int  // 0 if not visible
	wrapped     bool // the launcher started a script or a shell, which started us
}

// Find reads from the environment which launcher started this process. It returns ErrNoLauncher if
// none did, and another error if one did but offers no way to the other ranks.
func Find() (*Job, error) {
	found, err := findOrigin(os.Getenv)
	if err != nil {
		return nil, err
	}
	if found.launcher != launcherLocal {
		_, found.launcherPID = ancestorsWith(found.variable)
		found.wrapped = found.launcherPID != os.Getppid()
	}
	// In the shell of srun --pty, a command typed at the prompt runs on one task alone.
	if found.wrapped && os.Getenv("SLURM_PTY_PORT") != "" && term.IsTerminal(0) {
		return nil, ErrNoLauncher
	}
	if found.launcher != launcherLocal && !found.taskInherited("RANK") {
		if err := environment(os.Getenv).refuseWorkers(found); err != nil {
			return nil, err
		}
	}
	return &Job{origin: found}, nil
}

// taskInherited reports whether the launcher's task began with the variable as this process has it.
// It then comes from around the launcher, such as a job script or a pod, and not from within the task.
func (o origin) taskInherited(variable string) bool {
	// The variables of a Slurm step, unlike a channel, are no proof that the launcher is an ancestor.
	if o.launcher == launcherSlurm && processName(o.launcherPID) != "slurmstepd" {
		return false
	}
	inheritors, _ := ancestorsWith(variable)
	wrappers, _ := ancestorsWith(o.variable)
	return inheritors >= wrappers
}

// Slurm numbers its batch, interactive and external steps from here up. They run one process.
const firstSpecialStep = 0xfffffff0

// findOrigin tries the innermost launcher first, since a rank inherits the variables of those
// around it: Hydra inside a Slurm step passes on the step's PMIX_RANK, which is not ours.
func findOrigin(getenv environment) (origin, error) {
	step := getenv("SLURM_STEP_ID") != "" && getenv("SLURM_STEP_NUM_TASKS") != "" &&
		uint64(getenv.number("SLURM_STEP_ID")) < firstSpecialStep
	switch {
	case getenv(spawnRank) != "":
		return origin{launcher: launcherLocal, variable: spawnRank}.numbered(getenv, spawnRank, spawnSize)
	case getenv("PMI_FD") != "":
		remote := getenv("MPI_LOCALNRANKS") != getenv("PMI_SIZE")
		if getenv("MPI_LOCALNRANKS") == "" && step {
			remote = getenv.number("SLURM_STEP_NUM_NODES") != 1
		}
		return origin{launcher: launcherPMI, variable: "PMI_FD", remote: remote}.numbered(getenv, "PMI_RANK", "PMI_SIZE")
	case getenv("PMIX_NAMESPACE") != "" && getenv("PMIX_RANK") != "":
		found := origin{launcher: launcherPMIx, variable: "PMIX_NAMESPACE"}
		switch {
		case getenv("OMPI_COMM_WORLD_SIZE") != "":
			return found.numbered(getenv, "PMIX_RANK", "OMPI_COMM_WORLD_SIZE")
		case step && getenv("SLURM_PMIX_MAPPING_SERV") != "":
			return found.numbered(getenv, "PMIX_RANK", "SLURM_STEP_NUM_TASKS")
		}
		return found.numbered(getenv, "PMIX_RANK", "")
	case getenv("PMI_PORT") != "":
		return origin{}, fmt.Errorf("PMI_PORT is set, but ginbench speaks PMI only over PMI_FD: start it without -pmi-port")
	}
	if !step || getenv.number("SLURM_STEP_NUM_TASKS") == 1 {
		if err := getenv.refuseSeveral(); err != nil {
			return origin{}, err
		}
	}
	if !step {
		return origin{}, ErrNoLauncher
	}
	found := origin{launcher: launcherSlurm, variable: "SLURM_STEP_ID", remote: getenv.number("SLURM_STEP_NUM_NODES") != 1}
	found, err := found.numbered(getenv, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
	if err != nil {
		return origin{}, err
	}
	return found, getenv.refuseOtherMPIJob(found)
}

const maxRanks = 1 << 20

// numbered fills in rank and size from two variables. Without the second, the size stays unknown.
func (o origin) numbered(getenv environment, rankVariable, sizeVariable string) (origin, error) {
	var err error
	limit := maxRanks
	if sizeVariable != "" {
		if o.size, err = strconv.Atoi(getenv(sizeVariable)); err != nil || o.size < 1 || o.size > maxRanks {
			return o, fmt.Errorf("%s is set, but %s=%q is not a number of ranks", o.variable, sizeVariable, getenv(sizeVariable))
		}
		limit = o.size
	}
	if o.rank, err = strconv.Atoi(getenv(rankVariable)); err != nil || o.rank < 0 || o.rank >= limit {
		return o, fmt.Errorf("%s is set, but %s=%q is not a rank of this job", o.variable, rankVariable, getenv(rankVariable))
	}
	return o, nil
}
