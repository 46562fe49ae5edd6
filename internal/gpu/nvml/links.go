//go:build cgo

package nvml

import (
	"encoding/binary"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ginbench/ginbench/results"
)

// field reads one whose type is unsigned int.
func field(device nvml.Device, id uint32, link int) (int, nvml.Return) {
	values := []nvml.FieldValue{{FieldId: id, ScopeId: uint32(link)}}
	if status := device.GetFieldValues(values); status != nvml.SUCCESS {
		return 0, status
	}
	return int(binary.NativeEndian.Uint32(values[0].Value[:])), nvml.Return(values[0].NvmlReturn)
}

// linkState prefers the field, which tells a link that sleeps to save power from one that is down.
func linkState(device nvml.Device, link int) (up bool, status nvml.Return) {
	if state, status := field(device, nvml.FI_DEV_NVLINK_GET_STATE, link); status == nvml.SUCCESS {
		return state == nvml.NVLINK_STATE_ACTIVE || state == nvml.NVLINK_STATE_SLEEP, status
	}
	state, status := device.GetNvLinkState(link)
	return state == nvml.FEATURE_ENABLED, status
}

func (m *manager) links(device nvml.Device) *Links {
	count, status := field(device, nvml.FI_DEV_NVLINK_LINK_COUNT, 0)
	if status != nvml.SUCCESS || count > nvml.NVLINK_MAX_LINKS {
		count = nvml.NVLINK_MAX_LINKS
	}
	links := &Links{Peers: map[string]int{}}
	for link := range count {
		switch up, status := linkState(device, link); {
		case status == nvml.ERROR_NOT_SUPPORTED || status == nvml.ERROR_INVALID_ARGUMENT: // it has no such link
		case status != nvml.SUCCESS:
			return nil
		case !up:
			links.Down++
		default:
			links.Up++
			if peer := m.linkPeer(device, link); peer != "" {
				links.Peers[peer]++
			}
			if speed, status := field(device, nvml.FI_DEV_NVLINK_GET_SPEED, link); status == nvml.SUCCESS {
				links.MBps = max(links.MBps, speed)
			}
		}
	}
	if speed, status := field(device, nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, 0); links.MBps == 0 && status == nvml.SUCCESS {
		links.MBps = speed
	}
	return links
}

func (m *manager) linkPeer(device nvml.Device, link int) string {
	if m.has("nvmlDeviceGetNvLinkRemoteDeviceType") {
		if kind, status := device.GetNvLinkRemoteDeviceType(link); status == nvml.SUCCESS && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			return results.NVSwitch
		}
	}
	pci, status := device.GetNvLinkRemotePciInfo(link)
	switch {
	case status != nvml.SUCCESS:
		return ""
	case pci.Bus == 0xff && pci.Device == 0xff: // a switch that a virtual machine is not shown
		return results.NVSwitch
	}
	return fmt.Sprintf("%04X:%02X:%02X.0", pci.Domain, pci.Bus, pci.Device)
}

// fabricHealth is apart because go-nvml's mock cannot answer it.
func fabricHealth(device nvml.Device) (mask uint32, status nvml.Return) {
	info, status := device.GetGpuFabricInfoV().V2()
	return info.HealthMask, status
}

func (m *manager) fabric(device nvml.Device) *Fabric {
	if !m.has("nvmlDeviceGetGpuFabricInfo") {
		return nil
	}
	info, status := device.GetGpuFabricInfo() // which older drivers have too
	switch outcome := nvml.Return(info.Status); {
	case status != nvml.SUCCESS && status != nvml.ERROR_NOT_SUPPORTED:
		return nil
	case status != nvml.SUCCESS || info.State == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED || outcome == nvml.ERROR_NOT_SUPPORTED:
		return &Fabric{State: NoFabric}
	case info.State != nvml.GPU_FABRIC_STATE_COMPLETED:
		return &Fabric{State: Waiting}
	case outcome != nvml.SUCCESS:
		return &Fabric{State: Refused}
	}
	f := &Fabric{State: Joined}
	if info.ClusterUuid != [16]uint8{} {
		f.Domain = fmt.Sprintf("%x.%d", info.ClusterUuid, info.CliqueId)
	}
	if m.has("nvmlDeviceGetGpuFabricInfoV") {
		mask, status := m.fabricHealth(device)
		bandwidth := mask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_DEGRADED_BW
		routes := mask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY
		if status == nvml.SUCCESS && (bandwidth == nvml.GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE || routes == nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE) {
			f.State = Degraded
		}
	}
	return f
}
