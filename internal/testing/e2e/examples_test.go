package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// submit runs one of the examples, as it stands, in a folder.
func submit(t *testing.T, folder, settings, flags, example string) *process {
	return start(t, fmt.Sprintf("%s/run env -C %s GINBENCH=%s %s sbatch --parsable -o log %s %s",
		cluster(t), folder, ginbench, settings, flags, must(filepath.Abs("../../../examples/"+example))))
}

func (p *process) logs(folder, wanted string) {
	p.t.Helper()
	if log := string(must(os.ReadFile(folder + "/log"))); !strings.Contains(log, wanted) {
		p.fatalf("the log lacks %q:\n%s", wanted, log)
	}
}

func TestTheLatencyJobKeepsItsRowsWhenCancelled(t *testing.T) {
	folder := t.TempDir()
	p := submit(t, folder, "", "", "latency.sbatch").exits(0)
	id := strings.TrimSpace(p.stdout.String())
	file := folder + "/latency-" + id + ".json"
	p.awaitRows(file, 2)
	p.beside("scancel", id)
	p.eventually("the job is over", func() bool { return p.beside("squeue", "-h", "-j", id) == "" })
	p.kept(file, results.Interrupted, "")
	if record := p.recordIn(file); record.Environment["SLURM_JOB_ID"] != id || record.Ranks[1].Host != "n2" {
		p.fatalf("want the job's id, and both nodes")
	}
	p.logs(folder, "strong   skip")
}

func TestTheNightlyJobFailsOnARegression(t *testing.T) {
	folder := t.TempDir()
	submit(t, folder, "LAUNCHES=1", "--wait", "nightly.sbatch").exits(0).logs(folder, "the first night")
	// That night becomes one of many launches that were all a thousand times faster.
	for _, file := range must(filepath.Glob(folder + "/ginbench-store/2*/*.json")) {
		var record results.Record
		if err := json.Unmarshal(must(os.ReadFile(file)), &record); err != nil || os.Remove(file) != nil {
			t.Fatal(file, err)
		}
		for _, row := range record.Results {
			*row.TimeUS.Median /= 1000
		}
		for night := range 15 {
			record.Started = record.Started.AddDate(0, 0, -1)
			write(t, fmt.Sprint(file, night, ".json"), string(must(json.Marshal(record))))
		}
	}
	submit(t, folder, "LAUNCHES=3", "--wait", "nightly.sbatch").exits(3).logs(folder, "egression")
	if !strings.Contains(string(must(os.ReadFile(folder+"/ginbench-store/report.html"))), "egression") {
		t.Error("the report lacks the verdict")
	}
}

func TestTheGoExampleRunsFromAModuleOfItsOwn(t *testing.T) {
	needs.Time(t)
	ring := inItsOwnModule(t, "../../../examples/ring/main.go")
	start(t, ring).exits(0).prints("^rank 0 got: hello from rank 2", "^rank 2 got: hello from rank 1")
	start(t, mpich(t)+" -np 2 "+ring).exits(0).prints("^rank 0 got: hello from rank 1")
}

func TestShellsComplete(t *testing.T) {
	needs.Time(t)
	for shell, script := range map[string]string{
		"bash": `source <(%s completion bash); COMP_WORDS=(ginbench %s) COMP_CWORD=%d; _ginbench; echo "${COMPREPLY[*]}"`,
		"zsh":  `ZDOTDIR=` + t.TempDir() + `; source <(%s completion zsh); COMP_WORDS=(ginbench %s) COMP_CWORD=%d; echo $(compgen -F _ginbench)`,
		"fish": `%s completion fish | source; echo (complete -C "ginbench %s" | cut -f1) # %d`,
	} {
		t.Run(shell, func(t *testing.T) {
			path := program(t, shell, shell)
			for line, want := range map[string]string{
				"all_r": "all_reduce", "bw --gin_b": "--gin_bd", "--np 2 reduce -o ma": "max", "compare a b --format j": "json junit",
			} {
				// zsh narrows the words down itself, later.
				start(t, path+" -c", fmt.Sprintf(script, ginbench, line, len(strings.Fields(line)))).exits(0).prints(map[bool]string{false: "^" + want + "$", true: want}[shell == "zsh"])
			}
		})
	}
}
