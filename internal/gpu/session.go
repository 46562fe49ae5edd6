package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Session is one rank's hold on its GPU for a run. Its Method and Path are the ones chosen. It frees
// whatever its methods have made.
type Session struct {
	Request
	Job fabric.Job
	// LocalRanks are those whose kernels this process launches. With none, the rest is nil.
	LocalRanks []int
	Clock      sys.Clock // of rank 0's GPU

	Context *cuda.Context
	Control *Control // from AllocateControl on
	Arena   *Arena   // from AllocateArena on
	GIN     *GIN     // from LoadGIN on

	uuids []string // of each rank's GPU
}

// Launches reports whether this process runs kernels.
func (s *Session) Launches() bool { return len(s.LocalRanks) > 0 }

func (s *Session) start() (err error) {
	if s.Launches() {
		if s.Clock, err = clockOf(s.Device); err == nil {
			s.Context, err = s.Device.Open()
		}
	}
	clocks, err := Share(s.Job, s.Clock, err)
	if err == nil {
		s.Clock = clocks[0]
	}
	return err
}

// KernelTimeout is the job's, except where other ranks only wait for rank 0. There it is shorter than
// theirs, so that the message comes from the kernel, which knows what it was waiting for.
func (s *Session) KernelTimeout() time.Duration {
	if s.Path == OneGPU {
		return s.Job.Timeout() * 3 / 4
	}
	return s.Job.Timeout()
}

// Owner is this rank, as it takes memory.
func (s *Session) Owner() Owner { return Owner{Context: s.Context, Rank: s.Job.Rank(), Guard: s.Guard} }

// AllocateControl is collective.
func (s *Session) AllocateControl(outcomeBytes, ringBytes int) (err error) {
	if s.Launches() {
		s.Control, err = s.Owner().NewControl(outcomeBytes, ringBytes)
	}
	return Agree(s.Job, err)
}

// AllocateArena also sees that NCCL will find ncclBytes free. It is collective.
func (s *Session) AllocateArena(parts []Part, room, ncclBytes int) (err error) {
	if s.Launches() {
		err = s.Context.CheckMemory(s.Owner().ArenaBytes(parts, room) + ncclBytes)
	}
	if err = Agree(s.Job, err); err != nil {
		return fmt.Errorf("%w; %w", err, errTooLarge)
	}
	if s.Launches() {
		s.Arena, err = s.Owner().newArenaOfShare(parts, room, s.ArenaShare, ncclBytes)
	}
	shortfalls, err := Share(s.Job, s.Arena.shortfall(), err)
	if first := cmp.Or(shortfalls...); first != "" {
		s.Warn(first)
	}
	return err
}

// CheckGuards finds nothing without Request.Guard. The stream must be idle.
func (s *Session) CheckGuards() error {
	return errors.Join(s.Arena.CheckGuards(), s.Control.CheckGuards())
}

// Libraries gives the versions to record.
func (s *Session) Libraries() map[string]string {
	if s.GIN == nil {
		return nil
	}
	return map[string]string{"nccl": s.GIN.Version}
}

// Close is collective.
func (s *Session) Close() error {
	err := s.Arena.UnmapPeers(s.Job)
	if s.GIN != nil && err == nil {
		err = s.GIN.Close(false)
	}
	if errors.Is(err, ErrStuck) {
		return err
	}
	return cmp.Or(err, s.free())
}

func (s *Session) free() (err error) {
	if s.GIN != nil {
		err = s.GIN.Close(true)
	}
	if s.Context != nil {
		err = errors.Join(err, s.Arena.Close(), s.Control.Close(), s.Context.Close())
	}
	return err
}
