package gpu

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// A process has one libnccl.so.2, so each release is loaded by another copy of this test.
func TestTheRealNCCLHasEverySymbol(t *testing.T) {
	if wanted := os.Getenv("GINBENCH_TEST_NCCL_VERSION"); wanted != "" {
		n, err := loadLibnccl()
		if err != nil {
			t.Fatal(err)
		}
		if refusal := n.check("call", 4); n.version != wanted || !strings.Contains(refusal.Error(), "invalid argument") {
			t.Errorf("version %s, and status 4 is %v", n.version, refusal)
		}
		return
	}
	for variable, version := range map[string]string{"GINBENCH_TEST_NCCL": "2.30.7", "GINBENCH_TEST_OTHER_NCCL": "2.32.3"} {
		folder := os.Getenv(variable) + "/lib"
		_, absent := os.Stat(folder + "/libnccl.so.2")
		needs.Component(t, "nccl-headers", absent)
		command := exec.Command(os.Args[0], "-test.run", t.Name())
		command.Env = append(os.Environ(), "GINBENCH_TEST_NCCL_VERSION="+version, "LD_LIBRARY_PATH="+folder)
		if said, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, said)
		}
	}
}
