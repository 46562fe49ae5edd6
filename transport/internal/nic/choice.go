package nic

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Choice picks a rank's device among those that a library offers. Its zero value leaves that to the library.
type Choice struct {
	Named string       // the device that was asked for
	RDMA  results.RDMA // the settings that were asked for

	hostName string
	host     *topology.Host
	ranks    []topology.Rank // on this host
	own      int
}

// NewChoice is collective, in the whole job: the ranks of a host share its NICs whatever groups they are in.
// names is a list with commas, taken by local rank, and gpu a PCI address. Either may be empty.
func NewChoice(job fabric.Job, sysfs, names, gpu string) (Choice, error) {
	c := Choice{hostName: job.Host(job.Rank()), host: topology.Read(sysfs)}
	var part []byte
	if len(c.host.Ports()) > 1 {
		own := topology.Rank{GPU: gpu}
		cpus, _ := sys.AllowedCPUs() // without which all NICs are equally near
		for _, cpu := range cpus {
			if node := c.host.NodeOfCPU(cpu.ID); !slices.Contains(own.Nodes, node) {
				own.Nodes = append(own.Nodes, node)
			}
		}
		part, _ = json.Marshal(own) // text and numbers always marshal
	}
	parts, err := job.AllGather(part)
	if err != nil {
		return c, err
	}
	for rank, part := range parts {
		if rank == job.Rank() {
			c.own = len(c.ranks)
		}
		if job.Host(rank) == c.hostName {
			var theirs topology.Rank
			_ = json.Unmarshal(part, &theirs) // it is empty where there is nothing to choose
			c.ranks = append(c.ranks, theirs)
		}
	}
	list := strings.Split(names, ",")
	c.Named = strings.TrimSpace(list[c.own%len(list)])
	return c, nil
}

// Host is nil for the zero Choice.
func (c Choice) Host() *topology.Host { return c.host }

// Among takes names such as mlx5_0, mlx5_0:1 and eth0, best first. It returns nothing if none is an RDMA device and
// none was named. narrowed says that a variable of the library's has chosen them, which then overrules NCCL_IB_HCA.
func (c Choice) Among(offered []string, narrowed bool) (string, error) {
	if c.host == nil {
		return "", nil
	}
	ports := make([]*topology.Port, len(offered))
	for i, name := range offered {
		ports[i] = c.host.Port(name)
	}
	if c.Named == "" {
		chosen := c.host.Choose(c.ranks, ports)
		if chosen == nil {
			return "", nil
		}
		if why := c.host.LeftOut(chosen[c.own]); why != "" && !narrowed {
			return "", fmt.Errorf("no active port can be used: %s is active, but %s", chosen[c.own].Name(), why)
		}
		return offered[slices.Index(ports, chosen[c.own])], nil
	}
	named := c.host.Port(c.Named)
	if named != nil && named.Down() {
		return "", fmt.Errorf("the NIC %s of host %s is %s", c.Named, c.hostName, named.State)
	}
	for i, p := range ports {
		if offered[i] == c.Named || p != nil && (p == named || p.Interface == c.Named) {
			return offered[i], nil
		}
	}
	has := strings.Join(slices.Compact(slices.Sorted(slices.Values(offered))), ", ")
	if has == "" {
		has = "none"
	}
	return "", fmt.Errorf("the library has no NIC %q on host %s; it has %s", c.Named, c.hostName, has)
}
