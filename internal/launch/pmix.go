package launch

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ginbench/ginbench/internal/launch/pmix"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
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

func probePMIx() (string, error) {
	library, err := dynlib.Open(pmixLibraries(0)...)
	switch {
	case err == nil:
		return library.Name + ": Open MPI's mpirun, srun --mpi=pmix", nil
	case os.Getenv(pmixVariable) != "":
		return "", fmt.Errorf("%s: %w", pmixVariable, err)
	}
	return "", errors.New("libpmix.so.2 is not on the loader's path; install libpmix for srun --mpi=pmix (Open MPI's own copy is found without it)")
}

const pmixVariable = "GINBENCH_PMIX_LIBRARY"

// pmixLibraries prefers the launcher's own copy, which need not be on the loader's path.
func pmixLibraries(launcherPID int) []string {
	if chosen := os.Getenv(pmixVariable); chosen != "" {
		return []string{chosen}
	}
	return append(mappedLibrary(launcherPID, "libpmix.so"), "libpmix.so.2")
}
