package cli

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

// workOf gives nil for a command line that is refused or starts no job.
func workOf(line string) run.Work {
	words := strings.Fields(line)
	o, _, err := parse(words[0], words[1:])
	if err != nil {
		return nil
	}
	switch work := o.Work.(type) {
	case *run.Accept:
		work.Began = time.Time{}
	case *run.Own:
		return &run.Own{Plan: work.Plan, Kinds: work.Kinds} // without its functions, which cannot be compared
	}
	return o.Work
}

func TestTheOutputNeverChangesTheWork(t *testing.T) {
	t.Chdir(t.TempDir())
	outputs := []string{"-J record.json", "--store store"}
	for _, f := range formatsFor(format.Anything) {
		outputs = append(outputs, "--format "+f.Name)
	}
	lines := []string{"ginbench", "all_reduce_perf", "alltoall_perf --placement in", "ginPutBW_perf"}
	for _, name := range commandNames() {
		lines = append(lines, "ginbench "+name)
	}
	compared := 0
	for _, line := range lines {
		plain := workOf(line)
		for _, output := range outputs {
			work := workOf(line + " " + output)
			if work == nil {
				continue
			}
			compared++
			if !reflect.DeepEqual(work, plain) {
				t.Errorf("%s changes the work of %s:\n got %+v\nwant %+v", output, line, work, plain)
			}
		}
	}
	if compared < 150 {
		t.Errorf("only %d command lines were accepted", compared)
	}
}

func TestTheNameOfTheProgramChoosesThePlacements(t *testing.T) {
	for line, want := range map[string][]bool{
		"ginbench all_reduce --format nccl": {false},
		"all_reduce_perf --format json":     {false, true},
		"all_reduce_perf --placement in":    {true},
	} {
		if got := workOf(line).(run.Collective).InPlace; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: in place is %v, want %v", line, got, want)
		}
	}
}
