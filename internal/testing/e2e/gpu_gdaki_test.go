package e2e_test

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/needs"
)

// withGDAKI is withGIN on the queue code of NCCL's GDAKI back end, and a NIC that checks each work request.
func withGDAKI(t *testing.T, gpus int) string {
	needs.Time(t)
	return withNCCL(t, gpus, "stand_in_gin.cc", "libginbench_nccl.so", "-DNCCL_GIN_GDAKI_ENABLE")
}

// onGDAKI runs every variant. They take turns on queues that each of them fills several times.
func onGDAKI(t *testing.T, words string, depth, iterations int) {
	t.Helper()
	p := start(t, fmt.Sprintf("%s --transport nccl --variants all --gin_tx_depth %d -n %d -w 2 --format json", words, depth, iterations)).exits(0)
	credits := map[string]bool{}
	for _, row := range p.record().Results {
		credits[row.Variant.Credit] = true
		if row.Provider != "gdaki" {
			p.fatalf("the provider is %q", row.Provider)
		}
	}
	if len(credits) != 2 {
		p.fatalf("want rows that check credits and rows that skip them")
	}
}

func TestPointToPointOnGDAKI(t *testing.T) {
	two := withGDAKI(t, 2) + "ginbench "
	sized := func(op string) string {
		if op == "signal" {
			return " --gin_op signal"
		}
		return " -b 3 -e 201 -f 67 --gin_op " + op
	}
	for _, sharing := range []string{"thread", "cta", "gpu"} {
		t.Run(sharing, func(t *testing.T) {
			run := func(command string, depth int) { onGDAKI(t, two+command+" --gin_rsm "+sharing, depth, 40) }
			for _, op := range []string{"signal", "put", "put_signal"} {
				run("pingpong"+sized(op), 2)
			}
			run("pingpong -t 3"+sized("put_signal"), 6)
			for _, op := range []string{"signal", "put", "put_signal", "put_counter", "get"} {
				run("ping"+sized(op), 2)
				if sharing == "thread" {
					run("bw -c 2"+sized(op), 8)
					continue
				}
				run("bw -t 3 --gin_bd"+sized(op), 32)
				run("bw -t 4 -c 2 --gin_ag"+sized(op), 8)
			}
		})
	}
}

func TestCountedPutsOnGDAKIsDefaultQueue(t *testing.T) {
	onGDAKI(t, withGDAKI(t, 2)+"ginbench bw --gin_op put_counter -t 4 -b 8 -e 16", 1024, 1500)
}

func TestCollectivesOnGDAKI(t *testing.T) {
	for _, kind := range plan.Kinds {
		onGDAKI(t, withGDAKI(t, 3)+gpuSweep(kind, "-b 600 -e 600")+"--algo all --np 3", 2, 3)
	}
	onGDAKI(t, withGDAKI(t, 2)+"STAND_IN_BLOCKS=2 ginbench all_reduce -b 600K -e 600K", 4, 6) // on several contexts
	onGDAKI(t, withGDAKI(t, 4)+"STAND_IN_LSA=2 ginbench all_reduce -b 600 -e 600 --algo two_level --np 4", 4, 6)
}

func TestMoEOnGDAKI(t *testing.T) {
	onGDAKI(t, withGDAKI(t, 3)+gpuMoE+"--np 3", 2, 3)
	onGDAKI(t, withGDAKI(t, 2)+"STAND_IN_BLOCKS=2"+gpuMoE+"--gin_ag", 8, 6)
}
