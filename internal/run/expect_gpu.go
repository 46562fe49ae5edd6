package run

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys/topology"
)

// A user who runs a program of nccl-tests means to test GPUs, and must not get the host's figures by mistake.

// steeringVariables choose NCCL's algorithm, protocol or path.
var steeringVariables = strings.Fields(`NCCL_ALGO NCCL_PROTO NCCL_TUNER_PLUGIN NCCL_TOPO_FILE NCCL_GRAPH_FILE
	NCCL_P2P_DISABLE NCCL_P2P_LEVEL NCCL_SHM_DISABLE NCCL_NVLS_ENABLE NCCL_MNNVL_ENABLE NCCL_NVB_DISABLE NCCL_PXN_DISABLE
	NCCL_COLLNET_ENABLE NCCL_NET NCCL_NET_PLUGIN NCCL_NET_GDR_LEVEL NCCL_NET_GDR_READ NCCL_CROSS_NIC
	NCCL_IB_DISABLE NCCL_IB_HCA NCCL_SOCKET_IFNAME NCCL_GIN_TYPE`)

// allocationVariables are set by schedulers and container runtimes for a job that has GPUs.
var allocationVariables = []string{"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE", "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"}

// signOfGPU says why this host should have a working GPU, or else nothing.
func signOfGPU() string {
	for _, name := range allocationVariables {
		// CUDA's container images say "all", wherever they run.
		none := []string{"", "-1", "none", "void", "NoDevFiles", "all"}
		if value := os.Getenv(name); !slices.Contains(none, value) && (name != "SLURM_GPUS_ON_NODE" || value != "0") {
			return fmt.Sprintf("%s=%s gives the job a GPU", name, value)
		}
	}
	for _, device := range topology.Read(topology.Root()).GPUs {
		// AMD's count, since rccl-tests has the same names, but not one that only drives a display.
		const vga = 0x0300
		if device.Vendor != topology.AMD || device.Class>>8 != vga {
			return "there is a GPU on the PCI bus, at " + device.Address
		}
	}
	return ""
}

// refuseHost is called when the ranks are about to fall back on the host, and says why they must not.
func (b Benchmark) refuseHost() error {
	if !b.NCCLTests {
		return nil
	}
	sign := signOfGPU()
	for _, name := range steeringVariables {
		if value := os.Getenv(name); value != "" && !b.OwnAlgorithm {
			sign = cmp.Or(sign, fmt.Sprintf("%s=%s is meant for NCCL", name, value))
		}
	}
	_, absent := gpu.Count()
	if absent == nil {
		return fmt.Errorf("NCCL cannot run, because other ranks have no GPU; %s", howToTimeHost)
	} else if sign != "" {
		return fmt.Errorf("%s, but NCCL cannot run: %w; %s", sign, absent, howToTimeHost)
	}
	return nil
}

const howToTimeHost = "to time the host instead, name a transport, such as --transport shm"

// pickGPU honours NCCL_TESTS_DEVICE.
func (c Collective) pickGPU(r *rank) (ownGPU, error) {
	own := pickGPU(r.job)
	if c.FirstDevice == nil || own.device == nil {
		return own, nil
	}
	count, _ := gpu.Count() // which has just worked
	ordinal := *c.FirstDevice + r.job.Rank()%max(c.RanksPerTask, 1)
	if ordinal >= count {
		return own, fmt.Errorf("NCCL_TESTS_DEVICE=%d asks for GPU %d, but this process sees only %d", *c.FirstDevice, ordinal, count)
	}
	own.device, own.absent = gpu.Pick(ordinal)
	return own, nil
}

// defaultTasks is how many processes to stand in for without a launcher or --np. nccl-tests is one.
func defaultTasks(work Work) int {
	c, _ := work.(Collective)
	if c.RanksPerTask > 1 {
		return 1
	}
	if c.asNCCLTests() {
		if _, err := gpu.Count(); err == nil {
			return 1
		}
	}
	return 2
}
