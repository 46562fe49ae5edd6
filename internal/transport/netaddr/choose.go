package netaddr

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Host is a network stack and its addresses.
type Host struct {
	Stack     string // equal for ranks that reach each other by loopback
	Addresses []Address
}

// Choose agrees, collectively, on the address that each rank uses, and returns this rank's. wanted
// is the name of an interface, an address or a subnet, or is empty.
func Choose(job fabric.Job, wanted string) (Address, error) {
	namespace, _ := os.Readlink("/proc/self/ns/net")
	own := Host{Stack: job.Host(job.Rank()) + sys.BootID() + namespace}
	var err error
	if own.Addresses, err = Local(); err == nil && wanted != "" {
		own.Addresses, err = matching(own.Addresses, wanted, job.Host(job.Rank()))
	}
	var d decision
	if _, err = fabric.Agree(job.AllGather, nil, err); err == nil {
		d, err = fabric.AllReduce(job, own, decide) // on rank 0, so that no other needs every host's addresses
	}
	if err != nil {
		return Address{}, err
	}
	address, found := d.pick(own)
	if !found {
		return address, fmt.Errorf("rank %d has no address that other hosts could reach", job.Rank())
	}
	return address, nil
}

// Own gives this rank's entry of a list with commas, which the ranks of each host take in turn.
func Own(job fabric.Job, list string) string {
	entries, place := strings.Split(list, ","), 0
	for rank := range job.Rank() {
		if job.Host(rank) == job.Host(job.Rank()) {
			place++
		}
	}
	return strings.TrimSpace(entries[place%len(entries)])
}

// Reaching names the interfaces that have, on some host, an address at which the others may reach it.
func Reaching(hosts []Host) (names []string) {
	d := decide(hosts)
	for _, host := range hosts {
		for _, address := range d.usable(host) {
			if !slices.Contains(names, address.Interface) {
				names = append(names, address.Interface)
			}
		}
	}
	return names
}

func matching(all []Address, wanted, host string) (matches []Address, err error) {
	subnet, _ := netip.ParsePrefix(wanted)
	var offered []string
	for _, address := range all {
		ip := address.Prefix.Addr()
		if address.Interface == wanted || subnet.Contains(ip) || ip.String() == wanted {
			matches = append(matches, address)
		}
		offered = append(offered, address.Interface+" "+address.Prefix.String())
	}
	if matches == nil {
		return nil, fmt.Errorf("host %s has no interface %q that is up; it has %s", host, wanted, strings.Join(offered, ", "))
	}
	return matches, nil
}

// decision is what a rank must know of the other hosts to pick its own address.
type decision struct {
	OneHost   bool
	Ambiguous map[netip.Addr]bool // every host with Docker has a 172.17.0.1, which leads nowhere
	Subnet    netip.Prefix        // the best that all hosts are on, if there is one
}

func decide(hosts []Host) decision {
	d := decision{OneHost: !slices.ContainsFunc(hosts, func(h Host) bool { return h.Stack != hosts[0].Stack }), Ambiguous: map[netip.Addr]bool{}}
	owners := map[netip.Addr]string{}
	for _, host := range hosts {
		for _, address := range host.Addresses {
			ip := address.Prefix.Addr()
			if owner, taken := owners[ip]; !taken {
				owners[ip] = host.Stack
			} else if owner != host.Stack {
				d.Ambiguous[ip] = true
			}
		}
	}
	for _, candidate := range d.usable(hosts[0]) {
		subnet := candidate.Prefix.Masked()
		if !slices.ContainsFunc(hosts, func(h Host) bool { return !slices.ContainsFunc(d.usable(h), on(subnet)) }) {
			d.Subnet = subnet
			break
		}
	}
	return d
}

func on(subnet netip.Prefix) func(Address) bool {
	return func(a Address) bool { return a.Prefix.Masked() == subnet }
}

// usable lists a host's addresses that the others may reach, best first.
func (d decision) usable(host Host) []Address {
	addresses := slices.DeleteFunc(slices.Clone(host.Addresses), func(a Address) bool {
		return d.Ambiguous[a.Prefix.Addr()] || a.Prefix.Addr().IsLoopback() && !d.OneHost
	})
	slices.SortStableFunc(addresses, better)
	return addresses
}

// pick takes loopback if there is one host. Otherwise it takes the best subnet that all hosts are
// on, and failing that, as in a routed network, the host's own best address.
func (d decision) pick(host Host) (_ Address, found bool) {
	own := d.usable(host)
	if len(own) == 0 {
		return Address{}, false
	}
	return own[max(0, slices.IndexFunc(own, on(d.Subnet)))], true
}

func better(a, b Address) int {
	first := func(x, y bool) int {
		if x == y {
			return 0
		} else if x {
			return -1
		}
		return 1
	}
	x, y := a.Prefix.Addr(), b.Prefix.Addr()
	return cmp.Or(first(x.IsLoopback(), y.IsLoopback()), first(!x.IsLinkLocalUnicast(), !y.IsLinkLocalUnicast()),
		first(a.Hardware, b.Hardware), cmp.Compare(b.Mbps, a.Mbps), first(x.Is4(), y.Is4()))
}
