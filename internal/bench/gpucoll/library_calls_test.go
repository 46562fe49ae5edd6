package gpucoll

import (
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
)

func TestEveryCollectiveHasNCCLCalls(t *testing.T) {
	for _, kind := range plan.Kinds {
		if calls := ncclCalls[kind]; (calls.post == nil) == (calls.transfers == nil) {
			t.Errorf("%s needs either post or transfers in ncclCalls", kind)
		}
	}
}
