package nic_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// The tables are in the order in which mlx5 fills them, with each address once for each version of RoCE.
var (
	noGID      = "0000:0000:0000:0000:0000:0000:0000:0000"
	linkLocal  = "fe80:0000:0000:0000:0ac0:ebff:fe12:3456"
	onHost     = []string{linkLocal, linkLocal, ipv4("0a01:0005"), ipv4("0a01:0005"), ipv4("0a02:0005"), ipv4("0a02:0005"), ipv6, ipv6, noGID}
	inPod      = []string{noGID, noGID, noGID, noGID, linkLocal, linkLocal, ipv4("0a01:0009"), ipv4("0a01:0009")}
	oneSubnet  = []string{linkLocal, "fe80:0000:0000:0000:0000:0000:0000:0000"}
	withRouter = []string{linkLocal, "fec0:0000:0123:0002:0ac0:ebff:fe12:3456"}
)

const ipv6 = "fd00:0000:0000:0000:0000:0000:0000:0005"

func ipv4(groups string) string { return "0000:0000:0000:0000:0000:ffff:" + groups }

func TestARouteFollowsTheFlagsAndThenNCCL(t *testing.T) {
	zero, five := 0, 5
	for _, c := range []struct {
		layer     string
		gids      []string
		variables string
		flags     results.RDMA
		want      string
	}{
		{"Ethernet", onHost, "", results.RDMA{}, "[gid_index 3 tclass 0 sl 0 qps 1]"},
		{"Ethernet", inPod, "", results.RDMA{}, "[gid_index 7 "},
		{"Ethernet", onHost[:2], "", results.RDMA{}, "[gid_index 0 "},
		{"Ethernet", onHost, "NCCL_IB_ROCE_VERSION_NUM=1", results.RDMA{}, "[gid_index 2 "},
		{"Ethernet", onHost, "NCCL_IB_ADDR_RANGE=10.2.0.0/16", results.RDMA{}, "[gid_index 5 "},
		{"Ethernet", onHost, "NCCL_IB_ADDR_FAMILY=AF_INET6", results.RDMA{}, "[gid_index 7 "},
		{"Ethernet", onHost, "NCCL_IB_GID_INDEX=1 NCCL_IB_TC=106 NCCL_IB_SL=3 NCCL_IB_QPS_PER_CONNECTION=4", results.RDMA{}, "[gid_index 1 tclass 106 sl 3 qps 4]"},
		{"Ethernet", onHost, "NCCL_IB_TC=106 NCCL_GIN_IB_TC=160", results.RDMA{}, " tclass 160 "},
		{"Ethernet", onHost, "NCCL_IB_TC=106 NCCL_IB_GID_INDEX=bad", results.RDMA{GIDIndex: &five, TrafficClass: &zero}, "[gid_index 5 tclass 0 "},
		{"Ethernet", inPod, "NCCL_IB_GID_INDEX=3", results.RDMA{}, "GID index 3 of mlx5_0, which NCCL_IB_GID_INDEX=3 asks for, is empty; the port has GID 4 (fe80:"},
		{"Ethernet", onHost, "NCCL_IB_ADDR_RANGE=10.3.0.0/16", results.RDMA{}, "no GID in that range"},
		{"Ethernet", onHost, "NCCL_IB_SL=16", results.RDMA{}, "NCCL_IB_SL=16: want a number from 0 to 15"},
		{"Ethernet", inPod[:4], "", results.RDMA{}, "give it an IP address"},
		{"InfiniBand", oneSubnet, "NCCL_IB_GID_INDEX=3 NCCL_IB_TC=106 NCCL_IB_SL=1", results.RDMA{}, "[gid_index 0 sl 1 qps 1]"},
		{"InfiniBand", oneSubnet, "NCCL_IB_TC=106", results.RDMA{GIDIndex: &zero}, "[gid_index 0 tclass 0 "},
		{"InfiniBand", withRouter, "", results.RDMA{}, "[gid_index 1 "},
		{"InfiniBand", oneSubnet, "", results.RDMA{TrafficClass: &five}, "--tclass has no effect"},
		{"InfiniBand", oneSubnet, "", results.RDMA{GIDIndex: &zero, TrafficClass: &five}, "[gid_index 0 tclass 5 "},
	} {
		t.Run(c.want, func(t *testing.T) {
			tree := sysfstest.New(t, 1)
			tree.NIC("", "mlx5_0", c.layer, 400)
			for index, gid := range c.gids {
				tree.Write(fmt.Sprint(tree.Port("mlx5_0"), "/gids/", index), gid)
				tree.Write(fmt.Sprint(tree.Port("mlx5_0"), "/gid_attrs/types/", index), []string{"IB/RoCE v1", "RoCE v2"}[index%2])
			}
			for _, assignment := range strings.Fields(c.variables) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			host := topology.Read(tree.Root)
			route, err := nic.NewRoute(host.NCCL, host.Port("mlx5_0"), false, c.flags)
			got := fmt.Sprint(route.Settings().Settings())
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("%s with %q: got %s", c.layer, c.variables, got)
			}
		})
	}
}
