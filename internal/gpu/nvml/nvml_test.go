//go:build cgo

package nvml

import (
	"encoding/json"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"

	"github.com/ginbench/ginbench/results"
)

func TestDescribe(t *testing.T) {
	device := &mock.Device{
		GetClockInfoFunc:                    func(kind nvml.ClockType) (uint32, nvml.Return) { return 1000 + uint32(kind), nvml.SUCCESS },
		GetCurrentClocksThrottleReasonsFunc: func() (uint64, nvml.Return) { return nvml.ClocksThrottleReasonSwPowerCap | 1<<20, nvml.SUCCESS },
		GetCpuAffinityFunc:                  func(int) ([]uint, nvml.Return) { return []uint{0b1100, 1}, nvml.SUCCESS },
		GetNvLinkStateFunc: func(link int) (nvml.EnableState, nvml.Return) {
			if link < 3 {
				return nvml.FEATURE_ENABLED, nvml.SUCCESS
			}
			return 0, nvml.ERROR_NOT_SUPPORTED
		},
		GetNvLinkRemoteDeviceTypeFunc: func(link int) (nvml.IntNvLinkDeviceType, nvml.Return) {
			return []nvml.IntNvLinkDeviceType{nvml.NVLINK_DEVICE_TYPE_GPU, nvml.NVLINK_DEVICE_TYPE_GPU, nvml.NVLINK_DEVICE_TYPE_SWITCH}[link], nvml.SUCCESS
		},
		GetNvLinkRemotePciInfoFunc: func(int) (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: 0x4a}, nvml.SUCCESS },
		GetMemoryAffinityFunc:      func(int, nvml.AffinityScope) ([]uint, nvml.Return) { return []uint{0b10}, nvml.SUCCESS },
	}
	m := &manager{has: func(string) bool { return true }, library: &mock.Interface{
		SystemGetDriverVersionFunc: func() (string, nvml.Return) { return "535.1", nvml.SUCCESS },
		DeviceGetHandleByUUIDFunc: func(uuid string) (nvml.Device, nvml.Return) {
			return device, map[bool]nvml.Return{false: nvml.ERROR_NOT_FOUND}[uuid == "GPU-1"]
		},
	}}
	gpu := results.GPU{UUID: "GPU-1"}
	near := m.describe(&gpu)
	const want = `{"name":"","ordinal":0,"uuid":"GPU-1","pci":"","cuda":"","driver":"535.1","numa_node":1,"near_cpus":"2-3,64","nvlink_peers":["0000:4A:00.0","switch"],` +
		`"before":{"sm_clock_mhz":1001,"memory_clock_mhz":1002,"throttled":["power_cap","bit_20"]}}`
	if got, _ := json.Marshal(gpu); string(got) != want || len(near) != 3 {
		t.Errorf("got %s near %v", got, near)
	}
	// The mock panics on a call that is left unset, as a driver without it would.
	device.GetMemoryAffinityFunc, m.has = nil, func(symbol string) bool { return symbol != "nvmlDeviceGetMemoryAffinity" }
	if older := (results.GPU{UUID: "GPU-1"}); m.describe(&older) == nil || older.NUMANode != nil {
		t.Errorf("an older driver gave %+v", older)
	}
	for _, m := range []*manager{m, nil} {
		if unknown := (results.GPU{UUID: "GPU-2"}); m.describe(&unknown) != nil || unknown.Before != nil {
			t.Errorf("an unknown GPU became %+v", unknown)
		}
	}
}

func TestSurvey(t *testing.T) {
	device := &mock.Device{
		GetNameFunc:                         func() (string, nvml.Return) { return "H100", nvml.SUCCESS },
		GetUUIDFunc:                         func() (string, nvml.Return) { return "GPU-1", nvml.SUCCESS },
		GetPciInfoFunc:                      func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: 0x4a}, nvml.SUCCESS },
		GetClockInfoFunc:                    func(nvml.ClockType) (uint32, nvml.Return) { return 345, nvml.SUCCESS },
		GetCurrentClocksThrottleReasonsFunc: func() (uint64, nvml.Return) { return nvml.ClocksThrottleReasonHwThermalSlowdown, nvml.SUCCESS },
	}
	m := &manager{has: func(string) bool { return true }, library: &mock.Interface{
		DeviceGetCountFunc:        func() (int, nvml.Return) { return 3, nvml.SUCCESS },
		DeviceGetHandleByUUIDFunc: func(string) (nvml.Device, nvml.Return) { return device, nvml.SUCCESS },
		DeviceGetHandleByIndexFunc: func(index int) (nvml.Device, nvml.Return) {
			return device, []nvml.Return{nvml.SUCCESS, nvml.ERROR_GPU_IS_LOST, nvml.ERROR_NO_PERMISSION}[index]
		},
	}}
	all, err := m.survey(false)
	if err != nil || len(all) != 3 || all[0].Name() != "0000:4a:00.0" || all[0].Lost || all[0].State.Throttled[0] != "hardware_thermal" ||
		all[1] != (Health{Index: 1, Lost: true}) || all[2] != (Health{Index: 2}) {
		t.Errorf("%+v, %v", all, err)
	}
	if _, err := (*manager)(nil).survey(false); err == nil {
		t.Error("no error without NVML")
	}
}
