// Package transport opens the path over which a job's ranks exchange data. Pass the result to gin.Open.
package transport

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport/internal/nic"
	"github.com/ginbench/ginbench/transport/internal/ofi"
	"github.com/ginbench/ginbench/transport/internal/shm"
	"github.com/ginbench/ginbench/transport/internal/tcp"
	"github.com/ginbench/ginbench/transport/internal/ucx"
	"github.com/ginbench/ginbench/transport/internal/verbs"
)

// Options choose a transport. They must be the same on every rank.
type Options struct {
	// Name is "shm", "tcp", "verbs", "ofi" or "ucx", which is then used for every peer and never falls back.
	// With "auto" or no name, ranks that share memory use shm, and others an RDMA NIC. They use tcp only if no host
	// has an active RDMA port. See [ErrRDMAUnusable].
	Name string
	// Interface is the network interface for tcp: a name, an address, or a subnet such as
	// 10.1.0.0/16, or a list with commas that each host's ranks take in turn. With "auto" it also rules out RDMA.
	Interface string
	// DeviceMemory narrows libfabric, named or chosen, to the providers that can register GPU memory.
	DeviceMemory bool
	// NIC is the device for verbs, ofi and ucx, such as mlx5_0, or a list with commas that each host's ranks take in turn.
	// Without it, each rank takes the nearest of those that NCCL_IB_HCA and the library's own variables allow.
	NIC string
	// RDMA has settings for verbs and ucx. One that is nil follows NCCL's variables and nccl.conf.
	RDMA results.RDMA
	// NoRDMA has "auto" take tcp between hosts, whatever NICs they have.
	NoRDMA bool
	// GPU is the PCI address of this rank's GPU, if it has one. Unlike the rest, it differs between ranks.
	GPU string
}

// settings are the options, with the choice of a NIC that they lead to.
type settings struct {
	Options
	choice nic.Choice
}

// Domain is an open transport.
type Domain fabric.Handle

// Open opens a transport on every rank of a joined job. It is collective.
func Open(job *launch.Job, options Options) (_ *Domain, err error) {
	s := settings{Options: options}
	s.Interface = netaddr.Own(job, options.Interface) // here, since a group does not know its ranks' places on their hosts
	if slices.Contains(Takes(options.Name), "nic") {
		if s.choice, err = nic.NewChoice(job, topology.Sysfs, options.NIC, options.GPU); err != nil {
			return nil, err
		}
	}
	s.choice.RDMA = options.RDMA
	if options.NIC != "" {
		ofi.IgnoreDeviceVariables()
	}
	if err := checkRDMA(options.RDMA); err != nil {
		return nil, err
	}
	domain, err := open(job, s)
	if err != nil {
		return nil, err
	}
	handle := fabric.NewHandle(job, domain)
	handle.SetOpener(func(group fabric.Job, name string) (fabric.Domain, error) {
		s.Name = name
		return open(group, s)
	})
	return (*Domain)(handle), nil
}

func checkRDMA(asked results.RDMA) error {
	limits := map[string][2]int{"gid_index": {0, 255}, "tclass": {0, 255}, "sl": {0, 15}, "mtu": {256, 4096}, "qps": {1, nic.MaxQueuePairs}}
	for _, s := range asked.Settings() {
		if limit := limits[s.Name]; s.Value < limit[0] || s.Value > limit[1] || s.Name == "mtu" && s.Value&(s.Value-1) != 0 {
			return fmt.Errorf("there is no RDMA path with %s", s)
		}
	}
	return nil
}

// kind is a transport that can be asked for by name.
type kind struct {
	name  string
	takes []string // see Takes
	probe func() (string, error)
	open  func(fabric.Job, settings) (fabric.Domain, error)
}

var rdmaSettings = []string{"nic", "gid_index", "tclass", "sl", "mtu", "qps"}

// verbs comes last, since a libfabric or UCX that brings its own libibverbs finds no NIC once another has been loaded.
var kinds = []kind{
	{"shm", nil, probeShared, func(job fabric.Job, _ settings) (fabric.Domain, error) { return openShared(job) }},
	{"tcp", []string{"interface"}, probeTCP, func(job fabric.Job, o settings) (fabric.Domain, error) { return tcp.Open(job, o.Interface) }},
	{"ofi", []string{"nic"}, func() (string, error) { return ofi.Probe(ofi.Selection{}) },
		func(job fabric.Job, o settings) (fabric.Domain, error) {
			return ofi.Open(job, ofi.Selection{DeviceMemory: o.DeviceMemory, Choice: o.choice})
		}},
	{"ucx", rdmaSettings, func() (string, error) { return ucx.Probe(false) },
		func(job fabric.Job, o settings) (fabric.Domain, error) { return openUCX(job, o.choice) }},
	{"verbs", rdmaSettings, func() (string, error) { return verbs.Probe(nic.Choice{}) },
		func(job fabric.Job, o settings) (fabric.Domain, error) { return verbs.Open(job, o.choice) }},
}

// Takes lists the settings of Options that a transport follows, by the names of ginbench's flags, such as "nic" and
// "gid_index". For "auto" they are those of any transport.
func Takes(name string) (settings []string) {
	for _, k := range kinds {
		if k.name == name || name == "" || name == "auto" {
			settings = append(settings, k.takes...)
		}
	}
	slices.Sort(settings)
	return slices.Compact(settings)
}

// openUCX has verbs check an MTU, since UCX would take one that the port does not have.
func openUCX(job fabric.Job, choice nic.Choice) (fabric.Network, error) {
	network, err := ucx.Open(job, choice)
	if err != nil || choice.RDMA.MTU == nil {
		return network, err
	}
	if _, err = fabric.Agree(job.AllGather, nil, errorOf(verbs.Probe(choice))); err != nil {
		return nil, errors.Join(err, network.Close())
	}
	return network, nil
}

// Names lists the transports that Options and Probe take, whether or not this host has them.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

func find(name string) (kind, error) {
	for _, k := range kinds {
		if k.name == name {
			return k, nil
		}
	}
	return kind{}, errors.New("not part of this version of ginbench")
}

func open(job fabric.Job, options settings) (domain fabric.Domain, err error) {
	if options.Name == "" || options.Name == "auto" {
		return openBest(job, options)
	}
	k, err := find(options.Name)
	if err == nil {
		domain, err = k.open(job, options)
	}
	if err != nil {
		return nil, fmt.Errorf("transport %s: %w", options.Name, err)
	}
	return domain, nil
}

func openShared(job fabric.Job) (fabric.Domain, error) {
	local, err := shm.Open(job)
	if err != nil {
		return nil, err
	}
	for rank := range job.Size() {
		if !local.Shares(0, rank) {
			return nil, errors.Join(fmt.Errorf("%s and %s do not share memory", fabric.Peer(job, 0, ""), fabric.Peer(job, rank, "")), local.Close())
		}
	}
	return local, nil
}

// Description says what an open transport runs on.
type Description struct {
	// Name is that of the transport. With shm within hosts and a network between, it is like "shm+tcp".
	Name string
	// Provider is tcp's interface, libfabric's provider or UCX's transports. UCX chooses those when
	// data first moves.
	Provider string
	Library  string // its name and version, if there is one
}

// Describe must not be called while another goroutine is using the transport.
func (d *Domain) Describe() Description {
	traits := (*fabric.Handle)(d).Domain().Traits()
	return Description{traits.Name, traits.Provider, traits.Library}
}

// Close releases the transport. Close whatever was opened on it first.
func (d *Domain) Close() error { return (*fabric.Handle)(d).Domain().Close() }
