package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// acceptance is a run of accept, with its files.
type acceptance struct {
	*process
	page, file string
}

// accept has a threshold that keeps a busy machine from deciding the test.
func accept(t *testing.T, launcher, flags string) acceptance {
	folder := t.TempDir()
	page, file := folder+"/page.html", folder+"/record.json"
	write(t, page, "<title>Acceptance: accepted, by an earlier run</title>")
	return acceptance{start(t, fmt.Sprintf("%s ginbench accept --threshold 500 -e 1M -o %s -J %s %s", launcher, page, file, flags)), page, file}
}

// ends requires the status, and the same verdict and nodes to drain on the page and in the output.
func (a acceptance) ends(status int, verdict, drain string) acceptance {
	a.t.Helper()
	a.exits(status).prints("^" + verdict + ": ")
	page := string(must(os.ReadFile(a.page)))
	if !strings.Contains(page, "<title>Acceptance: "+verdict+"</title>") || !strings.Contains(page, drain) ||
		strings.Contains(a.stdout.String(), "nodes to drain: "+drain+"\n") != (drain != "") {
		a.fatalf("want %s, and to drain %q; the page is\n%s", verdict, drain, page)
	}
	if saved := a.recordIn(a.file).Acceptance; saved == nil || strings.ReplaceAll(string(saved.Verdict), "_", " ") != verdict || saved.DrainList != drain {
		a.fatalf("want %s, and to drain %q; the record has %+v", verdict, drain, saved)
	}
	return a
}

// finds requires a criterion, by the start of its name, to have come to a verdict.
func (a acceptance) finds(name string, verdict results.Verdict) {
	a.t.Helper()
	if !slices.ContainsFunc(a.recordIn(a.file).Acceptance.Criteria, func(c results.Criterion) bool { return strings.HasPrefix(c.Name, name) && c.Verdict == verdict }) {
		a.fatalf("want %s to be %s", name, verdict)
	}
}

// reaches waits until a stage has begun, and returns the ranks.
func (a acceptance) reaches(name results.StageName) (ranks []results.Rank) {
	a.eventually(string(name)+" has begun", func() bool {
		var record results.Record
		text, _ := os.ReadFile(a.file)
		_ = json.Unmarshal(text, &record) // there may be none yet
		ranks = record.Ranks
		return slices.ContainsFunc(record.Stages, func(s results.Stage) bool { return s.Name == name && !s.Started.IsZero() })
	})
	return ranks
}

// linkLimit gives the flag for a floor under every link between hosts.
func linkLimit(t *testing.T, gbPerS float64) string {
	return " --limits " + write(t, t.TempDir()+"/limits.toml", fmt.Sprint("[[limit]]\ntest = \"pairs\"\nop = \"put\"\nvariant = \"across hosts\"\nmin_gb_per_s = ", gbPerS))
}

func TestAcceptOnOneHost(t *testing.T) {
	needs.Time(t)
	takesLonger(t, 2)
	folder := t.TempDir()
	limit := func(gbPerS string) string {
		write(t, folder+"/limits.toml", "[[limit]]\ntest = \"all_reduce\"\nbytes = \"1M\"\nmin_bus_gb_per_s = "+gbPerS)
		return "--limits " + folder + "/limits.toml"
	}
	accept(t, "", limit("1e6")).ends(3, "rejected", "").finds("Limit 1: all_reduce at 1M", results.Rejected)
	a := accept(t, withLibnccl(t, 2)+"STAND_IN_FAULT=slow-start", "-T 5 "+limit("1e-6"))
	a.exits(anyStatus)
	a.finds("Limit 1: all_reduce at 1M", results.Accepted)
	status, verdict := 0, "accepted"
	if len(a.recordIn(a.file).Hosts[0].Ports) > 0 { // which one host cannot cover
		status, verdict = 4, "cannot tell"
		a.finds("Coverage", results.CannotTell)
	}
	if got := a.command.ProcessState.ExitCode(); got != status {
		a.fatalf("exit status %d, want %d", got, status)
	}
	for _, row := range a.recordIn(a.file).Results {
		if row.Options.LocalMemory != "device" || row.Pair == nil && row.Algorithm != "library" {
			a.fatalf("want GPU memory, and NCCL's own collectives: %+v", row)
		}
	}
	start(t, "ginbench show "+a.file).exits(0).prints("^" + verdict + ": ")
	accept(t, withLibnccl(t, 2), "-e 768M").exits(2).says("does not fit") // the stand-in has 1 GiB
	accept(t, withGPUs(t, 2), "").ends(1, "cannot tell", "").says("libnccl")
	accept(t, withLibnccl(t, 2)+"STAND_IN_FAULT=corrupt", "").ends(3, "rejected", "").finds("Data arrives intact", results.Rejected)
}

