package netaddr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/sys"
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
	encoded, _ := json.Marshal(own) // nothing in it can fail to marshal
	parts, err := fabric.Agree(job.AllGather, encoded, err)
	if err != nil {
		return Address{}, err
	}
	var hosts []Host // each once, however many ranks it has
	numbers := map[string]int{}
	for _, part := range parts {
		if _, known := numbers[string(part)]; known {
			continue
		}
		numbers[string(part)], hosts = len(hosts), append(hosts, Host{})
		if err := json.Unmarshal(part, &hosts[len(hosts)-1]); err != nil {
			return Address{}, err
		}
	}
	address, err := choose(hosts, numbers[string(encoded)])
	if err != nil {
		return address, fmt.Errorf("rank %d %w", job.Rank(), err)
	}
	return address, nil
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

// choose takes loopback if there is one host. Otherwise it takes the best subnet that all hosts are
// on, and failing that, as in a routed network, each host's own best address.
func choose(hosts []Host, index int) (Address, error) {
	oneHost := !slices.ContainsFunc(hosts, func(h Host) bool { return h.Stack != hosts[0].Stack })
	owners := map[netip.Addr]string{}
	for _, host := range hosts {
		for _, address := range host.Addresses {
			ip := address.Prefix.Addr()
			if owner, taken := owners[ip]; !taken {
				owners[ip] = host.Stack
			} else if owner != host.Stack {
				owners[ip] = "" // every host with Docker has a 172.17.0.1, which leads nowhere
			}
		}
	}
	usable := func(host Host) []Address {
		addresses := slices.DeleteFunc(slices.Clone(host.Addresses), func(a Address) bool {
			return owners[a.Prefix.Addr()] == "" || a.Prefix.Addr().IsLoopback() && !oneHost
		})
		slices.SortStableFunc(addresses, better)
		return addresses
	}
	own := usable(hosts[index])
	if len(own) == 0 {
		return Address{}, errors.New("has no address that other hosts could reach")
	}
	for _, candidate := range usable(hosts[0]) {
		onSubnet := func(a Address) bool { return a.Prefix.Masked() == candidate.Prefix.Masked() }
		if !slices.ContainsFunc(hosts, func(h Host) bool { return !slices.ContainsFunc(usable(h), onSubnet) }) {
			return own[slices.IndexFunc(own, onSubnet)], nil
		}
	}
	return own[0], nil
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
