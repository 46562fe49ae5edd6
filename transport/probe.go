package transport

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
)

// Probe says, for people, what a transport has to work with on this host. If it is missing, the
// error says why and how to get it.
func Probe(name string) (string, error) {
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
