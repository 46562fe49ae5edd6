//go:build ofi && cgo

package ofi

// #include "ofi.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/ginbench/ginbench/internal/sys/ncclconf"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

type driver struct {
	catalog
	job     fabric.Job
	version string
	offer   offer
	rules   nic.Rules
	ways    C.struct_ofi_ways

	warnings []string
}

// Open is collective. If no provider serves every rank for device memory, the error is fabric.Unsupported on all.
func Open(job fabric.Job, selection Selection) (fabric.Network, error) {
	d := &driver{job: job}
	var err error
	d.version, err = load(job.Size())
	if _, err = fabric.Agree(job.AllGather, nil, err); err != nil {
		return nil, err
	}
	if asked := selection.Choice.RDMA.Settings(); asked != nil {
		return nil, fmt.Errorf("libfabric has no setting for --%s; use --transport verbs", asked[0].Name)
	}
	offers, err := d.candidates(selection)
	if err == nil {
		offers, err = onChosenNIC(offers, selection.Choice)
	}
	if _, err = fabric.Agree(job.AllGather, nil, err); err == nil {
		err = d.choose(offers, selection)
	}
	if err == nil {
		return nic.NewDomain(job, d), nil
	}
	// Nothing has been opened yet, so unless the job has failed this only says what the providers lack.
	d.close()
	if selection.DeviceMemory && job.Err() == nil {
		err = fabric.Unsupported("%v", err)
	}
	return nil, err
}

// lockedBytes is what rxm on verbs pins for an endpoint with one peer.
const lockedBytes = 33 << 20

// onChosenNIC keeps the offers of one device, if there is reason to. Only a name can lead away from the best provider.
func onChosenNIC(offers []offer, choice nic.Choice) ([]offer, error) {
	// verbs also offers devices without an IP address, by a kind of address that the others could not connect to.
	byIP := slices.ContainsFunc(offers, func(o offer) bool { return o.provider() == offers[0].provider() && o.routable() })
	var devices []string
	for _, o := range offers {
		if o.nic() != "" && (choice.Named != "" || o.provider() == offers[0].provider() && o.routable() == byIP) {
			devices = append(devices, o.nic())
		}
	}
	device, err := choice.Among(devices, slices.ContainsFunc(deviceVariables, func(name string) bool { return os.Getenv(name) != "" }))
	return slices.DeleteFunc(offers, func(o offer) bool { return device != "" && o.nic() != device }), err
}

// choose takes the best provider, at the address that the tcp transport would use, or else at one of that family.
func (d *driver) choose(offers []offer, selection Selection) error {
	address, _ := netaddr.Choose(d.job, "") // a provider that does not use IP needs none
	fit := func(o offer) int {
		switch ip, wanted := o.ip(), address.Prefix.Addr(); {
		case o.provider() != offers[0].provider() || !o.routable() || ip.Is6() != wanted.Is6():
			return 0
		case ip != wanted:
			return 1
		}
		return 2
	}
	best := slices.MaxFunc(offers, func(a, b offer) int { return cmp.Compare(fit(a), fit(b)) })
	var err error
	d.offer, d.rules, err = d.negotiate(best, selection.Cheapest)
	if err == nil {
		d.chooseWays(selection)
	}
	d.rules.MaxBytes = min(d.rules.MaxBytes, cmp.Or(selection.MaxBytes, d.rules.MaxBytes))
	if slices.Contains(slices.Concat(NativeRDMA, Verbs), best.core()) {
		d.rules.LockedBytes = lockedBytes
	}
	if host := selection.Choice.Host(); best.core() == "verbs" && host != nil {
		d.warnings = unfollowed(host.NCCL)
	}
	if best.core() == "shm" && d.job.Host(d.job.Rank()) != d.job.Host(0) {
		err = fmt.Errorf("provider shm cannot reach from host %s to host %s", d.job.Host(d.job.Rank()), d.job.Host(0))
	}
	providers, err := fabric.Agree(d.job.AllGather, []byte(best.provider()), err)
	for rank, provider := range providers {
		if string(provider) != string(providers[0]) {
			return fmt.Errorf("rank 0 has provider %s and rank %d has %s; set FI_PROVIDER to one that all have", providers[0], rank, provider)
		}
	}
	return err
}

// chooseWays sends signals as immediate data where the provider would do an atomic in software, as a message of its own
// and perhaps one in reply. The target's CPU adds in either case, so the windows must be the host's.
func (d *driver) chooseWays(selection Selection) {
	ordering := d.rules.Ordering
	inSoftware := d.offer.core() == "shm" || d.offer.core() == "tcp"
	keepsWrites := slices.Contains([]nic.Ordering{nic.InOrder, nic.WritesInOrder, nic.AddsInOrder}, ordering)
	immediate := inSoftware && keepsWrites && d.offer.info.domain_attr.cq_data_size >= 8 && !selection.DeviceMemory && !selection.Atomics
	if immediate {
		d.rules.Ordering = nic.AddsInOrder
	}
	d.ways = C.struct_ofi_ways{gets_overtake: ordering == nic.WritesInOrder, adds_in_order: d.rules.Ordering == nic.AddsInOrder,
		confirm_atomics: ordering == nic.AddsInOrder, immediate_signals: C.bool(immediate)}
}

// unfollowed warns of NCCL's settings, since rdma_cm chooses the path for libfabric.
func unfollowed(config ncclconf.Config) (warnings []string) {
	for _, name := range []string{"NCCL_IB_GID_INDEX", "NCCL_GIN_IB_TC", "NCCL_IB_TC", "NCCL_IB_SL", "NCCL_IB_QPS_PER_CONNECTION"} {
		if setting, _ := config.Lookup(name); setting.Value != "" {
			warnings = append(warnings, fmt.Sprintf("libfabric cannot follow %s, so this may not be the path that jobs take; --transport verbs can", setting))
		}
	}
	return warnings
}

func (d *driver) Traits() fabric.Traits {
	// The NICs that need providers of their own spray packets over many routes.
	reorders := slices.Contains(NativeRDMA, d.offer.core()) || d.rules.Ordering == nic.Confirmed
	order := d.rules.Ordering.String()
	if d.ways.immediate_signals {
		order = "signals as immediate data"
	}
	return fabric.Traits{Name: "ofi", Library: d.version, NIC: d.offer.nic(), Reorders: reorders, Warnings: d.warnings,
		Provider: fmt.Sprintf("%s on %s, %s", d.offer.provider(), d.offer.device(), order)}
}

func (d *driver) Rules() nic.Rules { return d.rules }

// memory is registered by each port, in its own domain.
type memory struct {
	bytes   []byte
	ordinal int
}

func (m memory) Bytes() []byte { return m.bytes }
func (m memory) Close() error  { return nil }

func (d *driver) Allocate(int) (nic.Memory, error) { return nil, nil }

func (d *driver) Register(bytes []byte, ordinal int) (nic.Memory, error) {
	if ordinal != fabric.OnHost && d.offer.info.caps&C.FI_HMEM == 0 {
		return nil, fmt.Errorf("provider %s was not opened for device memory", d.offer.provider())
	}
	return memory{bytes, ordinal}, nil
}

func (d *driver) Close() error {
	d.close()
	return nil
}
