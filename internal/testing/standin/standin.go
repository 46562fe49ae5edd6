package standin

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/ptx"
)

// Library builds a shared library, as Build does a program.
func Library(t *testing.T, source, name string, flags ...string) string {
	t.Helper()
	return Build(t, source, name, append(flags, "-shared", "-fPIC", "-Wl,-soname,"+name)...)
}

// Driver builds the stand-in for libcuda.so.1.
func Driver(t *testing.T) string {
	t.Helper()
	needCompiler(t)
	translator, err := buildOnce("translate", []string{"go", "build"}, "-buildvcs=false", "../../ptx/translate")
	if err != nil {
		t.Fatal(err)
	}
	return Library(t, "stand_in.cc", "libcuda.so.1", "-O2", "-fwrapv", fmt.Sprintf("-DTRANSLATOR=%q", translator), "-DINSTRUCTIONS="+ptx.Cases)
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
	needCompiler(t)
	if err := compile("g++", append([]string{"-fsyntax-only", file}, commonFlags...)...); err != nil {
		t.Error(err)
	}
}
