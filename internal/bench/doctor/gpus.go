package doctor

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

// checkGPUs judges a thorough survey.
func (n *node) checkGPUs(p *process) {
	var unseen []string
	for _, d := range n.tree.GPUs {
		if d.Vendor == topology.NVIDIA && !slices.ContainsFunc(p.gpus, func(gpu nvml.Health) bool { return gpu.PCI == d.Address }) {
			unseen = append(unseen, "GPU "+d.Address)
		}
	}
	for _, check := range []string{throttle, nvLinks, nvFabric, gpuMemory} {
		switch {
		case p.gpus == nil && !n.hasNVIDIA():
			n.skip(check, "found no NVIDIA GPU")
		case p.noGPUs != nil:
			n.skip(check, p.noGPUs.Error())
		case len(p.gpus) < len(n.tree.GPUs) && len(p.gpus) == 1:
			n.skip(check, "a rank sees only its own GPU; under Slurm, ask for them with --gpus-per-node")
		default:
			n.skipSome(check, "NVML does not show", unseen)
		}
	}
	n.checkNVLinks(p.gpus)
	n.checkFabric(p.gpus)
	n.checkGPUMemory(p.gpus)
}

// checkNVLinks sets GPUs against their fellows. Links that are down are no fault by themselves: some models have a
// part of theirs turned off, and a card without a bridge has all of them down.
func (n *node) checkNVLinks(gpus []nvml.Health) {
	best, up := map[string]nvml.Links{}, func(gpu nvml.Health) bool { return gpu.Links != nil && gpu.Links.Up > 0 }
	for _, gpu := range gpus {
		if up(gpu) && gpu.Links.Up > best[gpu.Model].Up {
			best[gpu.Model] = *gpu.Links
		}
	}
	var unread, without, alike []string
	for _, gpu := range gpus {
		most, name := best[gpu.Model], "GPU "+gpu.Name()
		switched := most.Peers[results.NVSwitch] > 0
		switch {
		case gpu.Links == nil:
			unread = append(unread, name)
		case !gpu.MIG && most.Up == 0 && gpu.Links.Down > 0 && n.tree.HasNVSwitch():
			n.find(nvLinks, drain, name, "none of its NVLinks is up", "all, since the host has NVSwitches", "check that the fabric manager runs, and see nvidia-smi nvlink -s")
		case gpu.MIG || !up(gpu) && !switched:
			without = append(without, name)
		case gpu.Links.Up < most.Up:
			// A virtual machine may have been given a GPU without the one at a link's other end.
			n.find(nvLinks, severity(switched || !n.virtual()), name, fmt.Sprintf("%d of its NVLinks are up", gpu.Links.Up), fmt.Sprintf("%d, as on another of its model", most.Up),
				"see nvidia-smi nvlink -s, look for Xid 74 in dmesg, and reset the GPUs or reseat the bridge")
		case gpu.Links.Down > 0:
			alike = append(alike, name)
		}
	}
	n.skipSome(nvLinks, "NVML does not give the NVLinks of", unread)
	n.skipSome(nvLinks, "no NVLink is in use, as with MIG or on a card without a bridge, on", without)
	n.skipSome(nvLinks, "some NVLinks are down, which may be by design since no GPU of the model has more up, on", alike)
	// Other hosts show whether links that all of this one's GPUs lack are lacking by design.
	if len(gpus) > 1 && len(gpus) >= len(n.tree.GPUs) && unread == nil && !slices.ContainsFunc(gpus, func(gpu nvml.Health) bool { return gpu.MIG }) {
		if model := gpus[0].Model; best[model].Up+gpus[0].Links.Down > 0 {
			n.noteAmount("the number of NVLinks that are up on the best "+model, strconv.Itoa(best[model].Up), float64(best[model].Up))
		}
	}
}

func (n *node) checkFabric(gpus []nvml.Health) {
	faults := map[nvml.FabricState]string{nvml.Waiting: "it has not joined the NVSwitch fabric", nvml.Refused: "it failed to join the NVSwitch fabric",
		nvml.Degraded: "the NVSwitch fabric gives it degraded bandwidth or unhealthy routes"}
	var unread, without []string
	for _, gpu := range gpus {
		switch name := "GPU " + gpu.Name(); {
		case gpu.Fabric == nil:
			unread = append(unread, name)
		case gpu.Fabric.State == nvml.NoFabric:
			without = append(without, name)
		case gpu.Fabric.State != nvml.Joined:
			n.find(nvFabric, drain, name, faults[gpu.Fabric.State], "the state Completed, with Success and full bandwidth",
				"see Fabric in nvidia-smi -q, and check that the fabric manager runs and has the driver's version")
		}
	}
	n.skipSome(nvFabric, "NVML does not give the fabric's state for", unread)
	n.skipSome(nvFabric, "there is no fabric to join, as without NVSwitches or before Hopper, for", without)
}

// checkGPUMemory ignores corrected errors, and those of the GPU's earlier life: replacing bad rows is how it stays healthy.
func (n *node) checkGPUMemory(gpus []nvml.Health) {
	const reset = "reset it with nvidia-smi -r, or reboot"
	var noECC, noRows []string
	for _, gpu := range gpus {
		name := "GPU " + gpu.Name()
		switch {
		case gpu.Rows != nil && gpu.Rows.Failed:
			n.find(gpuMemory, drain, name, "a bad row of its memory could not be remapped", "no failure", "run NVIDIA's field diagnostic, and have the GPU replaced")
		case gpu.Rows != nil && gpu.Rows.Pending:
			n.find(gpuMemory, drain, name, "a bad row of its memory waits to be remapped", "none", reset)
		case gpu.Uncorrected != nil && *gpu.Uncorrected > 0:
			n.find(gpuMemory, drain, name, fmt.Sprint("its count of uncorrected ECC errors since it was last reset is ", *gpu.Uncorrected), "0", reset)
		}
		if gpu.Uncorrected == nil {
			noECC = append(noECC, name)
		}
		if gpu.Rows == nil {
			noRows = append(noRows, name)
		}
	}
	n.skipSome(gpuMemory, "NVML gives no count of ECC errors, as when ECC is off, for", noECC)
	n.skipSome(gpuMemory, "NVML gives no remapped rows, as before Ampere or with MIG, for", noRows)
}
