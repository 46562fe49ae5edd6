package nic_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// cyclic deals the ranks out to two hosts.
type cyclic struct{ fabric.Job }

func (cyclic) Host(rank int) string { return fmt.Sprint("n", rank%2) }

func TestChoiceGoesByLocalRank(t *testing.T) {
	tree := sysfstest.Node(t, 4)
	tree.Write(tree.Port("mlx5_3")+"/state", "1: DOWN")
	offered := []string{"mlx5_0:1", "mlx5_1:1", "mlx5_2:1", "if_mlx5_1", "eth0"}
	for names, want := range map[string]string{
		"":                 "mlx5_1:1 mlx5_1:1 mlx5_2:1 mlx5_2:1",
		"mlx5_2, mlx5_0:1": "mlx5_2:1 mlx5_2:1 mlx5_0:1 mlx5_0:1",
		"if_mlx5_1,eth0":   "mlx5_1:1 mlx5_1:1 eth0 eth0",
		"mlx5_0,mlx5_3":    "mlx5_0:1 mlx5_0:1 the NIC mlx5_3 of host n0 is DOWN the NIC mlx5_3 of host n1 is DOWN",
		"mlx5":             `the library has no NIC "mlx5" on host n0; it has eth0, if_mlx5_1, mlx5_0:1, mlx5_1:1, mlx5_2:1`,
	} {
		got := make([]string, 4)
		err := transporttest.RunRanks(4, 0, func(job *transporttest.Job) error {
			choice, err := nic.NewChoice(cyclic{job}, tree.Root, names, tree.GPUs[2+job.Rank()/2*4])
			if err == nil {
				got[job.Rank()], err = choice.Among(offered, false)
			}
			if err != nil {
				got[job.Rank()] = err.Error()
			}
			return nil
		})
		if err != nil || !strings.HasPrefix(strings.Join(got, " "), want) {
			t.Errorf("--nic %q: %q, want %s", names, got, want)
		}
	}
}
