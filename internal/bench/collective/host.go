package collective

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/executor"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/sys"
)

// Host is the Engine that executes plans on the CPU, in the harness's window.
type Host struct {
	Hosts  *plan.Hosts // the ranks between which the direct engine serves, or nil
	Config gin.Config
}

// Refuses implements Engine.
func (Host) Refuses(plan.Spec) error { return nil }

// Lay implements Engine.
func (h Host) Lay(spec plan.Spec, skew int) plan.Layout {
	return spec.On(h.Hosts).Lay(skew)
}

// HostWindowBytes implements Engine.
func (Host) HostWindowBytes(l plan.Layout) int { return l.WindowBytes() }

// Reserve implements Engine.
func (Host) Reserve([]plan.Layout) error { return nil }

// Describe implements Engine.
func (h Host) Describe(d *kernel.Description, l plan.Layout, lane kernel.Lane) {
	effects := lane.Effects()
	effects.Strong = effects.Credits // on a queue, a strong signal is a post of its own
	kernel.DescribeVariant(&d.Row, l.Strong, l.FlushEvery > 0, h.Config.QueueDepth, effects)
	d.Row.Options.Sharing, d.Row.TookEffect["sharing"] = string(h.Config.Sharing), effects.Sharing
}

// Bind implements Engine.
func (Host) Bind(lane kernel.Lane, task Task) (Call, error) {
	e, err := executor.Bind(task.Plan(lane.Rank), lane.Comm, lane.Context, lane.Window, lane.Yield)
	if err != nil {
		return nil, err
	}
	memory, input, output := lane.Window.Bytes(), task.Input(lane.Rank), task.Output(lane.Rank)
	c := &hostCall{HostMemory: kernel.HostMemory{Rank: lane.Rank, Bytes: memory}, Executor: e, Timing: task.Timing, context: lane.Context,
		input: memory[input.Offset:input.End()], output: memory[output.Offset:output.End()]}
	if task.Premultiply {
		return newPremultiplied(c, task), nil
	}
	return c, nil
}

type hostCall struct {
	kernel.HostMemory
	*executor.Executor
	Timing
	context       *gin.Context
	input, output []byte
	premultiply   func() // or nil
	atBarriers    int64  // ticks, which count as waiting
	zero, seen    byte   // which keep the compiler from leaving out the touches
}

func (c *hostCall) Reset() error {
	c.Executor.Reset()
	return nil
}

func (c *hostCall) Once() error { return c.Run() }

func (c *hostCall) Time(round kernel.Round, laps *kernel.Laps) error {
	iterate, waited := c.Run, c.Waited()
	c.atBarriers = 0
	if c.Timing != (Timing{Calls: 1}) {
		iterate = c.iterate
	}
	var untimed int64
	laps.Mark()
	for left := round.Iterations; left > 0; left -= round.Batch {
		for range min(left, round.Batch) {
			if err := iterate(); err != nil {
				return err
			}
			if c.Blocking == BarrierEachIteration {
				began := sys.Ticks()
				if err := c.context.Barrier(); err != nil {
					return err
				}
				untimed += sys.Ticks() - began
			}
		}
		laps.MarkAt(sys.Ticks() - untimed)
	}
	laps.AddWaiting(c.Waited() - waited + c.atBarriers)
	return nil
}

func (c *hostCall) iterate() (err error) {
	for call := 0; call < c.Calls && err == nil; call++ {
		if c.Touch {
			rewrite(c.input, c.zero)
		}
		if c.Premultiply {
			c.premultiply()
		}
		if err = c.Run(); c.Touch {
			c.seen += skim(c.output)
		}
		if err == nil && c.Blocking == BarrierEachCall {
			began := sys.Ticks()
			err = c.context.Barrier()
			c.atBarriers += sys.Ticks() - began
		}
	}
	return err
}

// rewrite and skim visit each cache line, and so the last byte too, since a buffer may start within a line. They index
// rather than reslice, which would chain each address to the one before and take three times as long as the same loops in C.
func rewrite(memory []byte, zero byte) {
	for at := 0; at < len(memory); at += 64 {
		memory[at] ^= zero
	}
	if last := len(memory) - 1; last%64 > 0 {
		memory[last] ^= zero
	}
}

func skim(memory []byte) (sum byte) {
	for at := 0; at < len(memory); at += 64 {
		sum += memory[at]
	}
	if last := len(memory) - 1; last%64 > 0 {
		sum += memory[last]
	}
	return sum
}
