//go:build cgo

package nvml

import (
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"

	"github.com/ginbench/ginbench/results"
)

// fields answers by a field's number and then its scope.
func fields(known map[uint32][]uint32) func([]nvml.FieldValue) nvml.Return {
	return func(values []nvml.FieldValue) nvml.Return {
		if v := &values[0]; int(v.ScopeId) < len(known[v.FieldId]) {
			binary.NativeEndian.PutUint32(v.Value[:], known[v.FieldId][v.ScopeId])
		} else {
			v.NvmlReturn = uint32(nvml.ERROR_NOT_SUPPORTED)
		}
		return nvml.SUCCESS
	}
}

func TestLinks(t *testing.T) {
	beyond := nvml.ERROR_INVALID_ARGUMENT
	device := &mock.Device{
		GetFieldValuesFunc: fields(map[uint32][]uint32{nvml.FI_DEV_NVLINK_LINK_COUNT: {4}, nvml.FI_DEV_NVLINK_GET_SPEED: {50000, 0},
			nvml.FI_DEV_NVLINK_GET_STATE: {nvml.NVLINK_STATE_ACTIVE, nvml.NVLINK_STATE_SLEEP, nvml.NVLINK_STATE_INACTIVE, nvml.NVLINK_STATE_ACTIVE_TRAFFIC_DISABLED}}),
		GetNvLinkRemotePciInfoFunc: func(int) (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: 0xff, Device: 0xff}, nvml.SUCCESS },
		GetNvLinkStateFunc: func(link int) (nvml.EnableState, nvml.Return) {
			if link < 3 {
				return nvml.FEATURE_ENABLED, nvml.SUCCESS
			}
			return 0, beyond
		},
	}
	m := &manager{has: func(string) bool { return false }}
	if got, want := m.links(device), (&Links{2, 2, 50000, map[string]int{results.NVSwitch: 2}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	device.GetFieldValuesFunc = fields(map[uint32][]uint32{nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON: {25000}})
	if got, want := m.links(device), (&Links{3, 0, 25000, map[string]int{results.NVSwitch: 3}}); !reflect.DeepEqual(got, want) {
		t.Errorf("an older driver gave %+v", got)
	}
	if beyond = nvml.ERROR_UNKNOWN; m.links(device) != nil {
		t.Error("a link that cannot be read was passed over")
	}
}

func TestFabric(t *testing.T) {
	const completed = nvml.GPU_FABRIC_STATE_COMPLETED
	for name, c := range map[string]struct {
		info   nvml.GpuFabricInfo
		status nvml.Return
		mask   uint32
		want   *Fabric
	}{
		"a card":      {status: nvml.ERROR_NOT_SUPPORTED, want: &Fabric{State: NoFabric}},
		"no switches": {want: &Fabric{State: NoFabric}},
		"unreadable":  {status: nvml.ERROR_UNKNOWN},
		"waiting":     {info: nvml.GpuFabricInfo{State: nvml.GPU_FABRIC_STATE_IN_PROGRESS}, want: &Fabric{State: Waiting}},
		"refused":     {info: nvml.GpuFabricInfo{State: completed, Status: uint32(nvml.ERROR_TIMEOUT)}, want: &Fabric{State: Refused}},
		"one host":    {info: nvml.GpuFabricInfo{State: completed}, mask: 0b10101010, want: &Fabric{State: Joined}},
		"degraded":    {info: nvml.GpuFabricInfo{State: completed}, mask: 0b10101001, want: &Fabric{State: Degraded}},
		"bad routes":  {info: nvml.GpuFabricInfo{State: completed}, mask: 0b10011010, want: &Fabric{State: Degraded}},
		"a rack":      {info: nvml.GpuFabricInfo{State: completed, ClusterUuid: [16]uint8{0xab}, CliqueId: 7}, want: &Fabric{Joined, "ab000000000000000000000000000000.7"}},
	} {
		m := &manager{has: func(string) bool { return true }, fabricHealth: func(nvml.Device) (uint32, nvml.Return) { return c.mask, nvml.SUCCESS }}
		if got := m.fabric(&mock.Device{GetGpuFabricInfoFunc: func() (nvml.GpuFabricInfo, nvml.Return) { return c.info, c.status }}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOnlyUncorrectedErrorsSinceTheResetAreRead(t *testing.T) {
	status := nvml.SUCCESS
	device := &mock.Device{
		GetFieldValuesFunc:  fields(map[uint32][]uint32{nvml.FI_DEV_NVLINK_LINK_COUNT: {0}}),
		GetRemappedRowsFunc: func() (int, int, bool, bool, nvml.Return) { return 5, 2, true, false, status },
		GetTotalEccErrorsFunc: func(kind nvml.MemoryErrorType, since nvml.EccCounterType) (uint64, nvml.Return) {
			return map[bool]uint64{true: 1, false: 99}[kind == nvml.MEMORY_ERROR_TYPE_UNCORRECTED && since == nvml.VOLATILE_ECC], status
		},
	}
	m := &manager{has: func(symbol string) bool { return symbol == "nvmlDeviceGetRemappedRows" }}
	var read, unread Health
	if m.inspect(device, &read); *read.Uncorrected != 1 || *read.Rows != (Rows{Pending: true}) {
		t.Errorf("got %d and %+v", *read.Uncorrected, read.Rows)
	}
	status = nvml.ERROR_NOT_SUPPORTED
	if m.inspect(device, &unread); unread.Uncorrected != nil || unread.Rows != nil {
		t.Errorf("got %+v", unread)
	}
}
