package transport

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
)

// Probe says, for people, what a transport has to work with on this host. If it is missing, the
// error says why and how to get it. For "auto" it names the transport between hosts, and fails if the host has an active
// RDMA port that none can use.
func Probe(name string) (string, error) {
	if name == "auto" {
		return probeAuto()
	}
	k, err := find(name)
	if err != nil {
		return "", err
	}
	return k.probe()
}

func probeShared() (string, error) {
	segment, err := sys.NewSegment(1)
	if err != nil {
		return "", err
	}
	return "built in", segment.Close()
}

func probeTCP() (string, error) {
	addresses, err := netaddr.Local()
	var found []string
	for _, address := range addresses {
		found = append(found, fmt.Sprintf("%s %s", address.Interface, address.Prefix))
	}
	return "built in: " + strings.Join(found, ", "), err
}
