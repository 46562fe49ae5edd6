package gpucoll

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
)

func TestLayoutsAgree(t *testing.T) {
	numbers := map[string]uint64{
		"RUN_CALLS": runCalls, "RESET_SIGNALS": resetSignals, "READ_SIGNALS": readSignals, "ARRIVALS_SPACING": arrivalsSpacing,
		"STRONG": flagStrong, "SKIP_CREDIT": flagSkipCredit, "UNSIGNALLED": plan.NoSignal + 1<<64,
		"DO_PUT": uint64(plan.Put), "DO_RAISE": uint64(plan.Raise), "DO_WAIT": uint64(plan.Wait), "DO_FLUSH": uint64(plan.Flush),
		"DO_MEET": doMeet, "DO_FENCE": doFence, "IN_WINDOW": inWindow,
		"DO_COMBINE": uint64(plan.Combine), "BARRIER_EACH_CALL": uint64(collective.BarrierEachCall), "BARRIER_EACH_ITERATION": uint64(collective.BarrierEachIteration),
	}
	for prefix, names := range map[string][]string{"AS_": reduce.TypeNames[:reduce.F8E4M3], "BY_": reduce.OpNames} {
		for number, name := range names {
			numbers[prefix+strings.ToUpper(name)] = uint64(number)
		}
	}
	standin.CompareLayouts(t, "program.h", map[string]reflect.Type{
		"Step": reflect.TypeFor[step](), "Inbox": reflect.TypeFor[inbox](), "LocalRank": reflect.TypeFor[localRank](),
		"Report": reflect.TypeFor[report](), "Round": reflect.TypeFor[round](), "Touch": reflect.TypeFor[touch](),
	}, numbers)
}

// everyProgram has each algorithm, staged and not, for testdata/all_ranks.cc.
func everyProgram() (input []byte, programs int) {
	const ranks, barrierAt, windowBytes = 3, 96 << 10, 128 << 10
	g := addressMap{distances: []uint64{0, windowBytes, 2 * windowBytes}, barrierAt: barrierAt}
	for _, kind := range plan.Kinds {
		for _, algorithm := range kind.Algorithms() {
			for i := range 4 {
				spec := plan.Spec{Kind: kind, Algorithm: algorithm, Ranks: ranks, Type: reduce.Float, Mapped: true, OnGPU: programs%3 == 0, Count: []int{20, 300}[i%2], InPlace: i/2 == 1}
				if kind == plan.Broadcast && i%2 == 1 {
					spec.Count = 2100 // past the eager limit of a root
				}
				// The host's tuning makes small arrays long, but where it batches credits the kernel has too few steps.
				spec.OnGPU = spec.OnGPU || len(spec.Lay(0).Plan(0).Calls) > 2
				if spec.Lay(8).WindowBytes() > barrierAt {
					panic(fmt.Sprintf("%+v does not fit", spec))
				}
				timing := collective.Timing{Calls: 1, Touch: true, Blocking: collective.Blocking(programs % 5 % 4)}
				p := compile(collective.Task{Layout: spec.Lay(4 * (programs % 3)), Timing: timing}, []int{0, 1, 2}, g)
				r := p.round(round{TimeoutNs: uint64(20 * time.Second), Blocks: 2, Iterations: 5, Batch: 2, StampsPerRank: 4})
				input = append(append(input, gpu.Bytes([]round{r})...), gpu.Bytes([]uint64{ranks, ranks * windowBytes, uint64(len(p.image))})...)
				input, programs = append(input, p.image...), programs+1
			}
		}
	}
	return input, programs
}

func TestThreadSanitizerPassesTheExecutorAndCatchesAWeakenedRelease(t *testing.T) {
	needs.Time(t)
	standin.NeedThreadSanitizer(t)
	input, programs := everyProgram()
	for flag, wanted := range map[string]string{"-w": fmt.Sprintf("%d runs, 0 failed", programs), "-DRELEASE=__ATOMIC_RELAXED": "data race"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			command := exec.Command(standin.Build(t, "all_ranks.cc", "all_ranks", "-fsanitize=thread", flag))
			command.Env, command.Stdin = append(os.Environ(), "TSAN_OPTIONS=halt_on_error=1"), bytes.NewReader(input)
			if said, err := command.CombinedOutput(); !strings.Contains(string(said), wanted) {
				t.Errorf("want %q, got %v\n%s", wanted, err, said)
			}
		})
	}
}

func TestOnlyLargeStepsTakeSeveralBlocks(t *testing.T) {
	for bytes, wanted := range map[int][2]int{0: {1, 1}, 4: {1, 32}, 32 << 10: {1, 512}, 256 << 10: {8, 512}, 1 << 30: {132, 512}} {
		if blocks, threads := shape(bytes, 132, 512); [2]int{blocks, threads} != wanted {
			t.Errorf("%d bytes have %d blocks of %d threads, want %d", bytes, blocks, threads, wanted)
		}
	}
}
