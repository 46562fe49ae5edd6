// Package netaddr lists the addresses by which other hosts might reach this one, and chooses among them.
package netaddr

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/ginbench/ginbench/internal/sys/topology"
)

// Address is one address of a network interface, with the length of its subnet.
type Address struct {
	Interface string
	Prefix    netip.Prefix
	Hardware  bool // a NIC is behind it, perhaps through a bond or a VLAN
	Mbps      int  // 0 if unknown
}

// Local lists the addresses of the interfaces that are up. It leaves out IPv6 link-local addresses,
// which mean nothing without the name of an interface on the other host.
func Local() ([]Address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list network interfaces: %w", err)
	}
	var addresses []Address
	host := topology.Bare(topology.Sysfs)
	for _, candidate := range interfaces {
		if candidate.Flags&net.FlagUp == 0 {
			continue
		}
		assigned, err := candidate.Addrs()
		if err != nil {
			return nil, fmt.Errorf("list the addresses of %s: %w", candidate.Name, err)
		}
		link := host.Interface(candidate.Name)
		for _, address := range assigned {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
				addresses = append(addresses, Address{candidate.Name, prefix, link.Hardware, int(1000 * link.Gbps)})
			}
		}
	}
	return addresses, nil
}

// Listen opens a TCP port, and lists the addresses at which other hosts might reach it.
func Listen() (listener net.Listener, at []netip.AddrPort, err error) {
	addresses, err := Local()
	if err != nil {
		return nil, nil, err
	}
	if listener, err = net.Listen("tcp", ":0"); err != nil {
		return nil, nil, err
	}
	for _, address := range addresses {
		if ip := address.Prefix.Addr(); !ip.IsLoopback() {
			at = append(at, netip.AddrPortFrom(ip, listener.Addr().(*net.TCPAddr).AddrPort().Port()))
		}
	}
	return listener, at, nil
}
