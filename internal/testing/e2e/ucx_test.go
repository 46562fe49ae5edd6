package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// On mlx5 a fence is a flag on whatever UCX sends next. If that is not the signal, the signal can overtake.
func TestAFenceOnMlx5ReachesTheOperationThatNeedsIt(t *testing.T) {
	ucxTCP.need(t)
	library := filepath.Join(t.TempDir(), "interposed.so")
	start(t, "cc -shared -fPIC -o "+library+" testdata/watch_ucx.c -Wl,--no-as-needed -lucp -ldl").exits(0)
	for _, flags := range []string{"bw --gin_op put_signal --gin_ag -t 2", "pingpong --gin_op put_signal"} {
		log := filepath.Join(t.TempDir(), "log")
		start(t, "env "+ucxTCP.environment+" WATCH_LOG="+log+" GINBENCH_UCX_LIBRARY="+library+" ginbench "+flags+" --transport ucx -b 64 -e 64 -n 30 -w 0").exits(0)
		var calls string
		for _, file := range must(filepath.Glob(log + ".*")) {
			calls += string(must(os.ReadFile(file))) + "\n"
		}
		if lost := regexp.MustCompile(`f[pw]|w[^r]*f`).FindString(calls); lost != "" || !strings.Contains(calls, "pfa") || !strings.Contains(calls, "F") {
			t.Errorf("%s: want fences and flushes, and no fence that a put takes, as in %q:\n%.600s", flags, lost, calls)
		}
	}
}
