package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/memory"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// memoryKinds are those that --mem_type asks for.
func (r request) memoryKinds() []memory.Kind {
	if r.memoryKind == every {
		return memory.Kinds
	}
	return []memory.Kind{r.memoryKind}
}

// openMemoryGPU gives nil on every rank unless all have a GPU, and one is wanted.
func openMemoryGPU(job *launch.Job, r request) (*memory.GPU, ownGPU, error) {
	needed := r.transport == "cuda" || r.memoryKind == memory.Device || r.memoryKind == memory.Pinned
	if !needed && r.memoryKind != every {
		return nil, ownGPU{}, nil
	}
	own := pickGPU(job)
	if _, absent := fabric.Agree(job.AllGather, nil, own.absent); absent != nil && needed {
		return nil, own, absent
	} else if absent != nil {
		return nil, ownGPU{}, job.Err()
	}
	context, err := own.device.Open()
	return &memory.GPU{Device: *own.device, Context: context}, own, err
}

// openForMemory opens the provider that the benchmarks would use, for device memory too if that one takes it.
func openForMemory(job *launch.Job, r request, name string, gpu *memory.GPU) (*transport.Domain, error) {
	options := transport.Options{Name: name, Interface: r.networkInterface}
	usual, err := transport.Open(job, options)
	if err != nil || gpu == nil || !strings.Contains(usual.Describe().Name, "ofi") {
		return usual, err
	}
	options.DeviceMemory = true
	wider, absent := transport.Open(job, options)
	if absent != nil {
		return usual, job.Err()
	}
	provider := func(d *transport.Domain) string { // without the device, so that it is the same on every rank
		name, _, _ := strings.Cut(d.Describe().Provider, " ")
		return name
	}
	if provider(wider) != provider(usual) {
		return usual, wider.Close()
	}
	return wider, usual.Close()
}

func memoryOpener(name string, domain *transport.Domain, gpu *memory.GPU) func(fabric.Job) (*memory.Domain, error) {
	return func(job fabric.Job) (*memory.Domain, error) {
		if name == "cuda" {
			return memory.OpenCUDA(job, gpu)
		}
		return memory.Open(job, (*fabric.Handle)(domain).Domain(), gpu)
	}
}

func closeGPU(gpu *memory.GPU) error {
	if gpu == nil {
		return nil
	}
	return gpu.Context.Close()
}

func describeMemory(domain *memory.Domain, kind memory.Kind) results.MemoryDomain {
	able, where := domain.Capabilities(kind), domain.Locality(kind)
	d := results.MemoryDomain{Transport: domain.Name, Kind: string(kind), Supported: []string{}, Unsupported: map[string]string{},
		Device: where.Device, NUMANode: where.Node, NUMADistance: where.Distance}
	names := []string{"allocate", "register", "key", "pointer", "lazy", "invalidate"}
	for i, absent := range []error{able.Allocate, able.Register, able.Key, able.Pointer, able.Lazy, able.Invalidate} {
		if absent == nil {
			d.Supported = append(d.Supported, names[i])
		} else {
			d.Unsupported[names[i]] = absent.Error()
		}
	}
	return d
}

// absentAnywhere gives, on every rank, the first rank's reason why something is absent, or nil.
func absentAnywhere(job *launch.Job, own error) (absent, err error) {
	var reason string
	if own != nil {
		reason = own.Error()
	}
	if reason, err = consult(job, reason, func(all []string) string { return cmp.Or(all...) }); reason != "" {
		absent = errors.New(reason)
	}
	return absent, err
}
