package e2e_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// prefixMPI is an MPI in a prefix of its own, as from a module or conda-forge.
type prefixMPI struct {
	component, variable string
	name, recorded      string
	flags, slurmPlugin  string
}

var prefixMPIs = []prefixMPI{
	{"openmpi5", "GINBENCH_TEST_OPENMPI5", "Open MPI", "pmix", " --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm", "pmix"},
	{"mpich5", "GINBENCH_TEST_MPICH5", "MPICH", "pmi", "", "pmi2"},
}

func (m prefixMPI) prefix(t *testing.T) string {
	t.Helper()
	prefix := os.Getenv(m.variable)
	_, err := os.Stat(filepath.Join(prefix, "bin/mpirun"))
	if prefix == "" {
		err = errors.New(m.variable + " is not set; see docs/development.md")
	}
	needs.Component(t, m.component, err)
	return prefix
}

func (m prefixMPI) mpirun(t *testing.T) string {
	return m.prefix(t) + "/bin/mpirun" + m.flags + " -np 2 "
}

// useBinding builds the binding, if no test has yet, and names it for the rest of the test.
func (m prefixMPI) useBinding(t *testing.T) {
	prefix, folder := m.prefix(t), filepath.Join(binaries, m.component)
	// conda-forge's wrappers ask for its own compiler, and MPICH's sets no run path.
	t.Setenv("OMPI_CC", "gcc")
	t.Setenv("MPICH_CC", "gcc -Wl,-rpath,"+prefix+"/lib")
	path := filepath.Join(folder, "libginbench_mpi.so")
	if _, err := os.Stat(path); err != nil {
		start(t, "make -C ../../.. MPICC="+prefix+"/bin/mpicc BIN="+folder+" "+path).exits(0)
	}
	t.Setenv("GINBENCH_MPI_LIBRARY", path)
}

// measured requires a clean end, and so many rows from version 5 of this MPI.
func (m prefixMPI) measured(p *process, count int) {
	p.t.Helper()
	record := p.exits(0).record()
	if record.Status != results.OK || len(record.Results) != count {
		p.fatalf("the record is %s, with %d rows; want %d", record.Status, len(record.Results), count)
	}
	for _, row := range record.Results {
		if row.Transport != "mpi" || !strings.HasPrefix(row.Provider, m.name+" 5.") || *row.Wrong != 0 {
			p.fatalf("unexpected row %+v", row)
		}
	}
}

func underEachMPI5(t *testing.T, test func(*testing.T, prefixMPI)) {
	for _, m := range prefixMPIs {
		t.Run(m.component, func(t *testing.T) { test(t, m) })
	}
}

const briefMPI = " --transport mpi -n 2 -w 0 --format json"

func TestMPI5LaunchesTheMainJob(t *testing.T) {
	needs.Time(t)
	underEachMPI5(t, func(t *testing.T, m prefixMPI) {
		start(t, m.mpirun(t)+"ginbench -n 100 --format json").exits(0).hasTheFourVariants(m.recorded)
	})
}

func TestMPI5IsTimed(t *testing.T) {
	needs.Time(t)
	underEachMPI5(t, func(t *testing.T, m prefixMPI) {
		m.useBinding(t)
		m.measured(start(t, m.mpirun(t)+"ginbench pingpong -b 1 -e 1M -f 1024"+briefMPI), 3)
		m.measured(start(t, m.mpirun(t)+"ginbench all_reduce --placement both -b 128 -e 128K -f 1024"+briefMPI), 4)
	})
}

func TestMPI5HangsEndTheJob(t *testing.T) {
	needs.Time(t)
	underEachMPI5(t, func(t *testing.T, m prefixMPI) {
		m.useBinding(t)
		faulty := filepath.Join(t.TempDir(), "faulty.so")
		start(t, m.prefix(t)+"/bin/mpicc -shared -fPIC ../../bench/mpi/testdata/faulty.c -o "+faulty).exits(0)
		for fault, call := range map[string]string{"hang_init": "MPI_Init", "hang_call": "all_reduce", "hang_finalize": "MPI_Finalize"} {
			start(t, m.mpirun(t)+"env LD_PRELOAD="+faulty+" FAULT="+fault+" ginbench all_reduce -b 64 -e 64 -T 2"+briefMPI).
				exits(anyFailure).says("^ginbench: .*" + call + " made no progress")
		}
	})
}

func TestMPI5AcrossTwoHostsUnderSlurm(t *testing.T) {
	needs.Time(t)
	underEachMPI5(t, func(t *testing.T, m prefixMPI) {
		m.useBinding(t)
		words := cluster(t) + "/run srun -N2 -n2 --mpi=" + m.slurmPlugin + " ginbench all_reduce -b 1K -e 1K" + briefMPI
		if m.slurmPlugin == "pmix" { // Debian's Slurm has PMIx 4, and this Open MPI was built on 5
			start(t, words).exits(anyFailure).says("^ginbench: .*newer libpmix.*GINBENCH_PMIX_LIBRARY")
			t.Setenv("GINBENCH_PMIX_LIBRARY", m.prefix(t)+"/lib/libpmix.so.2")
		}
		m.measured(start(t, words), 1)
	})
}
