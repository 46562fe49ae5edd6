package cli

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/cli/nccltests"
)

func TestNoOutputOverwritesAnInputOrAnotherOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	const stored = "store/20260301T220000Z-0123456789abcdef01234567.json"
	err := os.Mkdir("store", 0o755)
	for _, name := range []string{"in", "matrix", "conf", "store/damaged.log", "store/report.html", stored} {
		err = errors.Join(err, os.WriteFile(name, nil, 0o644))
	}
	if err := errors.Join(err, os.Symlink("in", "soft"), os.Link("in", "hard"), os.Symlink(".", "here"), os.Symlink("new", "dangling")); err != nil {
		t.Fatal(err)
	}
	t.Setenv(nccltests.MatrixVariable, "matrix")
	t.Setenv("NCCL_CONF_FILE", "conf")
	for line, refused := range map[string]bool{
		"moe --routing in -J in": true, "moe --routing soft -J ./in": true, "moe --routing in -J hard": true, "moe --routing in -J here/store/../soft": true,
		"alltoallv -J matrix": true, "ping -J conf": true, "ping -J new --store new/": true, "ping -J " + stored: true,
		"accept --limits in -J in": true, "accept --limits in -o soft": true, "accept -o here/new -J new": true, "accept -o dangling -J new": true,
		"report in -o in": true, "report store -o store/damaged.log": true, "report store --limits in -o in": true, "report store --pinned in -o hard": true,
		"ping -J in": false, "ping -J store/latest.json --store store": false, "report store -o store/report.html": false,
		"accept -o new -J other": false, "accept -o /dev/null -J /dev/null --limits /dev/null": false,
	} {
		in := &invocation{program: "ginbench", args: strings.Fields(line), stdout: io.Discard, stderr: io.Discard}
		_, _, err := in.parse()
		if got := err != nil && strings.Contains(err.Error(), "would replace"); got != refused || !refused && err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}