func TestAcceptRefusesMistakesBeforeItMeasures(t *testing.T) {
	limits := t.TempDir() + "/limits.toml"
	write(t, limits, "[[limit]]\nmax_usec = 1")
	start(t, "ginbench accept --limits "+limits).exits(2).says("unknown key")
	start(t, "ginbench accept --limits "+limits+" -o "+limits).exits(2).says("would replace")
	start(t, "ginbench accept -o "+limits+"/page.html").exits(2).says("-o: cannot write")
	for _, mistake := range []string{"--limits nofile", "-e 900G", "--bogus"} {
		page := write(t, t.TempDir()+"/page.html", "<title>Acceptance: accepted</title>")
		p := start(t, "ginbench accept "+mistake+" -o "+page).exits(2)
		if !strings.Contains(string(must(os.ReadFile(page))), "<title>Acceptance: cannot tell") {
			p.fatalf("the earlier verdict is still on the page")
		}
	}
}

func TestAcceptOnFourHosts(t *testing.T) {
	h := ownCluster(t, 4, 2)
	takesLonger(t, 4) // a whole acceptance, by eight ranks that take turns on a busy machine's CPUs
	faulty := func(name, fault string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			h.do(t, fault)
			defer h.do(t, "mend")
			test(t)
		})
	}
	const patient = "-T 40"
	t.Run("healthy, by the example", func(t *testing.T) {
		folder := t.TempDir()
		example := must(filepath.Abs("../../../examples/acceptance.sbatch"))
		p := start(t, fmt.Sprintf("%s/run env -C %s GINBENCH=%s SLURM_OVERCOMMIT=1 sbatch --parsable --wait -o log -N4 --ntasks-per-node=2 %s --threshold 500 -e 128K %s",
			h, folder, ginbench, example, patient+linkLimit(t, 0.001)))
		_ = p.command.Wait() // the log says more than the status
		p.logs(folder, "\naccepted: ")
		record := p.recordIn(folder + "/acceptance-" + strings.TrimSpace(p.stdout.String()) + ".json")
		var stages []string
		for _, row := range record.Results {
			stages = append(stages, strings.TrimSpace(row.Test+" "+row.Options.Split))
		}
		if got := strings.Join(slices.Compact(stages), ", "); !p.command.ProcessState.Success() ||
			got != "pairs, all_reduce, all_gather, alltoall, all_reduce MOD 2, all_gather MOD 2, alltoall MOD 2" {
			p.fatalf("it ran %s", got)
		}
	})
	faulty("a throttled second NIC", "throttle n2 50mbit 1", func(t *testing.T) {
		accept(t, h.srun()+"-N4", patient+" -e 1K").ends(3, "rejected", "n2")
	})
	t.Run("a NIC that the command leaves out", func(t *testing.T) {
		a := accept(t, h.srun()+"-N2", patient+" -e 1K --interface eth0"+linkLimit(t, 0.001)).ends(4, "cannot tell", "")
		if got := a.recordIn(a.file).Acceptance.Nodes[1].Uncovered; !slices.Equal(got, []string{"eth1"}) {
			a.fatalf("not covered: %v", got)
		}
	})
	faulty("two hosts at 500 Mbit/s", "throttle n2 500mbit", func(t *testing.T) {
		a := accept(t, h.srun()+"-N2", patient+" -e 1K").ends(4, "cannot tell", "")
		start(t, "ginbench report -o "+a.page+" "+a.file).exits(0)
		if page := string(must(os.ReadFile(a.page))); strings.Contains(page, "No suspect") || !strings.Contains(page, "Cannot tell whether a pair was slow") {
			a.fatalf("the ordinary report must not be green either")
		}
	})
	faulty("a lossy link", "lose n3 2 n4", func(t *testing.T) {
		a := accept(t, h.srun()+"-N4", patient+" -e 1K").ends(3, "rejected", "n[3-4]")
		if nodes := a.beside("scontrol", "show", "hostnames", a.recordIn(a.file).Acceptance.DrainList); nodes != "n3\nn4" {
			a.fatalf("Slurm reads the list as %q", nodes)
		}
	})
	t.Run("a host whose fabric goes silent, and then is dead", func(t *testing.T) {
		// The duration keeps the run going until the fault is there.
		a := accept(t, h.srun()+"-N4", "--interface eth1 -T 5 --duration 5s")
		a.reaches(results.StageCollectives)
		start(t, fmt.Sprintf("%s/run %[1]s/rsh switch ip link set n2-1 nomaster", h)).exits(0)
		a.exits(anyFailure)
		if got := a.recordIn(a.file).Acceptance.Drain; !slices.ContainsFunc(got, func(d results.Drain) bool { return d.Node == "n2" }) {
			a.fatalf("drains %+v, and not n2", got)
		}
		accept(t, h.srun()+"-N4", "--interface eth1 -T 5").ends(3, "rejected", "n2")
	})
	// srun exits with the status of the tasks that were killed.
	t.Run("a host that never starts", func(t *testing.T) {
		accept(t, h.srun()+"-N4 "+script(t, `[ $rank = 2 ] && exec sleep 60; exec "$@"`), "-T 3").ends(anyFailure, "rejected", "n3")
	})
	for _, c := range []struct {
		signal, host string
		ranks        []int
	}{{"KILL", "n1", []int{0, 1}}, {"STOP", "n3", []int{4, 5}}} {
		t.Run(c.signal+" "+c.host, func(t *testing.T) {
			a := accept(t, string(h)+"/run srun --overcommit --mpi=pmi2 -N4 -n8", "-T 5")
			ranks := a.reaches(results.StagePairs)
			if page := string(must(os.ReadFile(a.page))); !strings.Contains(page, "<title>Acceptance: cannot tell") {
				a.fatalf("a run under way has left the page as\n%s", page)
			}
			a.beside("sh", "-c", fmt.Sprintf("kill -%s %d %d", c.signal, ranks[c.ranks[0]].PID, ranks[c.ranks[1]].PID))
			a.ends(anyFailure, "rejected", c.host)
		})
	}
}

