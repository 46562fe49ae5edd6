package nic

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/ncclconf"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

// Route is how a rank sends through an InfiniBand or RoCE port. What no flag asks for is as NCCL would have it.
type Route struct {
	GID          topology.GID
	Global       bool // packets carry the GID and the traffic class even within a subnet
	TrafficClass int
	ServiceLevel int
	QueuePairs   int

	PartitionIndex      int
	AckTimeout, Retries int // a try lasts 4.096 µs times 2 to the power of AckTimeout
	RelaxedOrdering     bool
	ECE                 bool // Enhanced Connection Establishment
}

// MaxQueuePairs is NCCL's limit for one connection.
const MaxQueuePairs = 128

// NewRoute fails, with the setting's name, if one cannot take effect on the port. Some ports, such as those of
// InfiniBand's virtual functions, allow only global routing.
func NewRoute(config ncclconf.Config, port *topology.Port, onlyGlobal bool, asked results.RDMA) (Route, error) {
	var problems []error
	// number gives the flag, or else the first of the variables that is set, or else the usual value.
	number := func(flag *int, usual, least, most int, variables ...string) int {
		for _, name := range variables {
			if flag == nil {
				var err error
				flag, err = config.Integer(name, least, most)
				problems = append(problems, err)
			}
		}
		return *cmp.Or(flag, &usual)
	}
	r := Route{
		Global:          port.LinkLayer == "Ethernet" || onlyGlobal || asked.GIDIndex != nil,
		TrafficClass:    number(asked.TrafficClass, 0, 0, 255),
		ServiceLevel:    number(asked.ServiceLevel, 0, 0, 15, "NCCL_IB_SL"),
		QueuePairs:      number(asked.QueuePairs, 1, 1, MaxQueuePairs, "NCCL_IB_QPS_PER_CONNECTION"),
		PartitionIndex:  number(nil, 0, 0, 1<<16-1, "NCCL_IB_PKEY"),
		AckTimeout:      number(nil, 20, 0, 1<<30, "NCCL_IB_TIMEOUT"),
		Retries:         min(number(nil, 7, 0, 1<<30, "NCCL_IB_RETRY_CNT"), 7),
		RelaxedOrdering: number(nil, 2, 0, 2, "NCCL_IB_PCI_RELAXED_ORDERING") != 0,
		ECE:             number(nil, 1, 0, 1<<30, "NCCL_IB_ECE_ENABLE") != 0,
	}
	if port.LinkLayer == "Ethernet" { // NCCL sets no class on InfiniBand
		r.TrafficClass = number(asked.TrafficClass, 0, 0, 255, "NCCL_GIN_IB_TC", "NCCL_IB_TC")
	}
	if asked.TrafficClass != nil && !r.Global {
		problems = append(problems, fmt.Errorf("--tclass has no effect on the InfiniBand port %s, unless --gid_index asks for global routing; its lanes are chosen by --sl", port.Name()))
	}
	var err error
	r.GID, err = chooseGID(config, port, asked.GIDIndex)
	return r, errors.Join(append(problems, err)...)
}

// Settings leaves out the MTU, which only the library can tell.
func (r Route) Settings() results.RDMA {
	settings := results.RDMA{GIDIndex: &r.GID.Index, ServiceLevel: &r.ServiceLevel, QueuePairs: &r.QueuePairs}
	if r.Global {
		settings.TrafficClass = &r.TrafficClass
	}
	return settings
}

func chooseGID(config ncclconf.Config, port *topology.Port, asked *int) (topology.GID, error) {
	var index int
	var source string
	var err error
	switch {
	case asked != nil:
		index, source = *asked, "--gid_index"
	case port.LinkLayer == "Ethernet":
		index, source, err = indexOnRoCE(config, port.GIDs())
	default:
		index, err = indexOnInfiniBand(config, port.GIDs())
	}
	if err != nil {
		return topology.GID{}, err
	}
	return FindGID(port, index, source)
}

// FindGID names, in its error, the setting that asked for the index, if one did.
func FindGID(port *topology.Port, index int, setting string) (topology.GID, error) {
	var others []string
	for _, gid := range port.GIDs() {
		if gid.Index == index {
			return gid, nil
		}
		others = append(others, gid.String())
	}
	if setting != "" {
		setting = ", which " + setting + " asks for,"
	}
	return topology.GID{}, fmt.Errorf("GID index %d of %s%s is empty; the port has %s", index, port.Name(), setting,
		cmp.Or(strings.Join(others, ", "), "no GID, so bring its interface up and give it an IP address"))
}

// RouterLID is the LID by which another InfiniBand subnet reaches a GID, or 0 if it has none.
func RouterLID(gid netip.Addr) int {
	bytes := gid.As16()
	return int(bytes[4])<<8 | int(bytes[5])
}

// indexOnInfiniBand ignores NCCL_IB_GID_INDEX, as NCCL does. Many scripts set that on every kind of fabric.
func indexOnInfiniBand(config ncclconf.Config, gids []topology.GID) (int, error) {
	index := 1
	set, err := config.Integer("NCCL_IB_ROUTABLE_FLID_GID_INDEX", 0, 255)
	if set != nil {
		index = *set
	}
	if slices.ContainsFunc(gids, func(g topology.GID) bool { return g.Index == index && RouterLID(g.Address) != 0 }) {
		return index, err
	}
	return 0, err
}

// indexOnRoCE takes the first routable address of the wanted family and range, of the wanted version of RoCE if it can.
func indexOnRoCE(config ncclconf.Config, gids []topology.GID) (index int, source string, err error) {
	if set, err := config.Integer("NCCL_IB_GID_INDEX", 0, 255); err != nil {
		return 0, "", err
	} else if set != nil {
		setting, _ := config.Lookup("NCCL_IB_GID_INDEX")
		return *set, setting.String(), nil
	}
	usual := 2
	version, err := config.Integer("NCCL_IB_ROCE_VERSION_NUM", 1, 2)
	if err != nil {
		return 0, "", err
	}
	family, _ := config.Lookup("NCCL_IB_ADDR_FAMILY")
	fit := slices.DeleteFunc(slices.Clone(gids), func(g topology.GID) bool {
		return g.Address.Is6() != (family.Value == "AF_INET6") || g.Address.Is6() && g.Address.IsLinkLocalUnicast()
	})
	if span, _ := config.Lookup("NCCL_IB_ADDR_RANGE"); span.Value != "" {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(span.Value))
		if err != nil {
			return 0, "", fmt.Errorf("%s: want a subnet such as 10.1.0.0/16", span)
		}
		fit = slices.DeleteFunc(fit, func(g topology.GID) bool { return !prefix.Contains(g.Address) })
		if len(fit) == 0 {
			return 0, "", fmt.Errorf("%s: the port has no GID in that range, of the family that NCCL_IB_ADDR_FAMILY asks for", span)
		}
	}
	if len(fit) == 0 {
		return 0, "", nil
	}
	return fit[max(0, slices.IndexFunc(fit, func(g topology.GID) bool { return g.Version == *cmp.Or(version, &usual) }))].Index, "", nil
}
