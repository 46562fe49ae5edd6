package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// debianMPI is one of Debian's two.
type debianMPI struct {
	component, name string
	mpirun          func(*testing.T) string
}

var debianMPIs = []debianMPI{{"openmpi", "Open MPI", openMPI}, {"mpich", "MPICH", mpich}}

// binding builds the binding beside the binary, if no test has yet.
func (m debianMPI) binding(t *testing.T) string {
	t.Helper()
	path := filepath.Join(binaries, "libginbench_mpi."+m.component+".so")
	if _, err := os.Stat(path); err != nil {
		needs.Component(t, m.component, exec.Command("mpicc."+m.component, "-E", "-include", "mpi.h", "-x", "c", os.DevNull).Run())
		start(t, "make -C ../../.. BIN="+binaries+" "+path).exits(0)
	}
	return path
}

// fault gives the words that run a rank on an MPI with one of the faults in faulty.c.
func (m debianMPI) fault(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(binaries, "faulty_"+m.component+".so")
	if _, err := os.Stat(path); err != nil {
		start(t, "mpicc."+m.component+" -shared -fPIC ../../bench/mpi/testdata/faulty.c -o "+path).exits(0)
	}
	return "env LD_PRELOAD=" + path + " FAULT=" + name + " "
}

func (m debianMPI) start(t *testing.T, ranks int, words string) *process {
	t.Helper()
	// Open MPI otherwise spends most of a short test looking for networks, and a second on each failure.
	const hurry = "env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_odls_base_sigkill_timeout=0"
	return start(t, fmt.Sprintf("%s %s -np %d %s --transport mpi", hurry, m.mpirun(t), ranks, words))
}

// rows runs a few iterations, and requires a clean end and so many checked rows.
func (m debianMPI) rows(t *testing.T, ranks int, words string, count int) []results.Row {
	t.Helper()
	p := m.start(t, ranks, "ginbench "+words+" -n 2 -w 0 --format json").exits(0)
	record := p.record()
	version := record.Build.Libraries[m.name]
	if record.Status != results.OK || len(record.Results) != count || version == "" {
		p.fatalf("the record is %s, with %d rows and version %q; want %d rows", record.Status, len(record.Results), version, count)
	}
	for _, row := range record.Results {
		if row.Transport != "mpi" || row.Provider != m.name+" "+version || *row.TimeUS.Mean <= 0 || (row.Wrong == nil) != (row.Test == "barrier") {
			p.fatalf("unexpected row %+v", row)
		}
	}
	for line := range strings.Lines(p.stderr.String()) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "ginbench: warning") && !strings.HasPrefix(line, "ginbench: note") {
			p.fatalf("a complaint: %s", line)
		}
	}
	return record.Results
}

func underEachMPI(t *testing.T, test func(*testing.T, debianMPI)) {
	for _, m := range debianMPIs {
		t.Run(m.component, func(t *testing.T) {
			m.binding(t)
			test(t, m)
		})
	}
}

func TestMPIRunsEveryCollective(t *testing.T) {
	needs.Time(t)
	underEachMPI(t, func(t *testing.T, m debianMPI) {
		for _, kind := range plan.Kinds {
			flags, rows := " --placement both -b 128 -e 128K -f 1024", 4
			switch {
			case kind == plan.Barrier:
				flags, rows = "", 1
			case kind == plan.Reduce: // MPICH 4.0 cannot do more in place
				flags, rows = " --placement both -b 2K -e 2K -r all", 4
			case kind.Rooted():
				flags, rows = flags+" -r all", 8
			}
			m.rows(t, 2, string(kind)+flags, rows)
		}
		for _, words := range []string{"alltoallv", "reduce_scatter --touch -u 1 -m 2 -z 1", "sendrecv -d half -z 3"} {
			m.rows(t, 3, words+" --placement both -b 960 -e 960", 2)
		}
		if m.component == "openmpi" { // which yields when ranks share a CPU, where MPICH spins
			m.rows(t, 4, "hypercube --placement both -b 1K -e 1K", 2)
		}
	})
}

