package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// fakeNVCC writes an empty output, and notes that it has run.
const fakeNVCC = `#!/bin/sh
while [ $# -gt 0 ]; do [ "$1" != -o ] || touch "$2" "$0.ran"; shift; done
`

func TestMakeBuildsTheNCCLLibraryWhenItCanAndMust(t *testing.T) {
	needs.Time(t)
	folder := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	write("nvcc", fakeNVCC)
	for home, version := range map[string]int{"old": 23004, "one": 23007, "two": 23007} {
		write(home+"/include/nccl.h", fmt.Sprintf("#define NCCL_VERSION_CODE %d\n", version))
		write(home+"/include/nccl_device.h", "")
	}
	for _, c := range []struct {
		when, home, archs, header string
		builds                    bool
	}{
		{"with an old NCCL", "old", "90", "", false},
		{"at first", "one", "90", "", true},
		{"when nothing has changed", "one", "90", "", false},
		{"for another GPU", "one", "100", "", true},
		{"with another NCCL_HOME", "two", "100", "", true},
		{"with other headers", "two", "100", "newer", true},
	} {
		write(c.home+"/include/nccl_device/gin.h", c.header)
		command := exec.Command("make", "-C", "../../..", "all", "GO=true", "MPI_LIBRARIES=", "BIN="+folder+"/bin", "NVCC="+folder+"/nvcc",
			"NCCL_HOME="+filepath.Join(folder, c.home), "GPU_ARCHS="+c.archs)
		command.Env = append(os.Environ(), "MAKEFLAGS=")
		said, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", c.when, err, said)
		}
		if built := os.Remove(folder+"/nvcc.ran") == nil; built != c.builds {
			t.Errorf("%s: built is %v, want %v\n%s", c.when, built, c.builds, said)
		}
		if named := strings.Contains(string(said), "NCCL 2.30.7 or newer"); named != (c.home == "old") {
			t.Errorf("%s: make said\n%s", c.when, said)
		}
	}
}
