//go:build cgo

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// usablePorts lists the active ports that this process can open. A container may see others in sysfs.
func usablePorts(host *topology.Host) (names []string, err error) {
	err = onActivePorts(host, func(d *device) { names = append(names, d.port.Name()) })
	return names, err
}

// Usable says why this host has no port for the transport, whatever the settings.
func Usable() error {
	_, err := usablePorts(topology.Read(topology.Sysfs))
	return err
}

// Probe lists the ports that ranks would take, with their settings. It fails if a setting cannot take effect on one.
func Probe(choice nic.Choice) (string, error) {
	host := topology.Read(topology.Sysfs)
	var usable []*topology.Port
	described, problems := map[*topology.Port]string{}, map[*topology.Port]error{}
	err := onActivePorts(host, func(d *device) {
		usable = append(usable, d.port)
		route, err := d.routeBy(host.NCCL, choice.RDMA)
		mtu, tooLarge := d.mtu(choice.RDMA.MTU)
		settings := route.Settings()
		settings.MTU = &mtu
		var words []string
		for _, setting := range settings.Settings() {
			words = append(words, setting.String())
		}
		described[d.port], problems[d.port] = fmt.Sprintf("%s (%s)", d.port.Name(), strings.Join(words, ", ")), cmp.Or(err, tooLarge)
	})
	if err != nil {
		return "", err
	}
	var lines []string
	taken := host.Fit(usable)
	if why := host.LeftOut(taken[0]); why != "" {
		return "", errors.New("no active port can be used: " + taken[0].Name() + " is active, but " + why)
	}
	for _, port := range taken {
		if problems[port] != nil {
			return "", problems[port]
		}
		lines = append(lines, described[port])
	}
	return strings.Join(lines, ", "), nil
}
