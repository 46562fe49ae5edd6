package topology_test

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/sysfstest"
)

func TestNCCLIBHCAChoosesThePorts(t *testing.T) {
	tree := sysfstest.Node(t, 32)
	for list, want := range map[string]string{
		"":                       "0 8",
		"mlx5":                   "0 8",
		"mlx5_1":                 "1 10", // a prefix, of mlx5_10 too
		"=mlx5_1":                "1 1",
		"=mlx5_2:1,mlx5_9:1":     "2 9",
		"=mlx5_2:2,mlx5_9:1":     "9 9",
		"=mlx5_2::0:1,mlx5_9,":   "2 9",
		"^mlx5_0,mlx5_1,mlx5_8":  "2 9",
		"^=mlx5_0,mlx5_8,mlx5_9": "1 10",
	} {
		t.Setenv("NCCL_IB_HCA", list)
		wantChoice(t, list, tree, onGPUs(tree, 0, 2), want)
	}
}

func TestNCCLIBHCACanMakeRoCETheFabric(t *testing.T) {
	tree := sysfstest.New(t, 1)
	tree.NIC("", "mlx5_0", "InfiniBand", 400)
	tree.NIC("", "mlx5_1", "Ethernet", 25)
	tree.NIC("", "mlx5_2", "Ethernet", 200)
	tree.GPU("")
	t.Setenv("NCCL_IB_HCA", "^mlx5_0")
	wantChoice(t, "without the storage card", tree, onGPUs(tree, 0, 0), "2 2")
}

func TestABondCountsWithAllItsMembers(t *testing.T) {
	tree := sysfstest.New(t, 1)
	for n := range 2 {
		upstream, name := tree.Bridge(tree.RootPort(0)), fmt.Sprint("mlx5_bond_", n)
		tree.GPU(tree.Bridge(upstream))
		tree.NIC(tree.Bridge(upstream), name, "Ethernet", 200)
		tree.Write("class/net/if_"+name+"/speed", "400000")
		tree.Write("class/net/if_"+name+"/lower_eth0", "")
		if n == 0 {
			tree.NIC(tree.Bridge(upstream), "mlx5_0", "Ethernet", 400)
			tree.Write("class/infiniband/mlx5_0/board_id", "MT_0000001069")
		}
	}
	wantChoice(t, "beside one faster card", tree, onGPUs(tree, 1), "bond_1")
}
