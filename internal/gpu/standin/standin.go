// Package standin builds, for tests, the C++ programs that run the GPU kernels on CPU threads.
package standin

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/ginbench/ginbench/internal/needs"
)

// Compile runs g++ on a file of internal/gpu/testdata, or on one given by its absolute path.
func Compile(t *testing.T, source, output string, flags ...string) error {
	t.Helper()
	_, absent := exec.LookPath("g++")
	needs.Component(t, "g++", absent)
	_, here, _, _ := runtime.Caller(0)
	command := exec.Command("g++", append([]string{"-std=c++20", "-O1", "-pthread", "-I.", source, "-o", output}, flags...)...)
	command.Dir = filepath.Join(filepath.Dir(here), "../testdata")
	said, err := command.CombinedOutput()
	if err != nil {
		t.Logf("%s\n%s", command, said)
	}
	return err
}

var driverBuilt sync.Mutex

// Driver builds the stand-in for libcuda.so.1 in a folder, unless it is there already.
func Driver(t *testing.T, folder string) string {
	t.Helper()
	driverBuilt.Lock()
	defer driverBuilt.Unlock()
	library := filepath.Join(folder, "libcuda.so.1")
	if _, err := os.Stat(library); err != nil {
		if err := Compile(t, "stand_in.cc", library, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"); err != nil {
			t.Fatal(err)
		}
	}
	return library
}
