package collective

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"fmt"
	"runtime"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/oracle"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// checked is the kernel of a collective: it fills the buffers, has them timed, and checks them.
type checked struct {
	benchmark Benchmark
	lane      kernel.Lane
	task      Task
	call      Call

	expected, actual, ones []byte // a part of a buffer at a time
	buffers                []buffers
}

// buffers is what one rank's must hold.
type buffers struct {
	rank          int
	input, output oracle.Contents
}

const (
	partBytes = 256 << 10
	// Up to this size a round starts with untimed calls, so that the first timed one does not find
	// the caches as the filling left them.
	cachedBytes = 64 << 20
)

// Problem is a layout as the oracle sees it.
func Problem(l plan.Layout, seed uint64) oracle.Problem {
	p := oracle.Problem{Kind: string(l.Kind), Type: reduce.TypeNames[l.Type], Op: reduce.OpNames[l.Op], Ranks: l.Ranks, Root: l.Root,
		BlockBytes: l.BlockBytes(), Seed: seed}
	if l.Kind.Uneven() {
		p.Share = l.Share()
	}
	return p
}

func (c *checked) Prepare(round kernel.Round) (err error) {
	first := c.call == nil
	if first {
		if c.call, err = c.benchmark.Engine.Bind(c.lane, c.task); err != nil {
			return err
		}
		part := max(plan.GuardBytes, min(partBytes, c.task.ArrayBytes()))
		c.expected, c.actual, c.ones = make([]byte, part), make([]byte, part), bytes.Repeat([]byte{0xff}, part)
	}
	// A round of such an array is a call or two, and filling and checking it from the host takes a hundred times as long.
	if !first && c.benchmark.AsNCCLTests && c.task.ArrayBytes() > cachedBytes {
		c.benchmark.Checks = 0
	}
	if first || c.benchmark.Checks > 0 {
		err = c.fill(round.Number << 32)
	}
	if err = cmp.Or(err, c.call.Reset()); err != nil || c.task.ArrayBytes() > cachedBytes {
		return err
	}
	return c.warmUp()
}

