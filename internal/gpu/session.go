package gpu

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Session is one rank's hold on its GPU for a run, with one stream. Its Method and Path are the ones chosen.
// Close frees all that it has made, except a Mapping.
type Session struct {
	Request
	Job fabric.Job
	// LocalRanks are those whose kernels this process launches. It may have none.
	LocalRanks []int
	// Windows has the address of each rank's buffers, or 0 for those that this GPU has not mapped.
	Windows []Address
	Clock   sys.Clock // of rank 0's GPU
	Arena   *Arena    // from AllocateArena on
	GIN     *GIN      // from Join on

	mu      sync.Mutex // held for the driver's calls on memory
	context *cuda.Context
	control *control // from NewLauncher on
	comm    *Comm    // from OpenComm on
	imports []Mapping
	uuids   []string // of each rank's GPU
}

// OpenForMemory starts a session that launches no kernels. Ranks may share a GPU.
func OpenForMemory(job fabric.Job, device *Device) (s *Session, err error) {
	s = &Session{Request: Request{Device: device, Path: GPUToGPU}, Job: job, Windows: make([]Address, job.Size())}
	s.context, err = device.driver.Open()
	return s, err
}

// Launches reports whether this process runs kernels.
func (s *Session) Launches() bool { return len(s.LocalRanks) > 0 }

func (s *Session) start() (err error) {
	if s.Launches() {
		if s.Clock, err = clockOf(s.Device.driver); err == nil {
			s.context, err = s.Device.driver.Open()
		}
	}
	clocks, err := Share(s.Job, s.Clock, err)
	if err == nil {
		s.Clock = clocks[0]
	}
	return err
}

// Multiprocessors is how many blocks, of any kernel, are sure to run at once. It is collective.
func (s *Session) Multiprocessors() (int, error) {
	count, err := s.Device.driver.Multiprocessors()
	return count, Agree(s.Job, err)
}

// KernelTimeout is the job's, except where other ranks only wait for rank 0. There it is shorter than
// theirs, so that the message comes from the kernel, which knows what it was waiting for.
func (s *Session) KernelTimeout() time.Duration {
	if s.Path == OneGPU {
		return s.Job.Timeout() * 3 / 4
	}
	return s.Job.Timeout()
}

// Describe gives a row its path and its transport. It corrects which options took effect, so it comes after those are set.
func (s *Session) Describe(row *results.Row) {
	row.Path, row.Options.LocalMemory, row.Options.RemoteMemory = string(s.Path), DeviceMemory, DeviceMemory
	if s.Method != Proxy {
		row.Transport = string(s.Method)
	}
	if s.GIN != nil {
		row.Options.Route = string(s.Route)
	}
	if s.UsesGIN() {
		row.Engine, row.Provider = "nccl", s.GIN.describe(row.TookEffect)
	}
}

// CheckGuards finds nothing without Request.Guard. The stream must be idle.
func (s *Session) CheckGuards() (err error) {
	if s.Arena != nil {
		err = s.Arena.blame(s.Arena.pool.CheckGuards())
	}
	if stray := s.control.arena.CheckGuards(); stray != nil {
		err = errors.Join(err, failure.WrongDataf("a stray write in the pinned memory of rank %d: %w", s.Job.Rank(), stray))
	}
	return err
}

// Libraries gives the versions to record.
func (s *Session) Libraries() map[string]string {
	switch {
	case s.GIN != nil:
		return map[string]string{"nccl": s.GIN.version}
	case s.comm != nil:
		return map[string]string{"nccl": s.comm.nccl.version}
	}
	return nil
}

// Close is collective. It does nothing to a nil Session.
func (s *Session) Close() error {
	if s == nil {
		return nil
	}
	if s.comm != nil {
		if err := s.comm.close(); err != nil {
			return err
		}
	}
	err := s.UnmapWindows()
	if err == nil {
		err = s.GIN.close(false)
	}
	if errors.Is(err, ErrStuck) {
		return err
	}
	return cmp.Or(err, s.free())
}

func (s *Session) free() error {
	err := s.GIN.close(true)
	if s.context != nil {
		err = errors.Join(err, s.unmap(), s.Arena.close(), s.control.close(), s.context.Close())
	}
	return err
}
