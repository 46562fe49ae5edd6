//go:build cgo

package nvml

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// manager is NVML, once it has started. A call before that, or to a function that an older driver
// lacks, would kill the process.
type manager struct {
	library      nvml.Interface
	has          func(symbol string) bool
	fabricHealth func(nvml.Device) (uint32, nvml.Return)
}

var started = sync.OnceValue(func() *manager {
	library := nvml.New()
	if library.Init() != nvml.SUCCESS {
		return nil
	}
	return &manager{library, func(symbol string) bool { return library.Extensions().LookupSymbol(symbol) == nil }, fabricHealth}
})

// Describe fills in a GPU whose UUID is set, and returns the CPUs that are close to it.
func Describe(gpu *results.GPU) (nearCPUs []int) { return started().describe(gpu) }

// State reads a GPU's clocks.
func State(uuid string) *results.GPUState { return started().state(uuid) }

// find goes by UUID, because NVML ignores CUDA_VISIBLE_DEVICES and numbers devices its own way.
func (m *manager) find(uuid string) (nvml.Device, bool) {
	if m == nil {
		return nil, false
	}
	device, status := m.library.DeviceGetHandleByUUID(uuid)
	return device, status == nvml.SUCCESS
}

func (m *manager) describe(gpu *results.GPU) (nearCPUs []int) {
	device, found := m.find(gpu.UUID)
	if !found {
		return nil
	}
	gpu.Driver, _ = m.library.SystemGetDriverVersion()
	gpu.Before = m.state(gpu.UUID)
	// Not GetNumaNodeId, which is the node that the GPU's own memory makes on some machines.
	if m.has("nvmlDeviceGetMemoryAffinity") {
		if mask, status := device.GetMemoryAffinity(1024, nvml.AFFINITY_SCOPE_NODE); status == nvml.SUCCESS && len(members(mask)) > 0 {
			gpu.NUMANode = &members(mask)[0]
		}
	}
	if mask, status := device.GetCpuAffinity(1024); status == nvml.SUCCESS {
		nearCPUs = members(mask)
		gpu.NearCPUs = ranges.Format(nearCPUs)
	}
	for link := range nvml.NVLINK_MAX_LINKS {
		if state, status := device.GetNvLinkState(link); status != nvml.SUCCESS || state != nvml.FEATURE_ENABLED {
			continue
		}
		if peer := m.linkPeer(device, link); peer != "" && !slices.Contains(gpu.NVLinkPeers, peer) {
			gpu.NVLinkPeers = append(gpu.NVLinkPeers, peer)
		}
	}
	return nearCPUs
}

func members(mask []uint) (numbers []int) {
	for number := range len(mask) * bits.UintSize {
		if mask[number/bits.UintSize]>>(number%bits.UintSize)&1 == 1 {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// throttleReasons is by bit.
var throttleReasons = []string{"idle", "application_clocks", "power_cap", "hardware_slowdown", "sync_boost",
	"software_thermal", "hardware_thermal", "power_brake", "display_clock"}

func (m *manager) state(uuid string) *results.GPUState {
	device, found := m.find(uuid)
	if !found || !m.has("nvmlDeviceGetCurrentClocksThrottleReasons") {
		return nil
	}
	sm, smStatus := device.GetClockInfo(nvml.CLOCK_SM)
	memory, memoryStatus := device.GetClockInfo(nvml.CLOCK_MEM)
	reasons, reasonsStatus := device.GetCurrentClocksThrottleReasons()
	if smStatus != nvml.SUCCESS || memoryStatus != nvml.SUCCESS || reasonsStatus != nvml.SUCCESS {
		return nil
	}
	state := &results.GPUState{SMClockMHz: sm, MemoryClockMHz: memory, Throttled: []string{}}
	for ; reasons != 0; reasons &= reasons - 1 {
		if bit := bits.TrailingZeros64(reasons); bit < len(throttleReasons) {
			state.Throttled = append(state.Throttled, throttleReasons[bit])
		} else {
			state.Throttled = append(state.Throttled, fmt.Sprintf("bit_%d", bit))
		}
	}
	return state
}

// Survey lists the GPUs that this process has access to, whatever CUDA_VISIBLE_DEVICES says. Without any it gives an error.
// A thorough one takes some hundred calls for each GPU.
func Survey(thorough bool) ([]Health, error) { return started().survey(thorough) }

func (m *manager) survey(thorough bool) (all []Health, err error) {
	if m == nil {
		return nil, errors.New("NVML does not start; see whether nvidia-smi does")
	}
	count, status := m.library.DeviceGetCount()
	if status != nvml.SUCCESS || count == 0 {
		return nil, errors.New("NVML shows no GPU; under Slurm, ask for them with --gpus-per-node")
	}
	for index := range count {
		h := Health{Index: index}
		device, status := m.library.DeviceGetHandleByIndex(index)
		if status == nvml.SUCCESS {
			h.Model, _ = device.GetName()
			if pci, status := device.GetPciInfo(); status == nvml.SUCCESS {
				h.PCI = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
			}
			h.UUID, status = device.GetUUID()
			if status == nvml.SUCCESS {
				h.State = m.state(h.UUID)
			}
			if status == nvml.SUCCESS && thorough {
				m.inspect(device, &h)
			}
		}
		h.Lost = status == nvml.ERROR_GPU_IS_LOST
		all = append(all, h)
	}
	return all, nil
}

func (m *manager) inspect(device nvml.Device, h *Health) {
	h.Links, h.Fabric = m.links(device), m.fabric(device)
	if m.has("nvmlDeviceGetMigMode") {
		mode, _, status := device.GetMigMode()
		h.MIG = status == nvml.SUCCESS && mode == nvml.DEVICE_MIG_ENABLE
	}
	if count, status := device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC); status == nvml.SUCCESS {
		h.Uncorrected = &count
	}
	if m.has("nvmlDeviceGetRemappedRows") {
		if _, _, pending, failed, status := device.GetRemappedRows(); status == nvml.SUCCESS {
			h.Rows = &Rows{pending, failed}
		}
	}
}
