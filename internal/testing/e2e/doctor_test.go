package e2e_test

import (
	"path/filepath"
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

func ginCheck(record results.Record, name string) (found []results.Check) {
	return slices.DeleteFunc(record.Checks, func(c results.Check) bool { return c.Name != name })
}

func TestAHostWithoutGINIsHealthy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "doctor.json")
	doctor := "env NCCL_GIN_ENABLE=0 GINBENCH_SYSFS=" + sysfstest.Node(t, 4).Root + " ginbench doctor "
	record := start(t, doctor+"--format json -J "+file).exits(0).record()
	if found := failedChecks(record); len(found) != 2 || found[0].Name != "gin/settings" || found[1].Name != results.GINBackEnd || found[0].Drain || found[1].Drain {
		t.Errorf("%+v", found)
	}
	start(t, doctor).exits(0).prints(`(?m)^no +gin/settings`).prints(`0 failed.*; no GIN, see gin/back_end`)
	start(t, "ginbench show --format junit "+file).exits(0).prints(`<skipped message="[^"]*NCCL_GIN_ENABLE=0`).prints(`failures="0"`)
}

func TestDoctorFindsTheHostWithAnotherBackEndForGIN(t *testing.T) {
	needs.Time(t)
	usual, odd := sysfstest.Node(t, 4), sysfstest.Node(t, 4)
	ranks := script(t, "export GINBENCH_SYSFS="+usual.Root+"\n[ $rank != 2 ] || export NCCL_GIN_TYPE=2 GINBENCH_SYSFS="+odd.Root+"\nexec $ginbench doctor --format json")
	record := start(t, mpich(t)+" -np 3 "+ranks).exits(0).record()
	if found := failedChecks(record); len(found) != 1 || found[0].Name != results.GINSameBackEnd || found[0].Host != odd.Root {
		t.Errorf("%+v", found)
	}
}

func TestDoctorAsksTheDriverAndNCCLAboutGIN(t *testing.T) {
	needs.Time(t)
	record := start(t, withLibnccl(t, 2)+"STAND_IN_NCCL=22705 ginbench doctor --format json").exits(anyStatus).record()
	if found := ginCheck(record, "gin/nccl"); len(found) != 1 || found[0].Outcome != results.Fail || !strings.Contains(found[0].Reason, "NCCL is 2.27.5") {
		t.Errorf("%+v", found)
	}
}

// The stand-in cannot start without a folder for its files, and the cause is on the host of every rank.
func TestAFailureOfNCCLGivesDoctorsCause(t *testing.T) {
	needs.Time(t)
	for _, command := range []string{"pingpong", "all_reduce -e 8", "moe"} {
		start(t, withGIN(t, 2)+"TMPDIR=/no/such NCCL_GIN_ENABLE=0 ginbench "+command+" --transport nccl").exits(1).
			says(`no folder; ginbench doctor finds on \S+: no GIN: NCCL_GIN_ENABLE=0 prevents GIN; unset that \(gin/settings\)`)
	}
}
