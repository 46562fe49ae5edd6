package run

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestWhoIsBlamedForTheEndOfARun(t *testing.T) {
	for name, value := range map[string]string{"SLURM_STEP_NODELIST": "n[1-4]", "SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_PROCID": "0", "SLURMD_NODENAME": "n1",
		"SLURM_STEP_NUM_TASKS": "7", "SLURM_STEP_NUM_NODES": "4"} {
		t.Setenv(name, value)
	}
	for _, c := range []struct {
		kind               results.FailureKind
		hosts, unreachable []string
		ranks              []int
		layout, want       string
	}{
		{kind: results.FailureDied, hosts: []string{"n3"}, want: "[n3]"},
		{kind: results.FailureDied, hosts: []string{"n2", "n3", "n4"}, want: "[]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, want: "[n1]"},
		// Both sides of a cut, as rank 0 sees it and as the rank that reports for it does.
		{kind: results.FailureUnresponsive, hosts: []string{"n2", "n3", "n4"}, unreachable: []string{"n2", "n3", "n4"}, want: "[n1]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, unreachable: []string{"n1"}, want: "[n1]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n2"}, unreachable: []string{"n2"}, want: "[n2]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, unreachable: []string{"n1", "n3", "n4"}, want: "[n2]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n2", "n3"}, unreachable: []string{"n2", "n3"}, want: "[n1 n2 n3 n4]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, unreachable: []string{"n1", "n4"}, want: "[n1 n2 n3 n4]"},
		{kind: results.FailureNotJoined, ranks: []int{4, 5, 6}, layout: "block:cyclic", want: "[n3 n4]"},
		{kind: results.FailureNotJoined, ranks: []int{4}, layout: "cyclic", want: "[]"},
		{kind: results.FailureNotJoined, ranks: []int{2, 3, 4, 5, 6}, want: "[]"},
	} {
		t.Setenv("SLURM_DISTRIBUTION", c.layout)
		if got := fmt.Sprint(lostHosts(results.Failure{Kind: c.kind, Hosts: c.hosts, Ranks: c.ranks}, strings.Fields("n1 n2 n3 n4"), c.unreachable)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