func TestMPIReducesEachTypeAndOp(t *testing.T) {
	needs.Time(t)
	underEachMPI(t, func(t *testing.T, m debianMPI) {
		const allReduce = "all_reduce -b 1K -e 1K "
		if m.component == "openmpi" {
			m.rows(t, 2, allReduce+"-d all -o all", 8*4)
			return
		}
		// MPICH 4.0 compares unsigned numbers as if they had a sign.
		m.rows(t, 2, allReduce+"-d all", 8)
		m.rows(t, 2, allReduce+"-d int32 -o all", 4)
	})
}

func TestMPIPingPong(t *testing.T) {
	underEachMPI(t, func(t *testing.T, m debianMPI) {
		for _, row := range append(m.rows(t, 2, "", 1), m.rows(t, 2, "pingpong -b 1 -e 1M -f 1024", 3)...) {
			if row.Test != "pingpong" || row.Op != "send_recv" || row.Metric != results.HalfRoundTrip || row.Samples != 2 {
				t.Errorf("unexpected row %+v", row)
			}
		}
	})
}

func TestMPIRefusesWhatItCannotDo(t *testing.T) {
	needs.Time(t)
	m := debianMPIs[1]
	m.binding(t)
	for words, reason := range map[string]string{
		"all_reduce -d bfloat16":  "standard MPI cannot reduce bfloat16",
		"reduce -o avg":           "MPI has no op avg",
		"broadcast -d int8 -e 2G": "MPI's counts and displacements are limited to",
		"alltoallv -d int8 -e 2G": "MPI's counts and displacements are limited to",
		"pingpong -e 2G":          "MPI's counts are limited to",
	} {
		m.start(t, 2, "ginbench "+words).exits(anyFailure).says(`^ginbench: rank \d .*` + reason)
	}
	if strings.Contains(m.rows(t, 1, "barrier", 1)[0].Provider, "MPICH 4.0") {
		m.start(t, 2, "ginbench reduce -r 1 --placement in").exits(anyFailure).says(`^ginbench: rank \d .*crashes in MPI_Reduce in place`)
	}
	m.start(t, 3, "ginbench hypercube").exits(anyFailure).says(`^ginbench: rank \d .*a power of two, not 3`)
}

func TestMPINeverTimesSingletons(t *testing.T) {
	needs.Time(t)
	start(t, "ginbench all_reduce --np 2 --transport mpi").exits(1).says("^ginbench: .*only ranks that its own launcher started")
	for i, m := range debianMPIs {
		other := debianMPIs[1-i]
		m.start(t, 2, "env GINBENCH_MPI_LIBRARY="+other.binding(t)+" ginbench barrier").exits(anyFailure).
			says("^ginbench: .*" + other.name + ".* for rank 0 of 1.*use that MPI's own launcher")
	}
}

func TestMPINeedsItsOwnBinding(t *testing.T) {
	needs.Time(t)
	m, folder := debianMPIs[1], t.TempDir()
	m.binding(t)
	if text := start(t, "ginbench info").exits(0).stdout.String(); !strings.Contains(text, "MPICH ") {
		t.Errorf("info does not name the MPI:\n%s", text)
	}
	alone, foreign := filepath.Join(folder, "ginbench"), filepath.Join(folder, "libginbench_mpi.so")
	start(t, "cp ginbench "+alone).exits(0)
	m.start(t, 2, alone).exits(anyFailure).says("^ginbench: .*there is no libginbench_mpi.mpich.so or libginbench_mpi.so .*run make")
	start(t, `mpicc.mpich -shared -fPIC -DSOURCE_SHA256="other" ../../bench/mpi/binding/binding.c -o `+foreign).exits(0)
	m.start(t, 2, alone).exits(anyFailure).says("^ginbench: .*is not the MPI binding of this version")
}

