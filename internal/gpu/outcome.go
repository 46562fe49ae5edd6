package gpu

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Outcome mirrors device/plan.h, which says what the fields mean.
type Outcome struct {
	Finished                               uint64
	Failure, Expected, Seen, Offset        uint64
	Stamps                                 uint64
	StartCycles, StartNs, EndCycles, EndNs uint64
	Counted                                uint64
}

// The failures.
const (
	NoFailure = iota
	WaitSignal
	WaitValue
	WaitCounter
	WaitQueue
	Aborted
	Overrun
	WrongData
	WrongSignals
	WrongCounter
	EarlySignal
)

// Explain words a failure as the host kernels do.
func (o *Outcome) Explain(timeout fmt.Stringer) error {
	stalled := func(what string) error {
		return fmt.Errorf("no progress for %v waiting for %s: expected %d, saw %d", timeout, what, o.Expected, o.Seen)
	}
	switch o.Failure {
	case NoFailure:
		return nil
	case WaitSignal:
		return stalled(fmt.Sprintf("signal %d", o.Offset))
	case WaitValue:
		return fmt.Errorf("no progress for %v waiting for the word at offset %d: expected %#x, saw %#x", timeout, o.Offset, o.Expected, o.Seen)
	case WaitCounter:
		return stalled("a counter")
	case WaitQueue:
		return stalled("the send queue's completions")
	case Overrun:
		return fmt.Errorf("send queue overrun: %d of %d entries are in use", o.Seen, o.Expected)
	case WrongData:
		return failure.WrongDataf("wrong data at offset %d of the destination: expected %#02x, actual %#02x (wrong bytes: %d)",
			o.Offset, o.Expected>>8, o.Expected&0xff, o.Seen)
	case WrongSignals:
		return failure.WrongDataf("wrong number of signals: expected %d, actual %d", o.Expected, o.Seen)
	case WrongCounter:
		return failure.WrongDataf("wrong counter: expected %d, actual %d", o.Expected, o.Seen)
	case EarlySignal:
		return fmt.Errorf("%w: put %d of %d, in exchange %d", fabric.ErrEarlySignal, o.Seen, o.Expected, o.Offset)
	case Aborted:
		return fmt.Errorf("the kernel was told to stop while it expected %d and saw %d", o.Expected, o.Seen)
	}
	return fmt.Errorf("failure %d", o.Failure)
}

// gravity is 0 without a failure. It is highest for one that cannot have followed from another block's.
func (o *Outcome) gravity() int {
	switch code := atomic.LoadUint64(&o.Failure); {
	case code == NoFailure:
		return 0
	case code == Aborted:
		return 1
	case code < Aborted: // a wait
		return 2
	}
	return 3
}

// Failures explains the first few failures of the gravest kind. Each Report must begin with an Outcome.
func Failures[Report any](reports []Report, explain func(report int) error) error {
	const maxListed = 8
	gravest := 0
	for i := range reports {
		gravest = max(gravest, outcomeOf(&reports[i]).gravity())
	}
	var all []error
	for i := range reports {
		if gravest > 0 && outcomeOf(&reports[i]).gravity() == gravest {
			all = append(all, explain(i))
		}
	}
	if len(all) > maxListed {
		all = append(all[:maxListed], fmt.Errorf("and %d more blocks failed", len(all)-maxListed))
	}
	return errors.Join(all...)
}

func outcomeOf[Report any](report *Report) *Outcome { return (*Outcome)(unsafe.Pointer(report)) }

// clockOf describes the ticks of a track.
func clockOf(device cuda.Device) (sys.Clock, error) {
	kilohertz, err := device.ClockKHz()
	const stampCycles = 40 // a stamp is a reading and a store, which take about this long
	cycleNs := 1e6 / float64(max(kilohertz, 1))
	return sys.Clock{Source: "clock64", NsPerTick: 1e-3, CostNs: stampCycles * cycleNs, ResolutionNs: cycleNs}, err
}

// Picoseconds converts cycles at the rate that they had during the launch.
func (o *Outcome) Picoseconds(cycles uint64) int64 {
	return int64(float64(int64(cycles)) * (1e3 * float64(o.EndNs-o.StartNs) / float64(o.EndCycles-o.StartCycles)))
}

// track appends a block's stamps as picoseconds from an origin. Blocks have cycle counters of their
// own, but share the nanosecond timer.
func (o *Outcome) track(track []int64, stamps []uint64, originNs uint64) ([]int64, error) {
	if o.EndCycles <= o.StartCycles || o.EndNs <= o.StartNs {
		return nil, errors.New("the GPU's clocks did not advance")
	}
	for _, stamp := range stamps[:o.Stamps] {
		track = append(track, int64(o.StartNs-originNs)*1000+o.Picoseconds(stamp-o.StartCycles))
	}
	return track, nil
}
