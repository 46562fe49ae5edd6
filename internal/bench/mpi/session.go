package mpi

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/sys"
)

// Transport is the name of this transport.
const Transport = "mpi"

// Session is MPI, from MPI_Init to MPI_Finalize. Only the goroutine that opened it may use it.
type Session struct {
	*Library
	job      *launch.Job
	watchdog *watchdog
	clock    sys.Clock
	memory   []byte
	marks    []int64
}

// Open starts MPI, and ties the calling goroutine to its thread for good. It is collective.
func Open(job *launch.Job) (*Session, error) {
	if job.Launcher() == "local" || job.Launcher() == "torchrun" || job.IsNode() {
		return nil, errors.New("MPI connects only ranks that its own launcher started; " +
			"leave out --np, and run as in mpirun -np 2 ginbench --transport mpi, or under srun --mpi=pmix")
	}
	paths, err := findBindings(bindingForLauncher[job.Launcher()], plainBinding)
	if err != nil {
		return nil, err
	}
	library, err := load(paths[0], purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	// Other MPIs may have a way of their own to Slurm. This one would end the process in MPI_Init.
	if job.Launcher() == "slurm" && library.Name == "Open MPI" {
		return nil, fmt.Errorf("%s cannot start under srun --mpi=none; use srun --mpi=pmix, or its mpirun", library)
	}
	runtime.LockOSThread()
	s := &Session{Library: library, job: job, watchdog: watch(job, library.progress), clock: sys.MeasureClock()}
	var rank, size int32
	sys.Shielded(func() { err = s.call("MPI_Init", func() int32 { return s.init(&rank, &size) }) })
	if err != nil {
		return nil, err
	}
	if int(rank) != job.Rank() || int(size) != job.Size() {
		return nil, fmt.Errorf("%s takes this process for rank %d of %d, but the launcher (%s) started it as rank %d of %d; "+
			"use that MPI's own launcher, or set %s to a binding for the launcher's MPI in place of %s",
			library, rank, size, job.Launcher(), job.Rank(), job.Size(), pathVariable, library.path)
	}
	return s, nil
}

// Split confines all later calls to the ranks of one colour. It is collective.
func (s *Session) Split(colour int) error {
	return s.call("MPI_Comm_split", func() int32 { return s.split(int32(colour)) })
}

// Close ends MPI. It is collective, so after an error the process should exit without it.
func (s *Session) Close() (err error) {
	defer s.watchdog.stop()
	sys.Shielded(func() { err = s.call("MPI_Finalize", s.finalize) })
	return err
}

func (s *Session) call(what string, function func() int32) error {
	s.watchdog.enter(what)
	defer s.watchdog.leave()
	return s.failure(what, function())
}

func (s *Session) failure(what string, status int32) error {
	if status != 0 {
		return fmt.Errorf("%s failed in %s: %s", what, s.Library, oneLine(s.explain(status)))
	}
	return nil
}

// reserve takes private memory, as an application's buffers are. It is never given back, since MPI
// may have registered it. Its pages come at their first use, when the thread has been pinned.
func (s *Session) reserve(bytes int) (err error) {
	if err := hosts.CheckMemory(s.job, bytes); err != nil {
		return err
	}
	if s.memory, err = unix.Mmap(-1, 0, max(bytes, 1), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
		return fmt.Errorf("map %d bytes for MPI's buffers: %w", bytes, err)
	}
	return nil
}

// prepare returns a round in the binding's terms, and room for its marks.
func (s *Session) prepare(r kernel.Round) (*round, []int64) {
	count := (r.Iterations+r.Batch-1)/r.Batch + 1
	for len(s.marks) < count {
		s.marks = append(s.marks, 1) // written, so that no page is first touched while the clock runs
	}
	return &round{int64(r.Iterations), int64(r.Batch), flag(s.clock.Source != "monotonic")}, s.marks[:count]
}

func (s *Session) describe(d *kernel.Description) {
	d.Row.Transport, d.Row.Provider = Transport, s.String()
}
