package e2e_test

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/internal/sys"
)

func TestNoStragglerIsNamedAmongRanksThatShareCPUs(t *testing.T) {
	allowed := must(sys.AllowedCPUs())
	cpus := fmt.Sprintf("%d,%d", allowed[0].ID, allowed[len(allowed)-1].ID)
	for _, ranks := range []string{"3", "4"} { // with and without a rank that has a CPU to itself
		p := start(t, program(t, "taskset", "taskset")+" -c "+cpus+" ginbench all_reduce --np "+ranks+" -b 1K -e 1K -n 20 -w 0 --format json").exits(0)
		if rows := p.says("share a CPU").record().Results; len(rows) != 1 || rows[0].Straggler != nil || fmt.Sprint(len(rows[0].RankMeanUS)) != ranks {
			p.fatalf("want one row with each rank's time and no straggler")
		}
	}
}
