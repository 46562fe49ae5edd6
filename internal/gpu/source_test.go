package gpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/gpu/standin"
	"github.com/ginbench/ginbench/internal/needs"
	"github.com/ginbench/ginbench/internal/p2p"
)

// The compiler checks each of Go's sizes, offsets and numbers against the header.
func TestLayoutsAgree(t *testing.T) {
	source := "#include <stddef.h>\n#include \"../device/plan.h\"\n"
	for name, layout := range map[string]reflect.Type{
		"Side": reflect.TypeFor[side](), "Plan": reflect.TypeFor[plan](), "Outcome": reflect.TypeFor[outcome](),
		"Post": reflect.TypeFor[post](), "Descriptor": reflect.TypeFor[descriptor](), "Ring": reflect.TypeFor[ring](),
	} {
		source += fmt.Sprintf("static_assert(sizeof(%s) == %d);\n", name, layout.Size())
		for _, field := range reflect.VisibleFields(layout) {
			member := strings.ToLower(regexp.MustCompile(`(\w)([A-Z])`).ReplaceAllString(field.Name, "${1}_$2"))
			source += fmt.Sprintf("static_assert(offsetof(%s, %s) == %d && sizeof(%[1]s::%[2]s) == %[4]d);\n", name, member, field.Offset, field.Type.Size())
		}
	}
	numbers := map[string]uint64{
		"STRONG": flagStrong, "SKIP_CREDIT": flagSkipCredit, "AGGREGATE": flagAggregate, "ORDERED": flagOrdered, "COUNTED": flagCounted,
		"KIND_PUT": kindPut, "KIND_GET": kindGet, "KIND_SIGNAL": kindSignal, "SIGNALS": signals, "SIGNAL_SPACING": signalSpacing,
		"NONE": noFailure, "WAIT_SIGNAL": waitSignal, "WAIT_VALUE": waitValue, "WAIT_COUNTER": waitCounter, "WAIT_QUEUE": waitQueue,
		"ABORTED": aborted, "OVERRUN": overrun, "WRONG_DATA": wrongData, "WRONG_SIGNALS": wrongSignals, "WRONG_COUNTER": wrongCounter,
	}
	for _, op := range p2p.Ping.Ops() {
		numbers[strings.ToUpper(string(op))] = opNumbers[op]
	}
	for _, names := range [][]string{testNames, sharingNames} {
		for number, name := range names {
			numbers[name] = uint64(number)
		}
	}
	for name, number := range numbers {
		source += fmt.Sprintf("static_assert(%s == %d);\n", name, number)
	}
	file := filepath.Join(t.TempDir(), "layout.cc")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := standin.Compile(t, file, file+".o", "-c"); err != nil {
		t.Error(err)
	}
}

func runBothRanks(t *testing.T, component string, flags ...string) (string, error) {
	program := filepath.Join(t.TempDir(), "both_ranks")
	needs.Component(t, component, standin.Compile(t, "both_ranks.cc", program, flags...))
	command := exec.Command(program)
	command.Env = append(os.Environ(), "TSAN_OPTIONS=halt_on_error=1")
	said, err := command.CombinedOutput()
	return string(said), err
}

func TestThreadSanitizerPassesTheKernelsAndCatchesAWeakenedRelease(t *testing.T) {
	if said, err := runBothRanks(t, "tsan", "-fsanitize=thread", "-w"); err != nil || !strings.Contains(said, " runs, 0 failed") {
		t.Errorf("%v\n%s", err, said)
	}
	if said, _ := runBothRanks(t, "tsan", "-fsanitize=thread", "-w", "-DRELEASE=__ATOMIC_RELAXED"); !strings.Contains(said, "data race") {
		t.Errorf("signals without a release went unnoticed:\n%s", said)
	}
}

func TestTheNCCLKernelsOnNCCLsOwnHeaders(t *testing.T) {
	nccl := os.Getenv("GINBENCH_TEST_NCCL") + "/include"
	cuda, _ := filepath.Glob(os.Getenv("GINBENCH_TEST_CUDA") + "/targets/*/include")
	_, absent := os.Stat(nccl + "/nccl_device.h")
	needs.Component(t, "nccl-headers", absent)
	said, err := runBothRanks(t, "nccl-headers", "-w", "-fno-strict-aliasing", "-DWITH_NCCL", "-I"+nccl, "-I"+strings.Join(cuda, ""))
	if err != nil || !strings.Contains(said, " runs, 0 failed") {
		t.Errorf("%v\n%s", err, said)
	}
}
