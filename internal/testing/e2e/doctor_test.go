package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

func failedChecks(record results.Record) []results.Check {
	return slices.DeleteFunc(record.Checks, func(c results.Check) bool { return c.Outcome != results.Fail })
}

func TestDoctorOnADump(t *testing.T) {
	tree := sysfstest.Node(t, 4)
	doctor := "env GINBENCH_SYSFS=" + tree.Root + " ginbench doctor --format json"
	start(t, doctor).exits(0)
	tree.Write(tree.Port("mlx5_2")+"/state", "1: DOWN")
	record := start(t, doctor).exits(3).record()
	if found := failedChecks(record); record.Status != results.OK || len(record.Ranks) != 0 || len(found) != 1 ||
		found[0].Host != tree.Root || found[0].Device != "mlx5_2" || !found[0].Drain {
		t.Errorf("%+v", record)
	}
	start(t, "env GINBENCH_SYSFS="+tree.Root+"/none ginbench doctor").exits(2).says("GINBENCH_SYSFS: .*no such file")
}

func TestDoctorCannotTellIfItCouldCheckNothing(t *testing.T) {
	p := start(t, "env GINBENCH_SYSFS="+sysfstest.New(t, 1).Root+" ginbench doctor --format json").exits(4).says("cannot tell")
	if len(p.record().Warnings) != 1 {
		p.fatalf("want the warning in the record")
	}
}

func TestDoctorComparesWhatTheRanksRead(t *testing.T) {
	needs.Time(t)
	healthy, odd := sysfstest.Node(t, 4), sysfstest.Node(t, 4)
	odd.Remove("class/infiniband/mlx5_3")
	ranks := script(t, "export GINBENCH_SYSFS="+healthy.Root+"\n[ $rank != 1 ] || GINBENCH_SYSFS="+odd.Root+"\nexec $ginbench doctor --format json")
	underEachLauncher(t, func(t *testing.T, _ launcher, words string) {
		record := start(t, words+" 3 "+ranks).exits(3).record()
		if found := failedChecks(record); len(record.Ranks) != 3 || len(found) != 1 || found[0].Host != odd.Root || !strings.Contains(found[0].Reason, "ports is 3; expected 4") {
			t.Errorf("%+v", record)
		}
	})
}

func TestDoctorFindsTheHostWithAnotherMTU(t *testing.T) {
	needs.Time(t)
	h := ownCluster(t, 3, 1)
	start(t, h.srun()+"-N1 -w n2 ip link set eth0 mtu 1400").exits(0)
	record := start(t, h.srun()+"-N3 -n6 ginbench doctor --format json").exits(3).record()
	found := slices.DeleteFunc(failedChecks(record), func(c results.Check) bool { return !strings.HasPrefix(c.Name, "hosts/") }) // node/ is this machine's
	if len(found) != 1 || found[0].Host != "n2" || !strings.HasPrefix(found[0].Reason, "n2 eth0: the MTU is 1400; expected 1500") {
		t.Errorf("%+v", record.Checks)
	}
}
