//go:build ucx && cgo

package ucx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// path is how UCX is to send through one device.
type path struct {
	settings map[string]string // by their names without UCX_
	inEffect results.RDMA
	striped  bool // over several queue pairs
	warnings []string
}

var (
	starting sync.Mutex
	exported map[string]string // the settings that are in the environment because we put them there
)

// export replaces those. It takes variables, because UCX 1.13 does not pass every setting of a context on to its devices.
func export(settings map[string]string) (err error) {
	for name := range exported {
		err = errors.Join(err, os.Unsetenv("UCX_"+name))
	}
	exported = settings
	for name, value := range settings {
		err = errors.Join(err, os.Setenv("UCX_"+name, value))
	}
	return err
}

// ownSetting looks for UCX's variables that end in a name, as UCX_IB_SL and UCX_RC_SL do. The value is known only if the
// general one alone is set.
func ownSetting(name string) (value *int, set bool) {
	for _, entry := range os.Environ() {
		variable, text, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(variable, "UCX_") || !strings.HasSuffix(variable, "_"+name) || strings.HasSuffix(variable, "_REVERSE_SL") || text == "auto" || text == "default" {
			continue
		}
		number, err := strconv.Atoi(text)
		if variable != "UCX_IB_"+name || err != nil {
			return nil, true
		}
		value, set = &number, true
	}
	return value, set
}

// checkOwnGIDIndex comes before UCX starts, because it leaves out in silence a device that lacks the entry.
func checkOwnGIDIndex(choice nic.Choice) error {
	index, _ := ownSetting("GID_INDEX")
	if index == nil || choice.Host() == nil {
		return nil
	}
	ports := choice.Host().Fit(choice.Host().Ports())
	if named := choice.Host().Named(choice.Named); named != nil {
		ports = []*topology.Port{named}
	}
	var first error
	for _, port := range ports {
		_, err := nic.FindGID(port, *index, "UCX_IB_GID_INDEX")
		if err == nil || port.LinkLayer == "" {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// pathThrough takes each setting from its flag, or else from UCX's own variable, or else as NCCL would have it.
func pathThrough(device string, choice nic.Choice, minorVersion int) (path, error) {
	p, asked := path{settings: map[string]string{}}, choice.RDMA
	var port *topology.Port
	if device != "" {
		port = choice.Host().Port(device)
	}
	if flags := asked.Settings(); port == nil || port.LinkLayer == "" {
		if flags != nil {
			return p, fmt.Errorf("--%s is for RDMA, but UCX is not on an InfiniBand or RoCE port; check UCX_TLS and UCX_NET_DEVICES", flags[0].Name)
		}
		return p, nil
	}
	if own, _ := ownSetting("GID_INDEX"); port.LinkLayer == "Ethernet" {
		asked.GIDIndex = cmp.Or(asked.GIDIndex, own)
	}
	route, err := nic.NewRoute(choice.Host().NCCL, port, false, asked)
	if err != nil {
		return p, err
	}
	p.warnings = slices.Clone(choice.Host().NCCL.Warnings)
	pass := func(name string, flag, usual *int) *int {
		if own, set := ownSetting(name); set && flag == nil {
			return own
		} else if set && own == nil {
			err = fmt.Errorf("a variable of UCX's that ends in _%s would overrule the flag; unset it", name)
		}
		if usual != nil {
			p.settings["IB_"+name] = strconv.Itoa(*usual)
		}
		return usual
	}
	p.inEffect.ServiceLevel = pass("SL", asked.ServiceLevel, &route.ServiceLevel)
	p.inEffect.MTU = pass("PATH_MTU", asked.MTU, asked.MTU)
	if route.Global {
		p.inEffect.GIDIndex = pass("GID_INDEX", asked.GIDIndex, &route.GID.Index)
		p.inEffect.TrafficClass = pass("TRAFFIC_CLASS", asked.TrafficClass, &route.TrafficClass)
	}
	if route.Global && port.LinkLayer == "InfiniBand" {
		p.settings["IB_IS_GLOBAL"] = "y"
	}
	if err != nil {
		return p, err
	}
	// Puts take several paths only with the protocols that came with 1.16, and only as many as they may take rails.
	paths, ownPaths := ownSetting("NUM_PATHS")
	_, ownRails := ownSetting("MAX_RMA_RAILS")
	switch p.striped = route.QueuePairs > 1 && minorVersion >= 16; {
	case asked.QueuePairs == nil && (ownPaths || ownRails):
		p.striped = ownRails && (paths == nil || *paths > 1)
	case p.striped:
		p.settings["IB_NUM_PATHS"], p.settings["MAX_RMA_RAILS"] = strconv.Itoa(route.QueuePairs), strconv.Itoa(route.QueuePairs)
		p.inEffect.QueuePairs = &route.QueuePairs
	case route.QueuePairs == 1:
		p.inEffect.QueuePairs = asked.QueuePairs
	case asked.QueuePairs != nil:
		return p, errors.New("--qps needs UCX 1.16 or newer; --transport verbs has it")
	default:
		p.warnings = append(p.warnings, "UCX before 1.16 cannot follow NCCL_IB_QPS_PER_CONNECTION; --transport verbs can")
	}
	if asked.MTU != nil && *asked.MTU < 512 {
		return p, errors.New("UCX takes no --mtu below 512")
	}
	return p, nil
}
