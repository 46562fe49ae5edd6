package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// installed gives a program below the prefix that a variable names.
func installed(t *testing.T, component, variable, name string) string {
	t.Helper()
	needs.Time(t)
	path := filepath.Join(os.Getenv(variable), "bin", name)
	_, err := os.Stat(path)
	if os.Getenv(variable) == "" {
		err = fmt.Errorf("%s is not set", variable)
	}
	needs.Component(t, component, err)
	return path
}

func torchrun(t *testing.T) string {
	return installed(t, "torchrun", "GINBENCH_TEST_TORCH", "torchrun") + " --no-python "
}

func TestTorchrunOnTwoHosts(t *testing.T) {
	h := hosts(cluster(t))
	const static, c10d = "--master-addr n1 --node-rank $node", "--rdzv-backend c10d --rdzv-endpoint n1:29400"
	for name, c := range map[string]struct{ variables, rendezvous string }{
		"static":               {"", static},
		"c10d":                 {"", c10d},
		"c10d without a store": {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1 GINBENCH_SECRET=" + secret, c10d},
	} {
		t.Run(name, func(t *testing.T) {
			store := t.TempDir()
			twice := script(t, "set -e; for size in 8 16; do $ginbench all_reduce -b $size -e $size -n 5 -w 0 --store "+store+"; done")
			command := c.variables + " " + torchrun(t) + "--nnodes 2 --nproc-per-node 2 " + c.rendezvous + " " + twice
			second := h.on(t, "n2", strings.ReplaceAll(command, "$node", "1"))
			first := h.on(t, "n1", strings.ReplaceAll(command, "$node", "0")).exits(0)
			second.exits(0)
			files := must(filepath.Glob(store + "/*.json"))
			if len(files) != 2 {
				first.fatalf("%d launches were stored, want 2", len(files))
			}
			for _, file := range files {
				if record := first.recordIn(file); record.Launcher != "torchrun" || len(record.Ranks) != 4 {
					first.fatalf("%s had %d ranks", record.Launcher, len(record.Ranks))
				}
			}
		})
	}
}

// In the first try, rank 0 is killed while its address is in the store.
func TestTorchrunRestartsAJob(t *testing.T) {
	worker := script(t, `if [ $TORCHELASTIC_RESTART_COUNT = 0 ]; then
		[ $RANK = 0 ] && exec timeout -s KILL 1 $ginbench
		exec sleep 30
	fi
	[ $RANK = 0 ] && sleep 1
	exec $ginbench -n 100 --format json`)
	hosts(cluster(t)).on(t, "n1", torchrun(t)+"--nproc-per-node 2 --max-restarts 1 "+worker).exits(0).hasTheFourVariants("torchrun")
}

func TestTorchrunInsideSrun(t *testing.T) {
	agent := script(t, "exec "+torchrun(t)+"--nnodes 2 --nproc-per-node 2 --master-addr n1 --node-rank $SLURM_NODEID $ginbench barrier -n 5 --format json")
	start(t, hosts(cluster(t)).srun()+"-N2 -n2 "+agent).exits(0).hasRanksOn("n1", "n1", "n2", "n2")
}
