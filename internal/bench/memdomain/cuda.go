package memdomain

import (
	"encoding/binary"
	"sync"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// OpenCUDA makes the domain of the cuda transport. Registering host memory locks it for the GPU, and
// registering device memory exports it to the other processes of the host. It is collective.
func OpenCUDA(job fabric.Job, session *gpu.Session) (*Domain, error) {
	return newDomain("cuda", job, &cudaRegistrar{gpu: session, job: job}, session)
}

type cudaRegistrar struct {
	gpu *gpu.Session
	job fabric.Job
	own sync.Map // []byte by fabric.WindowID, since a process cannot import its own memory
}

func (r *cudaRegistrar) Abilities() fabric.Abilities {
	return fabric.Abilities{Foreign: true, Device: true, Pointers: true, NIC: r.gpu.Device.PCI, MultiHost: !hosts.Single(r.job)}
}

func (*cudaRegistrar) AllocateMappable(int) (fabric.Buffer, func() error, error) {
	return fabric.Buffer{}, nil, fabric.Unsupported("cuda maps only a peer's device memory")
}

type cudaPinned struct {
	key   []byte
	close func() error
}

func (r *cudaRegistrar) Pin(id fabric.WindowID, buffer fabric.Buffer, _ bool) (fabric.Pinned, error) {
	start := sys.Address(buffer.Bytes)
	if buffer.Device == fabric.OnHost {
		mapping, err := r.gpu.Pin(sys.Foreign(start&^(pageBytes-1), int(start%pageBytes)+len(buffer.Bytes)))
		return cudaPinned{close: mapping.Close}, err
	}
	key, err := r.gpu.Export(gpu.Address(start) - gpu.Address(buffer.Offset))
	if err != nil {
		return nil, err
	}
	r.own.Store(id, buffer.Bytes)
	return cudaPinned{binary.LittleEndian.AppendUint64(key[:], uint64(buffer.Offset)), func() error {
		r.own.Delete(id)
		return nil
	}}, nil
}

func (p cudaPinned) Key() []byte           { return p.key }
func (cudaPinned) Prefetch(int, int) error { return fabric.Unsupported("cuda cannot register lazily") }
func (p cudaPinned) Close() error          { return p.close() }

type cudaImported struct {
	memory []byte
	close  func() error
}

func (r *cudaRegistrar) Import(_ fabric.WindowID, key fabric.RemoteKey) (fabric.Imported, error) {
	if own, found := r.own.Load(key.ID); found && key.Peer == r.job.Rank() {
		return cudaImported{own.([]byte), func() error { return nil }}, nil
	}
	handle := gpu.Key(key.Key)
	mapping, err := r.gpu.Import(handle)
	if err != nil {
		return nil, err
	}
	return cudaImported{sys.Foreign(uintptr(mapping.Address)+uintptr(binary.LittleEndian.Uint64(key.Key[len(handle):])), key.Bytes), mapping.Close}, nil
}

func (cudaImported) Window() fabric.WindowID { return 0 }
func (i cudaImported) Map() ([]byte, error)  { return i.memory, nil }
func (i cudaImported) Close() error          { return i.close() }
