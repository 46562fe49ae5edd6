package memdomain

import (
	"encoding/binary"
	"sync"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// OpenCUDA makes the domain of the cuda transport. Registering host memory locks it for the GPU, and
// registering device memory exports it to the other processes of the host. It is collective.
func OpenCUDA(job fabric.Job, gpu *GPU) (*Domain, error) {
	if _, err := fabric.Agree(job.AllGather, nil, gpu.probe()); err != nil {
		return nil, err
	}
	return newDomain("cuda", job, &cudaRegistrar{gpu: gpu, job: job}, gpu)
}

type cudaRegistrar struct {
	gpu *GPU
	job fabric.Job
	own sync.Map // []byte by fabric.WindowID, since a process cannot import its own memory
}

func (r *cudaRegistrar) Abilities() fabric.Abilities {
	return fabric.Abilities{Foreign: true, Device: true, Pointers: true, NIC: r.gpu.Device.PCI, Apart: !hosts.Single(r.job)}
}

func (*cudaRegistrar) AllocateMappable(int) (fabric.Buffer, func() error, error) {
	return fabric.Buffer{}, nil, fabric.Unsupported("cuda maps only a peer's device memory")
}

type cudaPinned struct {
	key   []byte
	close func() error
}

func (r *cudaRegistrar) Pin(id fabric.WindowID, buffer fabric.Buffer, _ bool) (_ fabric.Pinned, err error) {
	var p cudaPinned
	if start := sys.Address(buffer.Bytes); buffer.Device == fabric.OnHost {
		p.close, err = r.gpu.lock(sys.Foreign(start&^(pageBytes-1), int(start%pageBytes)+len(buffer.Bytes)))
		return p, err
	}
	err = r.gpu.do(func(c *cuda.Context) error {
		handle, err := c.Export(cuda.Address(sys.Address(buffer.Bytes)) - cuda.Address(buffer.Offset))
		p.key = binary.LittleEndian.AppendUint64(handle[:], uint64(buffer.Offset))
		return err
	})
	if err != nil {
		return nil, err
	}
	r.own.Store(id, buffer.Bytes)
	p.close = func() error {
		r.own.Delete(id)
		return nil
	}
	return p, err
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
	handle := cuda.IPCHandle(key.Key)
	var base cuda.Address
	release, err := r.gpu.claim(func(c *cuda.Context) (err error) {
		base, err = c.Import(handle)
		return err
	})
	if err != nil {
		return nil, err
	}
	return cudaImported{sys.Foreign(uintptr(base)+uintptr(binary.LittleEndian.Uint64(key.Key[len(handle):])), key.Bytes), release}, nil
}

func (cudaImported) Window() fabric.WindowID { return 0 }
func (i cudaImported) Map() ([]byte, error)  { return i.memory, nil }
func (i cudaImported) Close() error          { return i.close() }
