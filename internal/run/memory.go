package run

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// openMemoryGPU gives no session, on every rank, unless all have a GPU and one is wanted.
func (r *rank) openMemoryGPU(kinds []memdomain.Kind) (*gpu.Session, ownGPU, error) {
	only := len(kinds) == 1
	needed := r.Transport.OnGPU() || only && (kinds[0] == memdomain.Device || kinds[0] == memdomain.Pinned)
	if only && !needed {
		return nil, ownGPU{}, nil
	}
	own := pickGPU(r.job)
	if absent := gpu.Agree(r.job, own.absent); absent != nil && needed {
		return nil, own, absent
	} else if absent != nil {
		return nil, ownGPU{}, r.job.Err()
	}
	session, err := gpu.OpenForMemory(r.job, own.device)
	return session, own, err
}

// openForMemory opens the provider that the benchmarks would use, for device memory too if that one takes it.
func (r *rank) openForMemory(name string, session *gpu.Session) (*transport.Domain, error) {
	options := r.transportOptions(name, false)
	usual, err := r.open(options)
	if err != nil {
		return nil, err
	}
	r.recorder.addLibrary(usual.Describe().Library)
	if session == nil || !strings.Contains(usual.Describe().Name, "ofi") {
		return usual, nil
	}
	options.DeviceMemory = true
	wider, err := r.openTransport(options)
	if fabric.IsUnsupported(err) {
		return usual, nil
	} else if err != nil {
		return nil, errors.Join(fmt.Errorf("for device memory: %w", err), usual.Close())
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
