package sys

import (
	"fmt"
	"os"
	"strings"
)

// BootID is the same for all processes under one kernel, so for all that compete for its CPUs and
// memory, even if containers give them different host names.
func BootID() string { return readLine("/proc/sys/kernel/random/boot_id") }

// KernelRelease is what uname -r prints.
func KernelRelease() string { return readLine("/proc/sys/kernel/osrelease") }

// Governor names a CPU's frequency governor, or is empty where there is none.
func Governor(cpu int) string {
	return readLine(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu))
}

// CPUModel names the processor. Arm kernels give only numbers for its maker and part.
func CPUModel() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	first, _, _ := strings.Cut(string(text), "\n\n")
	var model []string
	for line := range strings.Lines(first) {
		key, value, _ := strings.Cut(line, ":")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); key {
		case "model name":
			return value
		case "CPU implementer", "CPU part":
			model = append(model, key, value)
		}
	}
	return strings.Join(model, " ")
}

func readLine(name string) string {
	text, _ := os.ReadFile(name)
	return strings.TrimSpace(string(text))
}
