package gpup2p

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

func (s *Backend) windowBytes() int { return s.request.LaneBytes * s.config.Contexts }

func (s *Backend) ringBytes() int {
	return int(unsafe.Sizeof(ring{})) + s.config.QueueDepth*int(unsafe.Sizeof(descriptor{}))
}

func (s *Backend) allocateControl() error {
	const outcomeBytes = int(unsafe.Sizeof(gpu.Outcome{}))
	blocks, stamps, rings := len(s.LocalRanks)*s.config.Contexts, s.samplesPerLane()+1, 0
	if s.Method == gpu.Proxy {
		rings = s.config.Contexts
	}
	if err := s.AllocateControl(blocks*outcomeBytes, rings*s.ringBytes()); err != nil || !s.Launches() {
		return err
	}
	s.outcomes, s.stamps = unsafe.Slice((*gpu.Outcome)(unsafe.Pointer(&s.Control.Outcomes.Bytes[0])), blocks), make([]uint64, blocks*stamps)
	s.base = plan{Abort: s.Control.AbortWord.Address, TimeoutNs: uint64(s.KernelTimeout()), StampsPerLane: uint64(stamps), Lanes: uint64(s.config.Contexts),
		LaneBytes: uint64(s.request.LaneBytes), Depth: uint64(s.config.QueueDepth), Gate: bit(s.Path != gpu.GPUToHost)}
	for i := range s.LocalRanks {
		s.base.Sides[i] = side{Rank: uint64(s.Job.Rank() + i), Rings: s.Control.Rings.Address,
			Outcomes: s.Control.Outcomes.Address + cuda.Address(i*s.config.Contexts*outcomeBytes)}
	}
	return nil
}

// allocateArena takes the stamps, and the windows that are in device memory but not NCCL's. It is collective.
func (s *Backend) allocateArena() error {
	sides := s.base.Sides[:len(s.LocalRanks)]
	parts := []gpu.Part{{Name: "the stamps", Bytes: 8 * len(s.stamps), Address: &s.base.Sides[0].Stamps}}
	for i, own := range sides {
		if s.memory[own.Rank] == gpu.DeviceMemory && s.Method != gpu.NCCL {
			parts = append(parts, gpu.Part{Name: fmt.Sprint("the window of rank ", own.Rank), Bytes: s.windowBytes(), Address: &sides[i].Window})
		}
	}
	if err := s.AllocateArena(parts, 0, int(bit(s.Method == gpu.NCCL && slices.Contains(s.memory[:], gpu.DeviceMemory)))*s.windowBytes()); err != nil {
		return err
	}
	for i := range sides {
		sides[i].Stamps = sides[0].Stamps + cuda.Address(8*i*len(s.stamps)/len(s.LocalRanks))
		s.place(int(sides[i].Rank), sides[i].Window)
	}
	return nil
}

// mapPeer finds the peer's window if that is in device memory. It is collective.
func (s *Backend) mapPeer() error {
	windows, err := s.Arena.MapPeers(s.Job, s.base.Sides[0].Window)
	if err == nil {
		s.base.Sides[0].PeerWindow = windows[1-s.Job.Rank()]
	}
	return err
}

// place tells the sides where a rank's window is.
func (s *Backend) place(rank int, window cuda.Address) {
	for i := range s.LocalRanks {
		if own := &s.base.Sides[i]; own.Rank == uint64(rank) {
			own.Window = window
		} else {
			own.PeerWindow = window
		}
	}
}
