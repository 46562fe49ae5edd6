package executor_test

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func TestAllToAllVOfRandomMatrices(t *testing.T) {
	for ranks := 1; ranks <= 5; ranks++ {
		mapped := ranks%2 == 1
		err := onFake(ranks, mapped, 8<<20, func(r *transporttest.Rank, window *gin.Window) error {
			for turn := range 8 {
				matrix := make([][]int, ranks+1)
				for i := range len(matrix) * len(matrix) { // empty, short and long blocks side by side
					matrix[i%len(matrix)] = append(matrix[i%len(matrix)], r.Random.IntN(100000)>>(r.Random.IntN(4)*5)&^15)
				}
				algorithms := plan.AllToAllV.Algorithms()
				spec := plan.Spec{Kind: plan.AllToAllV, Algorithm: algorithms[turn/2%len(algorithms)], Ranks: ranks, Mapped: mapped,
					InPlace: turn%2 == 1, Traffic: &plan.Traffic{Matrix: matrix}}
				layout := collective.Benchmark{Spec: spec}.SpecAt(0).Lay(0)
				if err := backToBack(r, window, layout.Plan(r.Comm.Rank()), 3, r.Random.IntN(ranks)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheSpreadBlendsEvenBlocksWithGrowingOnes(t *testing.T) {
	for uniform, want := range map[float64]string{0: "[0 1024 2048]", 0.5: "[512 1024 1536]", 1: "[1024 1024 1024]"} {
		spec := plan.Spec{Kind: plan.AllToAllV, Ranks: 3, Count: 1024, Traffic: &plan.Traffic{Uniform: uniform}}
		if got := fmt.Sprint(spec.Shares()); got != want {
			t.Errorf("%g uniform gave %s, want %s", uniform, got, want)
		}
	}
}
