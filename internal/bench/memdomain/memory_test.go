package memdomain

import (
	"errors"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/ginbench/ginbench/internal/transport/fabric"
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

func TestForeignHostMemoryIsFoundInTheMappings(t *testing.T) {
	const mappings = `1000-3000 rw-p 00000000 00:00 0
Size:                  8 kB
VmFlags: rd wr mr mw me ac
3000-4000 ---p 00000000 00:00 0
VmFlags: mr mw me
200000-400000 rw-s 00000000 00:10 7 /memfd:pages (deleted)
VmFlags: rd wr sh mr mw me ms de ht
`
	host, huge := Attributes{Host, 0x1000, 0x2000, fabric.OnHost, true}, Attributes{Huge, 0x200000, 0x200000, fabric.OnHost, true}
	for address, want := range map[uintptr]Attributes{0: {}, 0x1000: host, 0x2fff: host, 0x3000: {}, 0x3fffff: huge, 0x400000: {}} {
		if found, err := findMapping(mappings, address); found != want || errors.Is(err, ErrUnknown) != (want == Attributes{}) {
			t.Errorf("%#x: got %+v and %v, want %+v", address, found, err, want)
		}
	}
}
