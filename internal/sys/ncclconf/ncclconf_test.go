package ncclconf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/ncclconf"
)

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "nccl.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheEnvironmentComesFirstAndThenEachFile(t *testing.T) {
	t.Setenv("NCCL_A", "1")
	t.Setenv("NCCL_B", "")
	own, site := file(t, "NCCL_A=2\nNCCL_B=2\nNCCL_C=2\nNCCL_C=4"), file(t, "NCCL_C=3\nNCCL_D==3")
	config := ncclconf.Read(own, "/absent", site)
	for name, want := range map[string]string{"NCCL_A": "NCCL_A=1", "NCCL_B": "NCCL_B=", "NCCL_C": "NCCL_C=2 in " + own, "NCCL_D": "NCCL_D==3 in " + site} {
		if setting, _ := config.Lookup(name); setting.String() != want {
			t.Errorf("got %s, want %s", setting, want)
		}
	}
	if config.Warnings != nil {
		t.Errorf("warnings: %q", config.Warnings)
	}
}

func TestALineIsReadAsNCCLReadsItOrGetsAMessage(t *testing.T) {
	const ignored, bad = "NCCL ignores line", "want a number from 0 to 255"
	for text, want := range map[string]string{
		"NCCL_X=106": "106", "NCCL_X=106\r\n": "106", "NCCL_X= 106 # lossless": "106", "NCCL_X=0x6a": "106", "NCCL_X=010": "8",
		"NCCL_X=-1": "unset", "NCCL_X=": "unset", "#NCCL_X=106": "unset", "  # NCCL_X=106": "unset",
		"export NCCL_X=106": ignored, "NCCL_X = 106": ignored, " NCCL_X=106": ignored, "\ufeffNCCL_X=106": ignored, "nccl_x=106": ignored, "NCCL_X: 106": ignored,
		"NCCL_Y=mlx5_0 # storage": "as part of a value", "NCCL_Y=mlx5_0 ": "as part of a value", "# site\rNCCL_X=106\r": "carriage returns",
		`NCCL_X="106"`: bad, "NCCL_X=256": bad, "NCCL_X=99999999999999999999": bad,
		"N\x00C\x00": "not plain text", strings.Repeat("#", 1<<20+1): "limit of 1 MiB",
	} {
		config := ncclconf.Read(file(t, text))
		value, err := config.Integer("NCCL_X", 0, 255)
		got := "unset"
		if value != nil {
			got = fmt.Sprint(*value)
		} else if err != nil || config.Warnings != nil {
			got = fmt.Sprint(err, config.Warnings)
		}
		if got != want && (len(want) < 6 || !strings.Contains(got, want)) {
			t.Errorf("%.30q: got %s, want %s", text, got, want)
		}
	}
}
