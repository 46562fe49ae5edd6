package gpu

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
)

// Launcher runs a workload's kernels, waits for them, and collects their outcomes and their clock readings.
// A Report is what a kernel leaves for the host, and must begin with an Outcome.
type Launcher[Report any] struct {
	*Session
	Reports []Report // in pinned memory
	// These go into a kernel's argument.
	ReportsAt, AbortWord Address
	Rings                Pinned

	stamps []uint64
	tracks [][]int64 // by report
}

// NewLauncher makes room for so many reports, and for the rings of a proxy. A session has at most one. It is collective.
func NewLauncher[Report any](s *Session, reports, ringBytes int) (_ *Launcher[Report], err error) {
	l := &Launcher[Report]{Session: s, tracks: make([][]int64, reports)}
	if s.Launches() {
		s.control, err = s.newControl(reports*int(unsafe.Sizeof(l.Reports[0])), ringBytes)
	}
	if c := s.control; c != nil {
		l.Reports = unsafe.Slice((*Report)(unsafe.Pointer(&c.reports.Bytes[0])), reports)
		l.ReportsAt, l.AbortWord, l.Rings = c.reports.Address, c.abortWord.Address, c.rings
	}
	return l, Agree(s.Job, err)
}

// Launch is one run of a kernel.
type Launch struct {
	Kernel          Kernel
	Blocks, Threads int
	Argument        unsafe.Pointer
	Timed           bool // by an event on each side, for ElapsedNs
	// Progress is called while the host waits, to keep its transport moving.
	Progress func() error
	// Explain words the failure in a report.
	Explain func(report int) error
}

// Run clears the reports, starts the kernel and waits for it.
func (l *Launcher[Report]) Run(launch Launch) error {
	clear(l.Reports)
	if err := l.Start(launch); err != nil {
		return err
	}
	return l.Wait(launch)
}

// Start puts the kernel on the stream.
func (l *Launcher[Report]) Start(launch Launch) error {
	start := func() error { return launch.Kernel.Launch(launch.Blocks, launch.Threads, launch.Argument) }
	if launch.Timed {
		return l.AbortOn(l.context.Between(start))
	}
	return l.AbortOn(start())
}

// Wait returns when the kernel has ended, with its failures. Our own code gives up by itself. NCCL's does not, so on
// GIN the wait has a limit.
func (l *Launcher[Report]) Wait(launch Launch) error {
	limit, rest := time.Duration(0), sys.Yield
	if l.UsesGIN() {
		rest = func() { time.Sleep(500 * time.Microsecond) } // NCCL's proxy thread may have only this CPU
		if l.Job.Timeout() > 0 {
			limit = l.Job.Timeout() + 5*time.Second
		}
	}
	err := l.await(limit, func() error { return errors.Join(l.Job.Err(), l.GIN.backgroundError(), launch.Progress()) }, rest)
	if atomic.LoadUint64(l.abortWord()) == FlushOverdue {
		err = errors.Join(fmt.Errorf("no progress for %v in NCCL's flush: the NIC has not completed what was posted", l.Job.Timeout()), err)
	} else if errors.Is(err, errOverdue) {
		err = fmt.Errorf("%w; it may be in NCCL's flush or credit wait", err)
	}
	return l.AbortOn(errors.Join(err, Failures(l.Reports, launch.Explain)))
}

// FlushOverdue is what a kernel stores in the abort word when NCCL's flush gives up.
const FlushOverdue = 2

func (l *Launcher[Report]) abortWord() *uint64 { return sys.Word(l.control.abortWord.Bytes, 0) }

// AbortOn ends every wait of the kernels if there is an error, and returns that.
func (l *Launcher[Report]) AbortOn(err error) error {
	if err != nil {
		atomic.StoreUint64(l.abortWord(), 1)
	}
	return err
}

// ElapsedNs is the time between the events of the last Timed launch.
func (l *Launcher[Report]) ElapsedNs() (float64, error) { return l.context.ElapsedNs() }

func (l *Launcher[Report]) readStamps(at Address, count int) error {
	l.stamps = slices.Grow(l.stamps[:0], count)[:count]
	return l.ToHost(Bytes(l.stamps), at)
}

// Tracks appends the clock readings of every block that took any, in picoseconds from one origin. Each block has a
// report, and room for perBlock stamps. The tracks last until the next launch.
func (l *Launcher[Report]) Tracks(tracks [][]int64, stamps Address, perBlock int) (_ [][]int64, err error) {
	origin, used := uint64(math.MaxUint64), 0
	for block := range l.Reports {
		o := outcomeOf(&l.Reports[block])
		origin = min(origin, o.StartNs)
		if o.Stamps > 0 {
			used = block*perBlock + int(o.Stamps)
		}
	}
	err = l.readStamps(stamps, used)
	for block := range l.Reports {
		if o := outcomeOf(&l.Reports[block]); err == nil && o.Stamps > 0 {
			l.tracks[block], err = o.track(l.tracks[block][:0], l.stamps[block*perBlock:], origin)
			tracks = append(tracks, l.tracks[block])
		}
	}
	return tracks, err
}

// Slowest gives the clock readings of the local rank that took longest, and the report that goes with them. A rank's
// readings are those of the first of its reports, and the ranks' stamps lie pitch bytes apart.
func (l *Launcher[Report]) Slowest(reportsPerRank int, stamps Address, pitch int) (track []int64, report *Report, err error) {
	length := func(track []int64) int64 { return track[len(track)-1] - track[0] }
	for i, rank := range l.LocalRanks {
		first := &l.Reports[i*reportsPerRank]
		o := outcomeOf(first)
		if o.Stamps == 0 {
			return nil, nil, fmt.Errorf("on the GPU, as rank %d: the kernel took no clock reading", rank)
		}
		if err := l.readStamps(stamps+Address(i*pitch), int(o.Stamps)); err != nil {
			return nil, nil, err
		}
		if l.tracks[i], err = o.track(l.tracks[i][:0], l.stamps, o.StartNs); err != nil {
			return nil, nil, err
		}
		if track == nil || length(l.tracks[i]) > length(track) {
			track, report = l.tracks[i], first
		}
	}
	return track, report, nil
}
