package netaddr

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"
)

// host reads addresses such as "ib0=10.1.0.1/16@100000", where a speed marks a real NIC.
func host(stack, addresses string) Host {
	h := Host{Stack: stack}
	for entry := range strings.FieldsSeq("lo=::1/128 lo=127.0.0.1/8 " + addresses) {
		name, rest, _ := strings.Cut(entry, "=")
		prefix, speed, hardware := strings.Cut(rest, "@")
		mbps, _ := strconv.Atoi(speed)
		h.Addresses = append(h.Addresses, Address{name, netip.MustParsePrefix(prefix), hardware, mbps})
	}
	return h
}

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct{ first, second, stack, wanted, want string }{
		"one host":           {"eth0=10.0.0.1/24@1000", "eth0=10.0.0.1/24@1000", "a", "", "127.0.0.1 127.0.0.1"},
		"one host, by name":  {"eth0=10.0.0.1/24@1000", "eth0=10.0.0.1/24@1000", "a", "eth0", "10.0.0.1 10.0.0.1"},
		"past Docker":        {"docker0=172.17.0.1/16 e=10.0.0.1/24", "docker0=172.17.0.1/16 e=10.0.0.2/24", "b", "", "10.0.0.1 10.0.0.2"},
		"the faster network": {"e=10.0.0.1/24@1000 ib=10.1.0.1/16@100000", "e=10.0.0.2/24@1000 ib=10.1.0.2/16@100000", "b", "", "10.1.0.1 10.1.0.2"},
		"the common network": {"e=10.0.0.1/24@1000 ib=10.1.0.1/16@100000", "x=10.9.0.1/24@9000 e=10.0.0.2/24@1000", "b", "", "10.0.0.1 10.0.0.2"},
		"routed":             {"cni=10.5.1.1/24 e=10.0.1.1/24@1000", "cni=10.5.2.1/24 e=10.0.2.1/24@1000", "b", "", "10.0.1.1 10.0.2.1"},
		"only IPv6":          {"e=fd00::1/64", "e=fd00::2/64", "b", "", "fd00::1 fd00::2"},
		"by subnet":          {"e=10.0.0.1/24 e=fd00::1/64", "e=10.0.0.2/24 e=fd00::2/64", "b", "fd00::/8", "fd00::1 fd00::2"},
		"no way there":       {"", "", "b", "", "invalid IP invalid IP"},
	} {
		hosts := []Host{host("a", c.first), host(c.stack, c.second)}
		for i := range hosts {
			if c.wanted != "" {
				hosts[i].Addresses, _ = matching(hosts[i].Addresses, c.wanted, "")
			}
		}
		first, _ := decide(hosts).pick(hosts[0])
		second, _ := decide(hosts).pick(hosts[1])
		if got := first.Prefix.Addr().String() + " " + second.Prefix.Addr().String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