// warmUp makes untimed calls. The first is checked the moment that it returns, since only it would show
// a slot that was read too early: later ones would find the same data there.
func (c *checked) warmUp() error {
	if err := c.lane.Context.Barrier(); err != nil {
		return err
	}
	if err := c.call.Once(); err != nil || c.benchmark.Checks == 0 || c.overwritesInput() {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	if err := c.call.Once(); err != nil {
		return err
	}
	return c.poison()
}

// poison makes elements all over the output wrong again, so that the timed calls have to put them right.
// They are few enough to leave the caches as they are.
func (c *checked) poison() (err error) {
	const spots = 64
	size := c.task.Type.Size()
	for _, b := range c.buffers {
		input, output := c.task.Input(b.rank), c.task.Output(b.rank)
		elements := output.Bytes / size
		for spot := range min(spots, elements) {
			at, element := spot*(elements-1)/max(min(spots, elements)-1, 1)*size, c.expected[:size]
			if offset := output.Offset + at; offset < input.Offset || offset >= input.End() {
				b.output.Write(element, at)
				subtle.XORBytes(element, element, c.ones)
				err = cmp.Or(err, c.call.Write(b.rank, offset, element))
			}
		}
	}
	return err
}

func (c *checked) Run(round kernel.Round, laps *kernel.Laps) error {
	began := time.Now()
	err := c.call.Time(round, laps)
	if c.task.Blocking == BarrierEachIteration {
		laps.Length = time.Since(began)
	}
	return err
}

func (c *checked) overwritesInput() bool {
	return c.task.InPlace && (c.task.Kind.Reduces() || c.task.Kind.Permutes())
}

// Verify checks what the timed calls left, where that can be known, and then further calls on new data.
func (c *checked) Verify(round kernel.Round) (err error) {
	racer, canRace := c.call.(Racer)
	known := !c.overwritesInput() && (!canRace || !racer.Races())
	for check := 0; check < c.benchmark.Checks && err == nil; check++ {
		if check == 0 && known {
			err = c.check()
		} else {
			err = c.checkAfresh(round.Number<<32 + uint64(check) + 1)
		}
		if err == nil {
			err = c.call.CheckSignals()
		}
		if err == nil && check+1 < c.benchmark.Checks {
			err = c.lane.Context.Barrier() // or a peer's next signal could come before ours are counted
		}
		if check%64 == 63 {
			runtime.GC() // which the harness does only between rounds
		}
	}
	return err
}

func (c *checked) checkAfresh(seed uint64) error {
	for _, step := range []func() error{func() error { return c.fill(seed) }, c.call.Once, c.check, c.lane.Context.Barrier} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *checked) inParts(span plan.Span, contents oracle.Contents, visit func(at int, expected []byte) error) error {
	if contents.Bytes() != span.Bytes {
		return fmt.Errorf("a buffer has %d bytes, but should have %d", span.Bytes, contents.Bytes())
	}
	for at := 0; at < span.Bytes; at += len(c.expected) {
		part := c.expected[:min(len(c.expected), span.Bytes-at)]
		contents.Write(part, at)
		if err := visit(at, part); err != nil {
			return err
		}
	}
	return nil
}

// fill gives the output the complement of its result, so that no byte that fails to come can look right.
func (c *checked) fill(seed uint64) (err error) {
	problem := Problem(c.task.Layout, seed)
	if c.task.Premultiply {
		problem.Op = MulSum
	}
	if rounder, rounds := c.benchmark.Engine.(Rounder); rounds {
		problem.Slack = rounder.Slack(c.task.Spec)
	}
	c.buffers = c.buffers[:0]
	for _, rank := range c.call.HeldRanks() {
		b, input, output := buffers{rank, problem.Input(rank), problem.Output(rank)}, c.task.Input(rank), c.task.Output(rank)
		c.buffers = append(c.buffers, b)
		for _, offset := range c.guards(rank) {
			err = cmp.Or(err, c.call.Write(rank, offset, guard))
		}
		err = cmp.Or(err, c.inParts(output, b.output, func(at int, part []byte) error {
			subtle.XORBytes(part, part, c.ones)
			return c.call.Write(rank, output.Offset+at, part)
		}), c.inParts(input, b.input, func(at int, part []byte) error { return c.call.Write(rank, input.Offset+at, part) }))
	}
	return err
}

var guard = bytes.Repeat([]byte{0xa5}, plan.GuardBytes)

func (c *checked) guards(rank int) []int {
	input, output := c.task.Input(rank), c.task.Output(rank)
	switch {
	case !c.task.InPlace:
		return []int{input.Offset - len(guard), input.End(), output.Offset - len(guard), output.End()}
	case input.Bytes > output.Bytes:
		output = input
	}
	return []int{output.Offset - len(guard), output.End()}
}

func (c *checked) check() error {
	for _, b := range c.buffers {
		err := c.compare(b.rank, "output", c.task.Output(b.rank), b.output)
		if !c.task.InPlace {
			err = cmp.Or(err, c.compare(b.rank, "input, which must not change,", c.task.Input(b.rank), b.input))
		}
		for _, offset := range c.guards(b.rank) {
			if err = cmp.Or(err, c.call.Read(b.rank, offset, c.actual[:len(guard)])); err == nil && !bytes.HasPrefix(c.actual, guard) {
				err = failure.WrongDataf("wrong data just outside a buffer, in the %d bytes from offset %d of the window", len(guard), offset)
			}
		}
		if err != nil && b.rank != c.lane.Rank {
			return fmt.Errorf("as rank %d: %w", b.rank, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *checked) compare(rank int, name string, span plan.Span, contents oracle.Contents) error {
	var findings oracle.Findings
	err := c.inParts(span, contents, func(at int, expected []byte) error {
		actual := c.actual[:len(expected)]
		err := c.call.Read(rank, span.Offset+at, actual)
		contents.Compare(actual, expected, at, &findings)
		return err
	})
	return cmp.Or(err, failure.Mark(results.FailureWrongData, findings.Err(name)))
}
