package e2e_test

import (
	"path/filepath"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// byRoute requires checked rows on a route of the transport nccl.
func byRoute(t *testing.T, words, route string) (*process, []results.Row) {
	t.Helper()
	p, rows := gpuRows(t, words, "nccl", "gpu_to_gpu")
	for _, row := range rows {
		if row.Options.Route != route {
			p.fatalf("the route is %q, want %q", row.Options.Route, route)
		}
	}
	return p, rows
}

// The stand-in ends a rank that leaves its rail.
func TestEverythingRunsOnRails(t *testing.T) {
	needs.Time(t)
	const rails, four = "NCCL_CROSS_NIC=0 STAND_IN_LSA=2 ", " --np 4 --transport nccl"
	for _, kind := range plan.Kinds {
		byRoute(t, withGIN(t, 4)+rails+gpuSweep(kind, "-b 4000 -e 4000")+four, "lsa+rail")
	}
	byRoute(t, withGIN(t, 6)+"NCCL_CROSS_NIC=0 STAND_IN_LSA=3 ginbench alltoall -b 1600K -e 1600K -z 1 --np 6 --transport nccl", "lsa+rail")
	onGDAKI(t, withGDAKI(t, 4)+rails+"ginbench alltoall -b 600 -e 600 --np 4", 2, 3)
	onGDAKI(t, withGDAKI(t, 4)+rails+gpuMoE+"--np 4", 2, 2)
	for _, command := range []string{"pingpong", "bw -e 8"} {
		byRoute(t, withGIN(t, 2)+"NCCL_CROSS_NIC=0 ginbench "+command+" --transport nccl", "rail")
	}
	start(t, withGIN(t, 4)+rails+"ginbench alltoall --algo pairwise"+four).exits(1).says("pairwise needs traffic between rails: a rank has NCCL_CROSS_NIC=0")
}

// The stand-in has no kernel for a communicator without GIN.
func TestEverythingRunsInOneNVLinkDomainWithoutGIN(t *testing.T) {
	needs.Time(t)
	rack := withGIN(t, 3) + "STAND_IN_LSA=72 STAND_IN_FAULT=no-ipc "
	for _, command := range []string{"pingpong --gin_op put -e 8", "bw --gin_op put_signal -t 3 -b 1K -e 1K", "ping --gin_op get -e 8",
		"all_reduce --algo all -b 4000 -e 4000 --np 3", "alltoall -b 4000 -e 4000 --np 3", "moe --tokens 3 --hidden 128 --topk 3 --experts 9 --np 3"} {
		byRoute(t, rack+"NCCL_GIN_ENABLE=0 ginbench "+command, "lsa")
	}
	byRoute(t, rack+"ginbench pingpong", "lsa")
	for _, setting := range []string{"NCCL_GIN_ENABLE=0", "NCCL_CROSS_NIC=0"} {
		p, _ := byRoute(t, rack+setting+" ginbench pingpong --transport nccl", "lsa")
		p.says("warning: measuring peer memory and not GIN, because .*" + setting)
	}
}

func TestCheckGPUDoesNotTakePeerMemoryForGIN(t *testing.T) {
	needs.Time(t)
	b := checkGPU(t, withGIN(t, 2)+"STAND_IN_LSA=2 NCCL_GIN_ENABLE=0 ONLY=nccl")
	b.exits(1)
	b.has("FAILED", "nccl")
}

func TestOnlyRoutesThatOlderRecordsLackChangeTheKey(t *testing.T) {
	needs.Time(t)
	for route, c := range map[string]struct {
		setting string
		isNew   bool
	}{
		"gin": {"STAND_IN_LSA=4", false}, "lsa+gin": {"STAND_IN_LSA=2", false}, "rail": {"NCCL_CROSS_NIC=0", false},
		"lsa+rail": {"STAND_IN_LSA=2 NCCL_CROSS_NIC=0", true}, "lsa": {"STAND_IN_LSA=4 NCCL_GIN_ENABLE=0", true},
	} {
		p, rows := byRoute(t, withGIN(t, 4)+c.setting+" ginbench all_reduce -e 8 --np 4 --transport nccl", route)
		older := rows[0]
		older.Options.Route = ""
		if key := schema.VariantOf(&rows[0]); (key != schema.VariantOf(&older)) != c.isNew {
			p.fatalf("the key of %s is %q", route, key)
		}
	}
}

// Its name and its title promise GIN.
func TestAGINProgramTakesGINOrSaysThatItDidNot(t *testing.T) {
	needs.Time(t)
	program := asProgram(t, "ginPutBW_perf") + " -b 8 -e 8"
	for _, place := range []string{"STAND_IN_LSA=2 ", "STAND_IN_LSA=72 STAND_IN_FAULT=no-ipc "} {
		byRoute(t, withGIN(t, 2)+place+program, "gin")
	}
	start(t, withGIN(t, 2)+"STAND_IN_LSA=2 NCCL_GIN_ENABLE=0 "+program).exits(0).prints(`^# GIN PUT .*, route=lsa \(peer memory and not NCCL's GIN\)$`)
	start(t, withGIN(t, 2)+program+" --transport cuda").exits(0).prints(`^# GIN PUT .*, transport=cuda \(not NCCL's GIN\)$`)
}

// Only rank 0 warns, and the layout of nccl-tests has one figure for all groups.
func TestAGroupWithoutGINDoesNotPassAmongGroupsWithIt(t *testing.T) {
	needs.Time(t)
	inGroupOne := script(t, "[ $((rank % 2)) = 1 ] && export NCCL_GIN_ENABLE=0; exec $ginbench all_reduce -e 8 --split MOD2 --transport nccl")
	start(t, mpich(t)+" -np 4 "+withGIN(t, 4)+"STAND_IN_LSA=2 "+inGroupOne).exits(1).
		says("^ginbench: .*group 1 has no GIN and would measure peer memory, but group 0 has GIN")
	byRoute(t, withGIN(t, 3)+"STAND_IN_LSA=2 ginbench all_reduce -e 8 --np 3 --split MOD2 --transport nccl", "gin")
}

func TestRanksThatCannotReachEachOtherAreToldTheSetting(t *testing.T) {
	needs.Time(t)
	file := write(t, filepath.Join(t.TempDir(), "nccl.conf"), "NCCL_MNNVL_ENABLE=0\n")
	start(t, withGIN(t, 2)+"NCCL_GIN_ENABLE=0 NCCL_CONF_FILE="+file+" ginbench --transport nccl").exits(1).
		says("^ginbench: .*cannot reach each other: .*NCCL_MNNVL_ENABLE=0 in .*nccl.conf.*NCCL_GIN_ENABLE=0")
}

func TestRanksThatNCCLTreatsDifferentlyFailAlike(t *testing.T) {
	needs.Time(t)
	for setting, reason := range map[string]string{"NCCL_WIN_ENABLE=0": "no symmetric windows.*NCCL_WIN_ENABLE=0", "STAND_IN_LSA=2": "teams have 2 ranks on rank 0 and 1 on rank 1"} {
		onRankZero := script(t, "[ $rank = 0 ] && export "+setting+"; exec $ginbench --transport nccl")
		start(t, mpich(t)+" -np 2 "+withGIN(t, 2)+onRankZero).exits(1).says("^ginbench: .*" + reason)
	}
}

func TestNCCLsStartDoesNotCountAgainstTheTimeout(t *testing.T) {
	needs.Time(t)
	p, _ := byRoute(t, withGIN(t, 2)+"STAND_IN_FAULT=slow-start ginbench -T 4 --transport nccl", "gin")
	p.says("NCCL is still starting on rank 1")
}

func TestADeadRankEndsNCCLsStart(t *testing.T) {
	needs.Time(t)
	start(t, withGIN(t, 2)+"STAND_IN_FAULT=dies-at-start ginbench --transport nccl").exits(1).says("^ginbench: rank 1 .* died")
}
