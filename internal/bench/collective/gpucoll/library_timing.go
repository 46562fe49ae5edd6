package gpucoll

import (
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/results"
)

// libraryCall is a Call of NCCL's own.
type libraryCall struct {
	*library
	lane          kernel.Lane
	task          collective.Task
	input, output gpu.Address
	transfers     []gpu.Transfer
	scalar        *[8]byte // of a MulSum, in the task's type
	track         []int64
}

func (l *library) Bind(lane kernel.Lane, task collective.Task) (_ collective.Call, err error) {
	if task.Touch && l.toucher == nil {
		if l.toucher, err = l.Load(kernelsPTX, "touch_buffer"); err != nil {
			return nil, err
		}
	}
	// NCCL connects, and registers buffers, in the first call that needs that. Even with -w 0 that call is not timed.
	c := l.newCall(lane, task)
	return c, gpu.InTurn(c.enqueueOne, c.Wait)
}

func (l *library) newCall(lane kernel.Lane, task collective.Task) *libraryCall {
	window := l.Windows[lane.Rank]
	c := &libraryCall{library: l, lane: lane, task: task,
		input: window + gpu.Address(task.Input(lane.Rank).Offset), output: window + gpu.Address(task.Output(lane.Rank).Offset)}
	if task.Overlapping {
		c.input = c.output
	}
	if task.Premultiply {
		c.scalar = scalarOf(task.Type, lane.Rank)
	}
	c.transfers = c.listTransfers()
	return c
}

func (c *libraryCall) enqueueOne() error { return c.Enqueue(c.post) }

func (*libraryCall) Reset() error        { return nil }
func (*libraryCall) CheckSignals() error { return nil }

func (c *libraryCall) Once() error {
	if c.options.GraphLaunches > 0 {
		_, err := c.TimeGraph(c.enqueueOne, 1)
		return err
	}
	return gpu.InTurn(c.enqueueOne, c.Wait)
}

func repeat(times int, step func() error) (err error) {
	for ; times > 0 && err == nil; times-- {
		err = step()
	}
	return err
}

func (c *libraryCall) Time(round kernel.Round, laps *kernel.Laps) (err error) {
	c.track = append(c.track[:0], 0)
	if c.options.MeanOnly {
		round.Batch = round.Iterations
	}
	switch {
	case c.options.GraphLaunches > 0:
		// As in nccl-tests, one graph holds all the iterations of a round.
		var ns float64
		ns, err = c.TimeGraph(func() error { return repeat(round.Iterations, c.iterate) }, c.options.GraphLaunches)
		c.addLap(ns)
	case c.task.Blocking == collective.BarrierEachIteration:
		err = c.timeEach(round)
	default:
		err = c.timeStream(round, laps)
	}
	laps.Tracks = append(laps.Tracks, c.track)
	return err
}

func (c *libraryCall) timeStream(round kernel.Round, laps *kernel.Laps) error {
	err := c.StartTogether()
	marks, began := 1, time.Now()
	for left := round.Iterations; left > 0 && err == nil; left, marks = left-round.Batch, marks+1 {
		if err = repeat(min(left, round.Batch), c.iterate); err == nil {
			err = c.Enqueue(c.recorder(marks))
		}
	}
	laps.Tally = []float64{issueNs: float64(time.Since(began)), issuedCalls: float64(round.Iterations * c.task.Calls)}
	if err == nil {
		err = c.Wait()
	}
	for mark := 1; mark < marks && err == nil; mark++ {
		var ns float64
		ns, err = c.NsBefore(mark)
		c.addLap(ns)
	}
	return err
}

// These index the tally of timeStream.
const (
	issueNs = iota
	issuedCalls
)

func addCPUTime(row *results.Row, tally []float64) {
	if tally != nil {
		us := tally[issueNs] / tally[issuedCalls] / 1e3
		row.CPUMeanUS = &us
	}
}

// timeEach times each iteration by itself, to leave out the barrier after it.
func (c *libraryCall) timeEach(round kernel.Round) (err error) {
	for left := round.Iterations; left > 0 && err == nil; left -= round.Batch {
		var lap float64
		err = repeat(min(left, round.Batch), func() error {
			if err := gpu.InTurn(c.recorder(0), c.iterate, c.recorder(1), c.Wait, c.lane.Context.Barrier); err != nil {
				return err
			}
			ns, err := c.NsBefore(1)
			lap += ns
			return err
		})
		c.addLap(lap)
	}
	return err
}

func (c *libraryCall) recorder(event int) func() error {
	return func() error { return c.Record(event) }
}

// addLap counts a tick even for a call that left the stream nothing to do.
func (c *libraryCall) addLap(ns float64) {
	c.track = append(c.track, c.track[len(c.track)-1]+max(int64(ns), 1))
}

func (c *libraryCall) iterate() error {
	t := &c.task
	switch {
	case t.Blocking == collective.BarrierEachCall:
		return repeat(t.Calls, func() error { return gpu.InTurn(c.call, c.Wait, c.lane.Context.Barrier) })
	case t.Blocking == collective.CompleteEachCall:
		return repeat(t.Calls, func() error { return gpu.InTurn(c.call, c.Wait) })
	case !c.groupsCalls():
		return repeat(t.Calls, c.call)
	}
	return c.Enqueue(func() error { return c.Group(func() error { return repeat(t.Calls, c.post) }) })
}

// groupsCalls reports whether an iteration is one group. That would let steps that depend on each other run at once.
func (c *libraryCall) groupsCalls() bool {
	t := &c.task
	waits := t.Blocking == collective.BarrierEachCall || t.Blocking == collective.CompleteEachCall
	return t.Calls > 1 && !waits && !t.Touch && t.Kind != plan.Hypercube && stagedBytes(t.Layout) == 0
}

// Races implements collective.Racer. NCCL runs the calls of a group on separate channels, and some of its
// algorithms, such as PAT, keep partial results in the output.
func (c *libraryCall) Races() bool { return c.groupsCalls() && c.task.Kind.Reduces() }

func (c *libraryCall) call() error {
	if !c.task.Touch {
		return c.enqueueOne()
	}
	return c.Enqueue(func() error {
		return gpu.InTurn(func() error { return c.touch(c.input, c.task.Input(c.lane.Rank).Bytes, true) }, c.post,
			func() error { return c.touch(c.output, c.task.Output(c.lane.Rank).Bytes, false) })
	})
}

func (c *libraryCall) touch(address gpu.Address, bytes int, rewrites bool) error {
	if bytes == 0 {
		return nil
	}
	blocks, threads := shape(touchedBytes(bytes), c.multiprocessors, c.toucher[0].MaxThreads)
	argument := touch{address, uint64(bytes), uint64(c.task.Type.Size()), gpu.Bit(rewrites), uint64(blocks)}
	return c.toucher[0].Launch(blocks, threads, unsafe.Pointer(&argument))
}
