// Package standin builds, for tests, the C++ programs that run the GPU kernels on CPU threads.
package standin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// Compile runs g++ on a file of testdata, or on one given by its absolute path.
func Compile(t *testing.T, source, output string, flags ...string) error {
	t.Helper()
	_, absent := exec.LookPath("g++")
	needs.Component(t, "g++", absent)
	_, here, _, _ := runtime.Caller(0)
	command := exec.Command("g++", append([]string{"-std=c++20", "-O1", "-pthread", "-I.", "-I../../../gpu", source, "-o", output}, flags...)...)
	command.Dir = filepath.Join(filepath.Dir(here), "testdata")
	said, err := command.CombinedOutput()
	if err != nil {
		t.Logf("%s\n%s", command, said)
	}
	return err
}

var building sync.Mutex

// Library builds a shared library in a folder, unless it is there already.
func Library(t *testing.T, source, folder, name string, flags ...string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	library := filepath.Join(folder, name)
	if _, err := os.Stat(library); err != nil {
		if err := Compile(t, source, library, append(flags, "-shared", "-fPIC", "-Wl,-soname,"+name)...); err != nil {
			t.Fatal(err)
		}
	}
	return library
}

// Driver builds the stand-in for libcuda.so.1.
func Driver(t *testing.T, folder string) string {
	t.Helper()
	return Library(t, "stand_in.cc", folder, "libcuda.so.1")
}

// NCCLFlags compile against NCCL's own headers. Without those the test is skipped.
func NCCLFlags(t *testing.T) []string {
	t.Helper()
	nccl := os.Getenv("GINBENCH_TEST_NCCL") + "/include"
	cuda, _ := filepath.Glob(os.Getenv("GINBENCH_TEST_CUDA") + "/targets/*/include")
	_, absent := os.Stat(nccl + "/nccl_device.h")
	needs.Component(t, "nccl-headers", absent)
	return []string{"-w", "-fno-strict-aliasing", "-I" + nccl, "-I" + strings.Join(cuda, "")}
}

// CompareLayouts has the compiler check Go's sizes, offsets and numbers against a header of internal/gpu/device.
func CompareLayouts(t *testing.T, header string, layouts map[string]reflect.Type, numbers map[string]uint64) {
	t.Helper()
	source := fmt.Sprintf("#include <stddef.h>\n#include \"device/%s\"\n", header)
	for name, layout := range layouts {
		source += fmt.Sprintf("static_assert(sizeof(%s) == %d);\n", name, layout.Size())
		for _, field := range reflect.VisibleFields(layout) {
			member := strings.ToLower(regexp.MustCompile(`(\w)([A-Z])`).ReplaceAllString(field.Name, "${1}_$2"))
			source += fmt.Sprintf("static_assert(offsetof(%s, %s) == %d && sizeof(%[1]s::%[2]s) == %[4]d);\n", name, member, field.Offset, field.Type.Size())
		}
	}
	for name, number := range numbers {
		source += fmt.Sprintf("static_assert(%s == %dull);\n", name, number)
	}
	file := filepath.Join(t.TempDir(), "layout.cc")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Compile(t, file, file+".o", "-c"); err != nil {
		t.Error(err)
	}
}
