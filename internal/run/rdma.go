package run

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/transport"
)

// open falls back on TCP where the RDMA ports cannot be used, since a back end such as NCCL needs a transport only for
// barriers. checkPath sees that no figure is then taken on it.
func (r *rank) open(options transport.Options) (*transport.Domain, error) {
	domain, err := r.openTransport(options)
	if !errors.Is(err, transport.ErrRDMAUnusable) {
		return domain, err
	}
	r.rdmaUnusable, options.NoRDMA = err, true
	if domain, err = r.openTransport(options); err != nil {
		return nil, errors.Join(r.rdmaUnusable, err)
	}
	return domain, nil
}

// checkPath refuses to measure a transport if the user must have meant another.
func (r *rank) checkPath(name string) error {
	overTCP, asked := strings.HasSuffix(name, "tcp"), r.RDMA.Settings()
	switch {
	case overTCP && r.Transport.Name != "tcp" && r.rdmaUnusable != nil:
		return r.rdmaUnusable
	case overTCP && r.NIC != "":
		return errors.New("--nic names an RDMA device, but no host has an active one; use --interface for tcp, or name --transport ofi or ucx")
	case overTCP && asked != nil:
		return fmt.Errorf("--%s is for RDMA, but no host has an active RDMA port", asked[0].Name)
	case overTCP && r.Transport.IsAuto() && r.Interface == "":
		if why := whyNoRDMA(topology.Read(topology.Sysfs)); why != "" {
			r.recorder.Warn("measuring TCP, because no RDMA port is active: " + why)
		}
	case name == "nccl":
		return r.checkNCCLPath()
	case name != "shm" && name != "cuda":
	case asked != nil:
		return fmt.Errorf("--%s is for RDMA, but the ranks share memory; add --transport verbs to use the NIC", asked[0].Name)
	case r.NIC != "":
		r.recorder.Warn("--nic is unused, because the ranks share memory; add --transport verbs to use it")
	}
	return nil
}

// whyNoRDMA gives nothing for a host that shows no sign of an RDMA NIC.
func whyNoRDMA(host *topology.Host) string {
	if ports := host.Ports(); len(ports) > 0 {
		return ports[0].Name() + " is " + ports[0].State
	}
	if card := host.InfiniBandCard(); card != "" {
		return "the InfiniBand card at " + card + " has no RDMA device here; load its driver, such as mlx5_ib, or give the device to the container"
	}
	return ""
}

// bindNCCL passes the flags on to NCCL, through its variables. NCCL is given all the NICs of a list, and takes the nearest.
func (r *rank) bindNCCL() (err error) {
	for name, value := range map[string]*int{"NCCL_IB_GID_INDEX": r.RDMA.GIDIndex, "NCCL_IB_TC": r.RDMA.TrafficClass, "NCCL_GIN_IB_TC": r.RDMA.TrafficClass,
		"NCCL_IB_SL": r.RDMA.ServiceLevel, "NCCL_IB_QPS_PER_CONNECTION": r.RDMA.QueuePairs} {
		if value != nil {
			err = errors.Join(err, os.Setenv(name, strconv.Itoa(*value)))
		}
	}
	if ports := r.namedPorts(); ports != nil {
		var names []string
		for _, port := range ports {
			names = append(names, port.Name())
		}
		err = errors.Join(err, os.Setenv("NCCL_IB_HCA", "="+strings.Join(names, ",")))
	}
	return err
}

// namedPorts gives those of --nic, or nil unless all are InfiniBand or RoCE ports.
func (r *rank) namedPorts() (ports []*topology.Port) {
	if r.NIC == "" {
		return nil
	}
	host := topology.Read(topology.Sysfs)
	for name := range strings.SplitSeq(r.NIC, ",") {
		port := host.Named(strings.TrimSpace(name))
		if port == nil || port.LinkLayer == "" {
			return nil
		}
		ports = append(ports, port)
	}
	return ports
}

// checkNCCLPath refuses the flags that NCCL would not follow.
func (r *rank) checkNCCLPath() error {
	const instead = "; --transport verbs measures the NIC from the host"
	collective, _ := r.Work.(Collective)
	host := topology.Read(topology.Sysfs)
	onRoCE := slices.ContainsFunc(host.Fit(host.Ports()), func(p *topology.Port) bool { return p.LinkLayer == "Ethernet" })
	switch {
	case r.NIC != "" && r.namedPorts() == nil:
		return fmt.Errorf("--nic %s cannot bind NCCL, which takes only the names of InfiniBand and RoCE ports; ginbench info lists them", r.NIC)
	case r.RDMA.MTU != nil:
		return errors.New("NCCL has no setting for --mtu" + instead)
	case r.RDMA.QueuePairs != nil && !collective.Library:
		return errors.New("NCCL's GIN has one queue pair for each context, whatever --qps says" + instead)
	case (r.RDMA.GIDIndex != nil || r.RDMA.TrafficClass != nil) && !onRoCE:
		return errors.New("NCCL follows --gid_index and --tclass only on RoCE" + instead)
	}
	return nil
}
