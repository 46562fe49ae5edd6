package launch

import (
	"context"
	"fmt"
	"os"

	"github.com/ginbench/ginbench/internal/launch/pmix"
)

// detectPMIx finds Open MPI's mpirun, and srun --mpi=pmix. Under any other server, only the library knows the size.
func detectPMIx(getenv environment) (origin, error) {
	var size string
	switch {
	case getenv("PMIX_NAMESPACE") == "" || getenv("PMIX_RANK") == "":
		return origin{}, ErrNoLauncher
	case getenv("OMPI_COMM_WORLD_SIZE") != "":
		size = "OMPI_COMM_WORLD_SIZE"
	case getenv.inSlurmStep() && getenv("SLURM_PMIX_MAPPING_SERV") != "":
		size = "SLURM_STEP_NUM_TASKS"
	}
	return origin{variable: "PMIX_NAMESPACE"}.numbered(getenv, "PMIX_RANK", size)
}

func openPMIx(ctx context.Context, o *origin) (bootstrap, error) {
	client, err := pmix.Connect(ctx, pmixLibraries(o.launcherPID))
	if err != nil {
		return nil, err
	}
	// A library that finds no server may carry on alone, as rank 0 of 1.
	if client.Rank() != o.rank || o.size != 0 && client.Size != o.size {
		return client, fmt.Errorf("PMIx answers rank %d of %d", client.Rank(), client.Size)
	}
	o.size, o.remote = client.Size, client.Remote
	return client, nil
}

// pmixLibraries prefers the launcher's own copy, which need not be on the loader's path.
func pmixLibraries(launcherPID int) []string {
	if chosen := os.Getenv("GINBENCH_PMIX_LIBRARY"); chosen != "" {
		return []string{chosen}
	}
	return append(mappedLibrary(launcherPID, "libpmix.so"), "libpmix.so.2")
}
