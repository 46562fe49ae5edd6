package topology

import (
	"fmt"
	"net/netip"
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
