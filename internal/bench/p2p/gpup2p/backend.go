package gpup2p

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/gpu"
)

// Backend is the benchmarks' state in a session.
type Backend struct {
	*gpu.Launcher[gpu.Outcome] // with a report for each block
	// LeftOut is why the strong variants are not measured, or nil.
	LeftOut error

	request Request
	config  gin.Config // a block for each of its contexts
	memory  [2]string  // by rank
	atomics bool       // are promised in the peer's window
	kernels map[gpu.KernelKey]gpu.Kernel

	stamps gpu.Address // by block

	// The harness's window comes later, and goes sooner, than the rest.
	proxied *gin.Window // what the proxy's descriptors refer to
	pinned  []gpu.Mapping
}

func (s *Backend) windowBytes() int { return s.request.LaneBytes * s.config.Contexts }

func (s *Backend) ringBytes() int {
	return int(unsafe.Sizeof(ring{})) + s.config.QueueDepth*int(unsafe.Sizeof(descriptor{}))
}

// allocate takes the reports, the rings, the stamps, and the windows that are in device memory but not NCCL's.
func (s *Backend) allocate() (err error) {
	blocks, rings := len(s.LocalRanks)*s.config.Contexts, 0
	if s.Method == gpu.Proxy {
		rings = s.config.Contexts
	}
	if s.Launcher, err = gpu.NewLauncher[gpu.Outcome](s.Session, blocks, rings*s.ringBytes()); err != nil {
		return err
	}
	parts, ncclBytes := []gpu.Part{{Name: "the stamps", Bytes: 8 * blocks * s.stampsPerLane(), Address: &s.stamps}}, 0
	for _, rank := range s.LocalRanks {
		if s.Method != gpu.NCCL && s.memory[rank] == gpu.DeviceMemory {
			parts = append(parts, s.WindowPart(rank, s.windowBytes()))
		}
	}
	if s.Method == gpu.NCCL && slices.Contains(s.memory[:], gpu.DeviceMemory) {
		ncclBytes = s.windowBytes()
	}
	return s.AllocateArena(parts, 0, ncclBytes)
}

func (s *Backend) connect() error {
	if s.MapsAll() {
		if err := gpu.Agree(s.Job, s.findAtomics()); err != nil {
			return err
		}
	}
	switch s.Method {
	case gpu.NCCL:
		return s.connectNCCL()
	case gpu.Direct:
		return s.MapWindows()
	}
	return nil
}

func (s *Backend) findAtomics() error {
	s.atomics = true
	for _, rank := range s.LocalRanks {
		promised, err := s.HasAtomics(1-rank, s.memory[1-rank])
		if err != nil {
			return err
		}
		s.atomics = s.atomics && promised
	}
	return nil
}

func (s *Backend) stampsPerLane() int { return 1 + max(1<<10, 1<<15/s.config.Contexts) }

// usesHostWindow says whether the harness's window holds payloads.
func (s *Backend) usesHostWindow() bool {
	return s.Method != gpu.NCCL && s.memory != [2]string{gpu.DeviceMemory, gpu.DeviceMemory}
}

// Attach pins the harness's window, as far as the kernels will touch it, and gives the proxy its own.
func (s *Backend) Attach(comm *gin.Comm, window *gin.Window) (err error) {
	if !s.Launches() {
		return nil
	}
	s.proxied = window
	if s.Method == gpu.Proxy && !s.usesHostWindow() {
		s.proxied, err = s.Register(comm, s.Windows[s.Job.Rank()], s.windowBytes())
		return err
	}
	for rank, kind := range s.memory {
		memory := window.Bytes()
		if rank != s.Job.Rank() {
			memory = window.Mapped(rank)
		}
		if kind == gpu.HostMemory && s.usesHostWindow() && (rank == s.Job.Rank() || s.Method == gpu.Direct) {
			mapping, err := s.Pin(memory)
			if err != nil {
				return err
			}
			s.Windows[rank], s.pinned = mapping.Address, append(s.pinned, mapping)
		}
	}
	return nil
}

// Detach must come before the harness frees its window.
func (s *Backend) Detach() (err error) {
	for _, mapping := range slices.Backward(s.pinned) {
		err = errors.Join(err, mapping.Close())
	}
	return err
}
