package cli

import (
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/results"
)

func addRDMAFlags(flags *pflag.FlagSet, rdma *results.RDMA) {
	flags.Var(optional{&rdma.GIDIndex, 0, 255}, "gid_index", "index into the RDMA port's GID table (default: NCCL_IB_GID_INDEX, or the one that NCCL would choose)")
	flags.Var(optional{&rdma.TrafficClass, 0, 255}, "tclass", "RDMA traffic class (default: NCCL_GIN_IB_TC, NCCL_IB_TC, or 0)")
	flags.Var(optional{&rdma.ServiceLevel, 0, 15}, "sl", "RDMA service level (default: NCCL_IB_SL, or 0)")
	flags.Var(mtu{optional{&rdma.MTU, 256, 4096}}, "mtu", "RDMA path MTU in `BYTES`: 256, 512, 1024, 2048 or 4096 (default: the ports' active MTU)")
	flags.Var(optional{&rdma.QueuePairs, 1, 128}, "qps", "queue pairs to each peer, used in turn (default: NCCL_IB_QPS_PER_CONNECTION, or 1)")
}

// optional is a count that is nil unless it is given.
type optional struct {
	target      **int
	least, most int
}

func (o optional) Type() string { return "N" }

func (o optional) String() string {
	if *o.target == nil {
		return ""
	}
	return strconv.Itoa(**o.target)
}

func (o optional) Set(text string) error {
	*o.target = new(int)
	return count[int]{*o.target, o.least, o.most}.Set(text)
}

type mtu struct{ optional }

func (m mtu) Set(text string) error {
	if !slices.Contains([]string{"256", "512", "1024", "2048", "4096"}, text) {
		return errors.New("want 256, 512, 1024, 2048 or 4096; on RoCE, an interface's MTU of 1500 allows 1024, and one of 4200 allows 4096")
	}
	return m.optional.Set(text)
}
