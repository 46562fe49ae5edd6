package transport

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
	"github.com/ginbench/ginbench/transport/internal/ofi"
	"github.com/ginbench/ginbench/transport/internal/shm"
	"github.com/ginbench/ginbench/transport/internal/tcp"
	"github.com/ginbench/ginbench/transport/internal/ucx"
	"github.com/ginbench/ginbench/transport/internal/verbs"
)

// ErrRDMAUnusable is in the error of "auto", on every rank, where a host has an active RDMA port and no transport can use it.
var ErrRDMAUnusable = errors.New("no RDMA transport works on every host")

func openBest(job fabric.Job, options settings) (fabric.Domain, error) {
	local, err := shm.Open(job)
	if err != nil {
		return nil, fmt.Errorf("transport shm: %w", err)
	}
	if local.Groups() == 1 {
		return local, nil
	}
	network, err := openNetwork(job, options)
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	if local.Groups() == job.Size() {
		return network, local.Close()
	}
	return &mixed{job.Rank(), local, network}, nil
}

// ports is what a host has for RDMA.
type ports struct {
	active []string
	// native says that the fabric is one that only libfabric drives well: EFA, Slingshot, Omni-Path or Aries.
	native bool
}

func portsOf(host *topology.Host) (p ports) {
	for _, port := range host.Ports() {
		if !port.Down() {
			p.active = append(p.active, port.Name())
			p.native = p.native || port.LinkLayer == "" || strings.HasPrefix(port.NIC.Name, "hfi1")
		}
	}
	if aries, _ := filepath.Glob("/dev/kgni*"); len(aries) > 0 {
		p.active, p.native = append(p.active, aries...), true
	}
	return p
}

// candidate is an RDMA transport that auto may choose.
type candidate struct {
	name   string
	absent func() error
	open   func(fabric.Job) (fabric.Network, error)
}

// candidates come best first. Where the fabric is native, a port that verbs could drive is for management.
func candidates(ranks int, options settings, native bool) []candidate {
	overOFI := func(providers []string) candidate {
		selection := ofi.Selection{Only: providers, Ranks: ranks, DeviceMemory: options.DeviceMemory, Choice: options.choice}
		return candidate{"ofi", func() error { return errorOf(ofi.Probe(selection)) }, func(job fabric.Job) (fabric.Network, error) { return ofi.Open(job, selection) }}
	}
	overUCX := candidate{"ucx", func() error { return errorOf(ucx.Probe(true)) }, func(job fabric.Job) (fabric.Network, error) { return openUCX(job, options.choice) }}
	overVerbs := candidate{"verbs", verbs.Usable, func(job fabric.Job) (fabric.Network, error) { return verbs.Open(job, options.choice) }}
	if native {
		return []candidate{overOFI(ofi.NativeRDMA), overUCX}
	}
	return []candidate{overVerbs, overUCX, overOFI(ofi.Verbs)}
}

func errorOf(_ string, err error) error { return err }

// openNetwork takes tcp of its own accord only where there is no RDMA: its figures would look like a slow fabric's.
func openNetwork(job fabric.Job, options settings) (fabric.Network, error) {
	if options.Interface != "" || options.NoRDMA {
		return openTCP(job, options.Interface)
	}
	own := portsOf(options.choice.Host())
	type survey struct {
		Active string // in words
		Native bool
	}
	here := survey{Native: own.native}
	if own.active != nil {
		here.Active = fmt.Sprintf("host %s has the active RDMA port %s", job.Host(job.Rank()), own.active[0])
	}
	found, err := fabric.AllReduce(job, here, func(all []survey) survey {
		first := all[max(0, slices.IndexFunc(all, func(s survey) bool { return s.Active != "" }))]
		return survey{first.Active, slices.ContainsFunc(all, func(s survey) bool { return s.Native })}
	})
	if err != nil {
		return nil, err
	}
	if found.Active == "" {
		return openTCP(job, "")
	}
	network, reasons, err := openFirst(job, candidates(job.Size(), options, found.Native))
	if network != nil || err != nil {
		return network, err
	}
	return nil, fmt.Errorf("%s, but %w:\n  %s\nFix one of these, or use --transport tcp to measure TCP", found.Active, ErrRDMAUnusable, strings.Join(reasons, "\n  "))
}

// openFirst opens the first candidate that every rank has, or else gives the reason against each.
func openFirst(job fabric.Job, candidates []candidate) (network fabric.Network, reasons []string, err error) {
	for _, c := range candidates {
		own := c.absent()
		if own != nil {
			own = fmt.Errorf("%s, on host %s: %w", c.name, job.Host(job.Rank()), own)
		}
		absent, err := fabric.AbsentAnywhere(job, own)
		if err != nil {
			return nil, nil, err
		}
		if absent != nil {
			reasons = append(reasons, absent.Error())
			continue
		}
		if network, err = c.open(job); err != nil {
			return nil, nil, fmt.Errorf("transport %s, chosen automatically: %w; --transport tcp measures TCP instead", c.name, err)
		}
		return network, nil, nil
	}
	return nil, reasons, nil
}

func openTCP(job fabric.Job, wanted string) (fabric.Network, error) {
	network, err := tcp.Open(job, wanted)
	if err != nil {
		return nil, fmt.Errorf("transport tcp, chosen automatically: %w", err)
	}
	return network, nil
}

// probeAuto names the network that auto would take between hosts like this one.
func probeAuto() (string, error) {
	own := portsOf(topology.Read(topology.Sysfs))
	if own.active == nil {
		return "tcp", nil
	}
	var reasons []string
	for _, c := range candidates(0, settings{}, own.native) {
		absent := c.absent()
		if absent == nil && c.name == "verbs" { // whose settings may still be wrong
			return c.name, errorOf(verbs.Probe(nic.Choice{}))
		} else if absent == nil {
			return c.name, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", c.name, absent))
	}
	return "", errors.New(strings.Join(reasons, ". "))
}
