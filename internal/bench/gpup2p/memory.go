package gpup2p

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// errTooLarge ends the search for a method: which one runs should not depend on the sizes.
var errTooLarge = errors.New("lower -e/--maxbytes")

func (s *Session) owner() gpu.Owner {
	return gpu.Owner{Context: s.context, Rank: s.job.Rank(), Guard: s.Spec.Config.Guard}
}

func (s *Session) windowBytes() int { return s.LaneBytes * s.lanes }

func (s *Session) ringBytes() int {
	return int(unsafe.Sizeof(ring{})) + s.Spec.Config.QueueDepth*int(unsafe.Sizeof(descriptor{}))
}

func (s *Session) allocateControl() (err error) {
	const outcomeBytes = int(unsafe.Sizeof(gpu.Outcome{}))
	blocks, stamps, rings := s.played*s.lanes, s.samplesPerLane()+1, 0
	if s.Method == Proxy {
		rings = s.lanes
	}
	if s.control, err = s.owner().NewControl(blocks*outcomeBytes, rings*s.ringBytes()); err != nil {
		return err
	}
	s.outcomes, s.stamps = unsafe.Slice((*gpu.Outcome)(unsafe.Pointer(&s.control.Outcomes.Bytes[0])), blocks), make([]uint64, blocks*stamps)
	s.base = plan{Abort: s.control.AbortWord.Address, TimeoutNs: uint64(s.timeout()), StampsPerLane: uint64(stamps), Lanes: uint64(s.lanes),
		LaneBytes: uint64(s.LaneBytes), Depth: uint64(s.Spec.Config.QueueDepth), Gate: bit(s.Path != GPUToHost)}
	for i := range s.played {
		s.base.Sides[i] = side{Rank: uint64(s.job.Rank() + i), Rings: s.control.Rings.Address,
			Outcomes: s.control.Outcomes.Address + cuda.Address(i*s.lanes*outcomeBytes)}
	}
	return nil
}

// allocateArena takes the stamps, and the windows that are in device memory but not NCCL's. It is collective.
func (s *Session) allocateArena() (err error) {
	sides := s.base.Sides[:s.played]
	parts := []gpu.Part{{Name: "the stamps", Bytes: 8 * len(s.stamps), Address: &s.base.Sides[0].Stamps}}
	for i, own := range sides {
		if s.Memory[own.Rank] == DeviceMemory && s.Method != NCCL {
			parts = append(parts, gpu.Part{Name: fmt.Sprint("the window of rank ", own.Rank), Bytes: s.windowBytes(), Address: &sides[i].Window})
		}
	}
	if err := s.checkMemory(parts); err != nil {
		return err
	}
	if s.played > 0 {
		s.arena, err = s.owner().NewArena(parts, 0)
	}
	for i := range sides {
		sides[i].Stamps = sides[0].Stamps + cuda.Address(8*i*len(s.stamps)/s.played)
		s.place(int(sides[i].Rank), sides[i].Window)
	}
	return gpu.Agree(s.job, err)
}

func (s *Session) checkMemory(parts []gpu.Part) (err error) {
	if s.played > 0 {
		err = s.context.CheckMemory(s.owner().ArenaBytes(parts, 0) + int(bit(s.Method == NCCL))*s.windowBytes())
	}
	if err = gpu.Agree(s.job, err); err != nil {
		return fmt.Errorf("%w; %w", err, errTooLarge)
	}
	return nil
}

func (s *Session) mapsPeer() bool { return s.Method == Direct && s.Path == GPUToGPU }

// mapPeer finds the peer's window if that is in device memory. It is collective.
func (s *Session) mapPeer() error {
	windows, err := s.arena.MapPeers(s.job, s.base.Sides[0].Window)
	if err == nil {
		s.base.Sides[0].PeerWindow = windows[1-s.job.Rank()]
	}
	return err
}

// place tells the sides where a rank's window is.
func (s *Session) place(rank int, window cuda.Address) {
	for i := range s.played {
		if own := &s.base.Sides[i]; own.Rank == uint64(rank) {
			own.Window = window
		} else {
			own.PeerWindow = window
		}
	}
}

func (s *Session) checkGuards() error {
	return errors.Join(s.arena.CheckGuards(), s.control.CheckGuards())
}
