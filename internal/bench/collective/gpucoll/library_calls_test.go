package gpucoll

import (
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
)

func TestEveryCollectiveHasNCCLCalls(t *testing.T) {
	for _, kind := range plan.Kinds {
		if kind == plan.Hypercube || transfersOf[kind] != nil {
			continue
		}
		if !new(gpu.Comm).HasCall(kind) {
			t.Errorf("%s needs either a call of NCCL's or an entry in transfersOf", kind)
		}
	}
}
