package gpup2p

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
)

// The compiler checks each of Go's sizes, offsets and numbers against the header.
func TestLayoutsAgree(t *testing.T) {
	layouts := map[string]reflect.Type{
		"Side": reflect.TypeFor[side](), "Plan": reflect.TypeFor[plan](), "Outcome": reflect.TypeFor[gpu.Outcome](),
		"Post": reflect.TypeFor[post](), "Descriptor": reflect.TypeFor[descriptor](), "Ring": reflect.TypeFor[ring](),
		"KernelKey": reflect.TypeFor[gpu.KernelKey](), "Resources": reflect.TypeFor[gpu.Resources](), "Connection": reflect.TypeFor[gpu.Connection](),
		"Offer": reflect.TypeFor[gpu.Offer](),
	}
	numbers := map[string]uint64{
		"STRONG": flagStrong, "SKIP_CREDIT": flagSkipCredit, "AGGREGATE": flagAggregate, "ORDERED": flagOrdered, "COUNTED": flagCounted,
		"TOGETHER": flagTogether, "SEVERAL": flagSeveral, "EARLY_SIGNAL": gpu.EarlySignal, "FLUSH_OVERDUE": gpu.FlushOverdue,
		"KIND_PUT": kindPut, "KIND_GET": kindGet, "KIND_SIGNAL": kindSignal, "SIGNALS": signals, "SIGNAL_SPACING": signalSpacing,
		"NONE": gpu.NoFailure, "WAIT_SIGNAL": gpu.WaitSignal, "WAIT_VALUE": gpu.WaitValue, "WAIT_COUNTER": gpu.WaitCounter, "WAIT_QUEUE": gpu.WaitQueue,
		"ABORTED": gpu.Aborted, "OVERRUN": gpu.Overrun, "WRONG_DATA": gpu.WrongData, "WRONG_SIGNALS": gpu.WrongSignals, "WRONG_COUNTER": gpu.WrongCounter,
	}
	for _, op := range p2p.Ping.Ops() {
		numbers[strings.ToUpper(string(op))] = opNumbers[op]
	}
	for _, names := range [][]string{testNames, opNames, sharingNames} {
		for number, name := range names {
			numbers[name] = uint64(number)
		}
	}
	standin.CompareLayouts(t, "plan.h", layouts, numbers)
}

func runBothRanks(t *testing.T, flags ...string) (string, error) {
	command := exec.Command(standin.Build(t, "both_ranks.cc", "both_ranks", flags...))
	command.Env = append(os.Environ(), "TSAN_OPTIONS=halt_on_error=1")
	said, err := command.CombinedOutput()
	return string(said), err
}

func TestThreadSanitizerPassesTheKernelsAndCatchesAWeakenedRelease(t *testing.T) {
	needs.Time(t)
	standin.NeedThreadSanitizer(t)
	if said, err := runBothRanks(t, "-fsanitize=thread", "-w"); err != nil || !strings.Contains(said, " runs, 0 failed") {
		t.Errorf("%v\n%s", err, said)
	}
	if said, _ := runBothRanks(t, "-fsanitize=thread", "-w", "-DRELEASE=__ATOMIC_RELAXED"); !strings.Contains(said, "data race") {
		t.Errorf("signals without a release went unnoticed:\n%s", said)
	}
}

func TestTheNCCLKernelsOnNCCLsOwnHeaders(t *testing.T) {
	needs.Time(t)
	said, err := runBothRanks(t, append(standin.NCCLFlags(t), "-DWITH_NCCL")...)
	if err != nil || !strings.Contains(said, " runs, 0 failed") {
		t.Errorf("%v\n%s", err, said)
	}
}