// With two hosts neither side is the majority, so both are named.
func TestAJobThatIsCutInTwoHasOneVerdict(t *testing.T) {
	h := ownCluster(t, 3, 1)
	for _, c := range []struct{ hosts, cut, drain string }{{"n1,n2", "n1", "n[1-2]"}, {"n1,n2,n3", "n2", "n2"}, {"n1,n2,n3", "n1", "n1"}} {
		store := t.TempDir()
		a := accept(t, fmt.Sprintf("%s/run env GINBENCH_RSH=%[1]s/rsh", h), "-T 3 --duration 1m --store "+store+" --hosts "+c.hosts)
		a.reaches(results.StageCheck)
		h.do(t, "cut "+c.cut)
		a.ends(anyFailure, "rejected", c.drain)
		h.do(t, "mend")
		for _, file := range must(filepath.Glob(store + "/*.json")) {
			if saved := a.recordIn(file).Acceptance; saved == nil || saved.DrainList != c.drain {
				a.fatalf("the store has %+v", saved)
			}
		}
	}
}

func TestAListOfInterfacesIsTakenByLocalRank(t *testing.T) {
	p := start(t, ownCluster(t, 2, 2).srun()+"-N2 -n4 ginbench all_reduce -e 8 -n 2 --interface eth0,eth1 --format json").exits(0)
	for i, rank := range p.record().Ranks {
		if rank.NIC.Name != fmt.Sprint("eth", i%2) {
			p.fatalf("rank %d has %s", i, rank.NIC.Name)
		}
	}
}

func TestSlurmReadsOurHostLists(t *testing.T) {
	names := []string{"gpu-099", "gpu-100", "gpu-102", "login", "n01", "n1", "n10", "n8", "n9", "r1n2", "r1n3", "r2n2"}
	p := start(t, cluster(t)+"/run scontrol show hostnames "+ranges.HostList(names)).exits(0)
	if !slices.Equal(slices.Sorted(strings.FieldsSeq(p.stdout.String())), names) {
		p.fatalf("want %v", names)
	}
}

func TestARailOnlyFabricCanBeAccepted(t *testing.T) {
	ofiTCP.need(t)
	takesLonger(t, 4)
	h := ownCluster(t, 2, 2)
	start(t, h.srun()+"-N2 "+script(t, `nft add table ip t; nft 'add chain ip t c { type filter hook input priority 0; }'
nft add rule ip t c ip saddr 10.77.0.0/24 ip daddr 10.77.1.0/24 drop; nft add rule ip t c ip saddr 10.77.1.0/24 ip daddr 10.77.0.0/24 drop`)).exits(0)
	accept(t, h.srun()+"-N2 -n4 env FI_PROVIDER=tcp", "--transport ofi --nic eth0,eth1 -T 8 -e 1K"+linkLimit(t, 0.001)).
		ends(0, "accepted", "").finds("Rails reach each other", results.NotJudged)
}
