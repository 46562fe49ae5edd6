package run

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/results"
)

func TestWhoIsBlamedForTheEndOfARun(t *testing.T) {
	for name, value := range map[string]string{"SLURM_STEP_NODELIST": "n[1-4]", "SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_PROCID": "0", "SLURMD_NODENAME": "n1",
		"SLURM_STEP_NUM_TASKS": "7", "SLURM_STEP_NUM_NODES": "4"} {
		t.Setenv(name, value)
	}
	a := &Accept{own: "n1", terms: acceptance.Terms{Hosts: make([]acceptance.Host, 4)}}
	for _, c := range []struct {
		kind         results.FailureKind
		hosts        string
		ranks        []int
		layout, want string
	}{
		{results.FailureDied, "n3", []int{4}, "", "[n3]"},
		{results.FailureDied, "n2 n3 n4", nil, "", "[]"},
		{results.FailureOther, "n3", []int{4}, "", "[]"},
		{results.FailureUnresponsive, "n2 n3 n4", nil, "", "[n1]"},
		{results.FailureNotJoined, "", []int{4, 5, 6}, "block:cyclic", "[n3 n4]"},
		{results.FailureNotJoined, "", []int{4}, "cyclic", "[]"},
		{results.FailureNotJoined, "", []int{2, 3, 4, 5, 6}, "", "[]"},
	} {
		t.Setenv("SLURM_DISTRIBUTION", c.layout)
		if got := fmt.Sprint(a.lostHosts(&results.Failure{Kind: c.kind, Hosts: strings.Fields(c.hosts), Ranks: c.ranks})); got != c.want {
			t.Errorf("%s %v %v: got %s, want %s", c.kind, c.hosts, c.ranks, got, c.want)
		}
	}
}
