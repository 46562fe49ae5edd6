package memcheck

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

func TestRounding(t *testing.T) {
	if address, bytes := roundDown(0x1005, 10); address != 0x1000 || bytes != 15 {
		t.Errorf("got %d bytes at %#x", bytes, address)
	}
	if Redzone(0) != 0 || Redzone(1) != 8 || Redzone(16) != 16 {
		t.Error("a redzone is not the next multiple of 8")
	}
}

func build(t *testing.T, cgo string, flags ...string) string {
	program := filepath.Join(t.TempDir(), "window")
	command := exec.Command("go", slices.Concat([]string{"build", "-o", program}, flags, []string{"./testdata/window"})...)
	command.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// expectReports runs the program with each mistake. A report must have the words, and blame the function that made it.
func expectReports(t *testing.T, reports map[string]string, command ...string) {
	for _, mistake := range []string{"none", "none-with-guards", "overrun", "use-after-free", "undefined"} {
		t.Run(mistake, func(t *testing.T) {
			t.Parallel()
			run := exec.Command(command[0], append(slices.Clone(command[1:]), mistake)...)
			run.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1")
			bytes, err := run.CombinedOutput()
			output, report := string(bytes), reports[mistake]
			culprit := "main.store"
			if mistake == "undefined" {
				culprit = "main.decide"
			}
			if report == "" && (err != nil || !strings.Contains(output, "finished")) ||
				report != "" && (err == nil || !strings.Contains(output, report) || !strings.Contains(output, culprit)) {
				t.Errorf("want the report %q; got %v\n%.3000s", report, err, output)
			}
		})
	}
}

func TestAddressSanitizerReportsMisuseOfAWindow(t *testing.T) {
	needs.Time(t)
	probe := exec.Command("gcc", "-fsanitize=address", "-x", "c", "-o", filepath.Join(t.TempDir(), "probe"), "-")
	probe.Stdin = strings.NewReader("#include <sanitizer/asan_interface.h>\nint main(void) { return 0; }")
	needs.Component(t, "asan", probe.Run())
	const report = "AddressSanitizer: use-after-poison"
	expectReports(t, map[string]string{"overrun": report, "use-after-free": report}, build(t, "1", "-asan"))
}

func TestValgrindReportsMisuseOfAWindow(t *testing.T) {
	needs.Time(t)
	valgrind, err := exec.LookPath("valgrind")
	needs.Component(t, "valgrind", err)
	program := build(t, "0", "-tags=valgrind", "-ldflags=-w") // older Valgrinds cannot read Go's DWARF 5
	expectReports(t, map[string]string{"overrun": "0 bytes after a block of size", "use-after-free": "0 bytes inside a block of size",
		"undefined": "depends on uninitialised value"},
		program, valgrind, "-q", "--error-exitcode=9", program)
}