func TestMPIFaultsEndTheJob(t *testing.T) {
	needs.Time(t)
	underEachMPI(t, func(t *testing.T, m debianMPI) {
		const allReduce = "ginbench all_reduce -b 64 -e 64 -n 1 -w 0 "
		for _, c := range []struct{ fault, words, says string }{
			{"corrupt", allReduce, `rank 1 .*wrong data in the output at offset 12`},
			{"corrupt", "ginbench pingpong -n 1", `rank 1 .*wrong data`},
			{"error", allReduce, `rank 1 .*all_reduce failed in ` + m.name + `.*MPI_(Op|ERR_OP)`},
			{"hang_init", allReduce + "-T 1", `MPI_Init made no progress`}, // the others' timeout must also cover a real MPI_Init
			{"hang_call", allReduce + "-T 2", `all_reduce made no progress`},
			{"hang_finalize", allReduce + "-T 2", `MPI_Finalize made no progress`},
		} {
			m.start(t, 2, m.fault(t, c.fault)+c.words).exits(anyFailure).says("^ginbench: .*" + c.says)
		}
		if m.component == "mpich" { // a round that outlasts -T is no hang while its calls return
			m.start(t, 2, m.fault(t, "slow")+allReduce+"-m 150 -T 2").exits(0)
		}
	})
}

func TestMPILeavesNoRankBehind(t *testing.T) {
	needs.Time(t)
	underEachMPI(t, func(t *testing.T, m debianMPI) {
		for _, signal := range []string{"STOP", "KILL"} {
			file := filepath.Join(t.TempDir(), "record.json")
			p := m.start(t, 2, "ginbench all_reduce -n 100 -e 64 -N 0 -T 2 -J "+file)
			pids := p.pids(2)
			p.awaitRows(file, 1)
			p.signal(signal, pids[1])
			p.exits(anyFailure).leavesNoneOf(pids)
			if signal == "STOP" {
				p.says(`^ginbench: .*rank 1 \(host .* does not respond`)
			}
		}
	})
}

func TestMPIAcrossTwoHostsUnderSlurm(t *testing.T) {
	needs.Time(t)
	underEachMPI(t, func(t *testing.T, m debianMPI) {
		plugin := map[string]string{"openmpi": "pmix", "mpich": "pmi2"}[m.component]
		p := start(t, cluster(t)+"/run srun -N2 -n2 --mpi="+plugin+" ginbench all_reduce --transport mpi -b 1K -e 1K -n 2 -w 0 --format json")
		if rows := p.exits(0).record().Results; len(rows) != 1 || !strings.HasPrefix(rows[0].Provider, m.name) {
			p.fatalf("want one row from %s", m.name)
		}
	})
}

func TestInstallKeepsTheBindingsWithinReach(t *testing.T) {
	needs.Time(t)
	m, root := debianMPIs[1], t.TempDir()
	m.binding(t)
	bin := filepath.Join(root, "opt/bin")
	theirs := filepath.Join(bin, "gather_perf")
	start(t, "install -D /bin/true "+theirs).exits(0)
	for range 2 {
		start(t, "make -C ../../.. install LINKS=yes PREFIX=/opt BIN="+binaries+" DESTDIR="+root).exits(0).says("gather_perf is another program")
	}
	programs := must(filepath.Glob(bin + "/*_perf"))
	if len(programs) != 19 || !must(os.Lstat(theirs)).Mode().IsRegular() {
		t.Fatalf("want 18 links and the program that was there, got %q", programs)
	}
	for _, path := range programs {
		if path != theirs && !strings.Contains(start(t, path+" --help").exits(0).stdout.String(), filepath.Base(path)) {
			t.Errorf("ginbench does not know the name %s", path)
		}
	}
	m.start(t, 2, bin+"/all_reduce_perf -b 64 -e 64 -n 2").exits(0)
}
