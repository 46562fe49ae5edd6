//go:build cgo

package verbs

// #include "library.h"
import "C"

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// address is what the other ranks know of a rank's port.
type address struct {
	Device, LinkLayer string
	GID               topology.GID
	LID               int
	Mailbox           uint32 // the number of the queue pair that takes its datagrams
	MTU, MaxBytes     int
	Reads             int // and atomics, that it serves at once on a queue pair
}

func (a address) String() string {
	if a.LinkLayer == "InfiniBand" {
		return fmt.Sprintf("%s, LID %d", a.Device, a.LID)
	}
	return fmt.Sprintf("%s, %s", a.Device, a.GID)
}

type driver struct {
	*device
	job       fabric.Job
	host      *topology.Host
	route     nic.Route
	pd        *C.struct_ibv_pd
	own       address
	addresses []address // by rank

	// mu guards the rest, and every port's queue pairs, against the thread that makes connections.
	mu        sync.Mutex
	connector *connector
	ports     map[uint32]*port
	opened    uint32 // ports, ever. All ranks open theirs in one order, so a number means the same to all.
}

// lockedBytes is about what mlx5 pins for the queues of a context with one peer.
const lockedBytes = 1 << 20

// Open is collective.
func Open(job fabric.Job, choice nic.Choice) (fabric.Network, error) {
	d := &driver{job: job, host: topology.Read(topology.Sysfs), ports: map[uint32]*port{}}
	err := nic.ExplainOpening(job, d.open(choice), lockedBytes)
	if err != nil {
		err = fmt.Errorf("on host %s: %w", job.Host(job.Rank()), err)
	}
	own, _ := json.Marshal(d.own) // text and numbers always marshal
	parts, err := fabric.Agree(job.AllGather, own, err)
	d.addresses = make([]address, len(parts))
	for rank, part := range parts {
		err = cmp.Or(err, json.Unmarshal(part, &d.addresses[rank]))
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.connector.start()
	return nic.NewDomain(job, d), nil
}

func (d *driver) open(choice nic.Choice) error {
	usable, err := usablePorts(d.host)
	if err != nil {
		return err
	}
	name, err := choice.Among(usable, false)
	if err != nil {
		return err
	}
	port := d.host.Port(cmp.Or(name, usable[0]))
	if d.device, err = openDevice(port); err != nil {
		return err
	}
	if d.route, err = d.routeBy(d.host.NCCL, choice.RDMA); err != nil {
		return err
	}
	if port.NIC.PCI == nil { // Soft-RoCE takes 7 to mean for ever, and so would never report a lost link
		d.route.Retries = min(d.route.Retries, 6)
	}
	d.route.AckTimeout = fitTimeout(d.route, d.job.Timeout())
	d.own = address{Device: port.Name(), LinkLayer: port.LinkLayer, GID: d.route.GID, LID: int(d.attributes.lid),
		MaxBytes: int(d.attributes.max_msg_sz), Reads: int(d.limits.max_qp_rd_atom)}
	if d.own.MTU, err = d.mtu(choice.RDMA.MTU); err != nil {
		return err
	}
	if d.pd, err = C.ibv_alloc_pd(d.context); d.pd == nil {
		return failed("ibv_alloc_pd", err)
	}
	d.connector = &connector{driver: d}
	return d.connector.open()
}

// retrying is how long a queue pair goes on without an answer.
func retrying(route nic.Route) time.Duration {
	return time.Duration(route.Retries+1) * (4096 * time.Nanosecond << route.AckTimeout)
}

// fitTimeout shortens NCCL's until the NIC gives up well within the job's timeout, since only the NIC can say why.
func fitTimeout(route nic.Route, limit time.Duration) int {
	const shortest, longest = 12, 31
	if route.AckTimeout == 0 || route.AckTimeout > longest { // either of which means for ever
		route.AckTimeout = longest
	}
	for limit > 0 && route.AckTimeout > shortest && retrying(route) > limit/3 {
		route.AckTimeout--
	}
	return route.AckTimeout
}

func (d *driver) Traits() fabric.Traits {
	traits := fabric.Traits{Name: "verbs", NIC: d.own.Device, Passive: true, RDMA: d.route.Settings(), Warnings: slices.Clone(d.host.NCCL.Warnings),
		Provider: fmt.Sprintf("rc on %s, %s", d.own.Device, d.ordering())}
	if disabled, _ := d.host.NCCL.Lookup("NCCL_IB_DISABLE"); disabled.Value == "1" {
		traits.Warnings = append(traits.Warnings, disabled.String()+" stops NCCL from using the RDMA NIC that this run measures; use --transport tcp to measure NCCL's path")
	}
	// A connection takes the smaller MTU of its ends.
	mtu, widest := d.own.MTU, 0
	for rank, peer := range d.addresses {
		if rank != d.job.Rank() {
			widest = max(widest, peer.MTU)
		}
	}
	if widest > 0 && widest < mtu {
		mtu = widest
	}
	if narrow := slices.IndexFunc(d.addresses, func(a address) bool { return a.MTU < d.own.MTU }); narrow >= 0 {
		traits.Warnings = append(traits.Warnings, fmt.Sprintf("%s of host %s has an MTU of only %d, where others have %d; traffic with it takes the smaller",
			d.addresses[narrow].Device, d.job.Host(narrow), d.addresses[narrow].MTU, d.own.MTU))
	}
	traits.RDMA.MTU = &mtu
	return traits
}

func (d *driver) ordering() nic.Ordering {
	if d.route.QueuePairs > 1 {
		return nic.Striped
	}
	return nic.InOrder
}

func (d *driver) Rules() nic.Rules {
	least := slices.MinFunc(d.addresses, func(a, b address) int { return cmp.Compare(a.MaxBytes, b.MaxBytes) })
	return nic.Rules{Ordering: d.ordering(), MaxBytes: least.MaxBytes, LockedBytes: lockedBytes}
}

// Close leaves to the kernel what a failed job has not released.
func (d *driver) Close() (err error) {
	if d.connector != nil {
		err = d.connector.close()
	}
	if d.pd != nil {
		C.ibv_dealloc_pd(d.pd)
	}
	if d.device != nil {
		d.close()
	}
	d.connector, d.pd, d.device = nil, nil, nil
	return err
}
