package topology

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
)

// GID is an entry of a port's table of addresses.
type GID struct {
	Index   int
	Address netip.Addr // on RoCE, an IP address of the port's interface
	Version int        // of RoCE; 0 on InfiniBand
}

func (g GID) String() string {
	if g.Version == 0 {
		return fmt.Sprintf("GID %d (%s)", g.Index, g.Address)
	}
	return fmt.Sprintf("GID %d (%s, RoCE v%d)", g.Index, g.Address, g.Version)
}

// GIDs lists the entries that are in use. In a container, those of other containers cannot be read.
func (p *Port) GIDs() (gids []GID) {
	unused := []netip.Addr{netip.IPv6Unspecified(), netip.MustParseAddr("fe80::")}
	for index := 0; exists(p.Dir, "gids", strconv.Itoa(index)); index++ {
		address, err := netip.ParseAddr(Text(p.Dir, "gids", strconv.Itoa(index)))
		if err != nil || slices.Contains(unused, address) {
			continue
		}
		gid := GID{Index: index, Address: address.Unmap()}
		if p.LinkLayer == "Ethernet" {
			gid.Version = map[string]int{"IB/RoCE v1": 1, "RoCE v1": 1, "RoCE v2": 2}[Text(p.Dir, "gid_attrs/types", strconv.Itoa(index))]
		}
		gids = append(gids, gid)
	}
	return gids
}

// HasPeerMemory reports whether one of the modules is loaded through which NCCL lets a NIC reach GPU memory.
func (h *Host) HasPeerMemory() bool {
	return slices.ContainsFunc([]string{"module/nvidia_peermem", "module/nv_peer_mem", "module/efa_nv_peermem",
		"kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc"}, func(path string) bool { return exists(filepath.Join(h.Root, path)) })
}
