package doctor

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ginbench/ginbench/internal/sys/topology"
)

// From the kernel's pci_regs.h.
const (
	firstExtendedCapability = 0x100
	acsCapability           = 0x0d
	acsRedirects            = 0x04 | 0x08 // of requests, and of completions
	acsDirectTranslated     = 0x40
)

// acsControl is 0 for a port without ACS. Only root may read past the first 64 bytes. It follows the list, since
// reading all of a port's configuration is slow, and upsets some chips.
func acsControl(port *topology.Device) (control uint16, known bool) {
	file, err := os.OpenFile(filepath.Join(port.Dir, "config"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return 0, false
	}
	defer func() { _ = file.Close() }()
	var entry [8]byte // a header, and for ACS the words of capability and control
	offset := int64(firstExtendedCapability)
	for range 4096 / len(entry) { // more would be a loop
		_, err := file.ReadAt(entry[:], offset)
		header := binary.LittleEndian.Uint32(entry[:])
		if err != nil || header == 1<<32-1 {
			break
		}
		if header&0xffff == acsCapability {
			return binary.LittleEndian.Uint16(entry[6:]), true
		}
		offset = int64(header >> 20 & 0xffc)
		if offset < firstExtendedCapability {
			return 0, offset == 0
		}
	}
	return 0, false
}

// peerPorts lists the switches' downstream ports that lie between a GPU and another endpoint. Traffic that crosses
// a root port goes by the CPU anyway.
func peerPorts(all []endpoint) (ports []*topology.Device, serves map[*topology.Device][]string) {
	serves = map[*topology.Device][]string{}
	for _, a := range all {
		for _, b := range all {
			shared := 0
			for shared < min(len(a.path), len(b.path)) && a.path[shared] == b.path[shared] {
				shared++
			}
			for i := len(a.path) - 2; (a.gpu || b.gpu) && shared >= 2 && i >= shared; i -= 2 {
				port := a.path[i]
				if serves[port] == nil {
					ports = append(ports, port)
				}
				if !slices.Contains(serves[port], a.name) {
					serves[port] = append(serves[port], a.name)
				}
			}
		}
	}
	return ports, serves
}

func (n *node) checkACS() {
	all := n.endpoints()
	ports, serves := peerPorts(all)
	switch {
	case ports == nil:
		n.skip(acs, "found no GPU that shares a PCIe switch with a NIC or another GPU")
		return
	case n.virtual():
		n.skip(acs, "a virtual machine needs ACS, and cannot see its host's switches")
		return
	case slices.ContainsFunc(all, endpoint.onGrace):
		n.skip(acs, "on NVIDIA's CPUs, the right setting depends on the platform")
		return
	}
	var redirecting, behind, unread, translated []string
	for _, port := range ports {
		switch control, known := acsControl(port); {
		case !known:
			unread = append(unread, port.Address)
		case control&acsRedirects == 0:
		case control&acsDirectTranslated != 0:
			translated = append(translated, port.Address)
		default:
			redirecting, behind = append(redirecting, port.Address), append(behind, serves[port]...)
		}
	}
	slices.Sort(behind)
	if redirecting != nil {
		n.find(acs, drain, strings.Join(slices.Compact(behind), ","), "ACS redirects peer traffic at "+some(redirecting), "no redirect on bare metal",
			"turn ACS off in the BIOS, or for each port: setpci -s ADDRESS ECAP_ACS+0x6.w=0000")
	}
	n.skipSome(acs, "cannot read the configuration, which takes root, of", unread)
	n.skipSome(acs, "ACS is on, but lets devices with ATS through, at", translated)
}
