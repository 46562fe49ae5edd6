package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/term"
)

// launcher is a way in which ranks are started.
type launcher struct {
	name string // for the record
	// detect returns ErrNoLauncher if the variables are not this launcher's.
	detect func(environment) (origin, error)
	// open reaches the launcher, and completes the origin with what only that knows. A bootstrap that comes with an
	// error is still told to abort.
	open func(context.Context, *origin) (bootstrap, error)
	// probe says what it serves on this host, or why it is missing. ginbench info leaves out a launcher that has none.
	probe func() (string, error)
}

func builtIn(serves string) func() (string, error) {
	return func() (string, error) { return "built in: " + serves, nil }
}

// The launchers that other code has to tell from the rest.
const launcherLocal, launcherSlurm = "local", "slurm"

// launchers has the innermost first, since a rank inherits the variables of those around it. Hydra inside a Slurm step
// passes on the step's PMIX_RANK, which is not ours.
var launchers = []launcher{
	{launcherLocal, detectSpawn, nil, builtIn("--np N")}, // whose ranks hear from their supervisor
	{launcherSSH, detectSSH, openSSH, nil},
	{launcherNodes, detectNodeFlags, openNodes, builtIn("torchrun, --nnodes, and the pods of training operators")},
	{"torchrun", detectTorchrun, openTorchrun, nil},
	{"pmi", detectPMI, openPMI, builtIn("MPICH's mpirun, srun --mpi=pmi2")},
	{"pmix", detectPMIx, openPMIx, probePMIx},
	{"pmi", refusePMIPort, nil, nil},
	{launcherSlurm, detectSlurm, openSlurm, builtIn("srun --mpi=none")},
	{launcherNodes, detectScheduler, openNodes, nil},
}

// Probe reports on each launcher in turn: what it serves on this host, or why it is missing.
func Probe(report func(name, detail string, absent error)) {
	for _, l := range launchers {
		if l.probe != nil {
			detail, absent := l.probe()
			report(l.name, detail, absent)
		}
	}
}

// origin is what the environment says about this process.
type origin struct {
	launcher    launcher
	variable    string // the one that identified the launcher
	rank, size  int
	remote      bool // some ranks may be on other hosts
	launcherPID int  // 0 if not visible
	wrapped     bool // the launcher started a script or a shell, which started us
	perTask     int  // ranks for each process of the launcher's

	master string // the address and port at which the processes meet
	// A node learns its ranks only once it has met the others. Until then, rank and size count nodes.
	isNode bool
	nodes  Nodes
	tasks  int // that the environment tells a node to start, or 0
}

// Find reads from the environment which launcher started this process. It returns ErrNoLauncher if
// none did, and another error if one did but offers no way to the other ranks.
func Find() (*Job, error) { return Nodes{}.Find() }

func find(getenv environment, nodes Nodes) (*Job, error) {
	found, err := findOrigin(getenv)
	if err != nil {
		return nil, err
	}
	found.perTask, found.nodes = 1, nodes
	if job := (&Job{origin: found}); job.IsNode() {
		return job, nil // whatever started it may end first
	}
	if found.launcher.name != launcherLocal {
		_, found.launcherPID = ancestorsWith(found.variable)
		found.wrapped = found.launcherPID != os.Getppid()
	}
	// In the shell of srun --pty, a command typed at the prompt runs on one task alone.
	if found.wrapped && os.Getenv("SLURM_PTY_PORT") != "" && term.IsTerminal(0) {
		return nil, ErrNoLauncher
	}
	if found.launcher.name != launcherLocal && !found.taskInherited("RANK") {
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
	if o.launcher.name == launcherSlurm && processName(o.launcherPID) != "slurmstepd" {
		return false
	}
	inheritors, _ := ancestorsWith(variable)
	wrappers, _ := ancestorsWith(o.variable)
	return inheritors >= wrappers
}

func findOrigin(getenv environment) (origin, error) {
	for _, l := range launchers {
		if found, err := l.detect(getenv); !errors.Is(err, ErrNoLauncher) {
			found.launcher = l
			return found, err
		}
	}
	return origin{}, cmp.Or(getenv.refuseSeveral(), getenv.suspectSeveral(), ErrNoLauncher)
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
