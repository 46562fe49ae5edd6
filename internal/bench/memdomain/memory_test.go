package memdomain

import (
	"fmt"
	"testing"
	"testing/fstest"
)

// The rest of this package is tested by internal/bench/check, on every real transport.

func TestLocality(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }
	sysfs := fstest.MapFS{
		"class/infiniband/mlx5_0/device/numa_node": file("10"), "class/net/eth0/device/numa_node": file("-1"),
		"class/infiniband/efa_0/device/numa_node": file("0"), "bus/pci/devices/0000:1b:00.0/numa_node": file("2"),
		"devices/system/node/node0/distance": file("10 21 32"), "devices/system/node/node2/distance": file("21 10 33"),
		"devices/system/node/node10/distance": file("32 33 10"), "devices/system/cpu/cpu5/node2/cpulist": file("4-7"),
	}
	number := func(n *int) string {
		if n == nil {
			return "?"
		}
		return fmt.Sprint(*n)
	}
	for device, want := range map[string]string{"mlx5_0": "10 33", "efa_0-rdm": "0 21", "0000:1B:00.0": "2 10", "eth0": "? ?", "lo": "? ?", "": "? ?"} {
		if l := locate(sysfs, device, 5); number(l.Node)+" "+number(l.Distance) != want {
			t.Errorf("%q is on node %s at distance %s, want %s", device, number(l.Node), number(l.Distance), want)
		}
	}
}
