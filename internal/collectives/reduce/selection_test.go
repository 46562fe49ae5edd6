//go:build !purego

package reduce

import (
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

// vectorsExpected asks the kernel, so that it does not share a mistake with the code under test.
func vectorsExpected(t *testing.T) bool {
	if runtime.GOARCH != "amd64" {
		return runtime.GOARCH == "arm64"
	}
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		t.Fatal(err)
	}
	flags := strings.Fields(string(info))
	return slices.Contains(flags, "avx2") && slices.Contains(flags, "f16c") && !strings.Contains(os.Getenv("GODEBUG"), "cpu.")
}

func TestVectorCodeIsSelected(t *testing.T) {
	if !vectorsExpected(t) {
		t.Skip("this CPU is not known to have the instructions")
	}
	forEachType(t, func(t *testing.T, kind Type) {
		for op := range Avg {
			if reflect.ValueOf(Combiner(kind, op)).Pointer() == reflect.ValueOf(portableCombiners[kind][op]).Pointer() {
				t.Errorf("%s is portable", OpNames[op])
			}
		}
		if isFloat(kind) {
			portable := portableDividers[kind]
			defer func() { portableDividers[kind] = portable }()
			portableDividers[kind] = func(unsafe.Pointer, int, int) { t.Error("Divide is portable") }
			Divide(kind, nil, 0, 2)
		}
	})
}
