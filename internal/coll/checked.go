package coll

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"fmt"

	"github.com/ginbench/ginbench/internal/kernel"
	"github.com/ginbench/ginbench/internal/oracle"
	"github.com/ginbench/ginbench/internal/plan"
	"github.com/ginbench/ginbench/internal/reduce"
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
	// Up to this size a round starts with an untimed call, so that the first timed one does not find
	// the caches as the filling left them.
	cachedBytes = 64 << 20
)

// Problem is a layout as the oracle sees it.
func Problem(l plan.Layout, seed uint64) oracle.Problem {
	p := oracle.Problem{Kind: string(l.Kind), Type: reduce.TypeNames[l.Type], Op: reduce.OpNames[l.Op], Ranks: l.Ranks, Root: l.Root,
		BlockBytes: l.BlockBytes(), Seed: seed}
	if l.Kind == plan.AllToAllV {
		p.Shares = l.Shares()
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
	if first || c.benchmark.Checks > 0 {
		err = c.fill(round.Number << 32)
	}
	return cmp.Or(err, c.call.Reset())
}

func (c *checked) Run(round kernel.Round, laps *kernel.Laps) error {
	if c.task.ArrayBytes() <= cachedBytes {
		if err := c.once(); err != nil {
			return err
		}
	}
	return c.call.Time(round, laps)
}

func (c *checked) once() error {
	if err := c.call.Once(); err != nil {
		return err
	}
	return c.lane.Context.Barrier()
}

// Verify checks what the timed calls left, where that can be known, and then further calls on new data.
func (c *checked) Verify(round kernel.Round) (err error) {
	kind := c.task.Kind
	feedsOnItself := c.task.InPlace && (kind.Reduces() || kind == plan.AllToAll || kind == plan.AllToAllV || kind == plan.SendRecv)
	for check := 0; check < c.benchmark.Checks && err == nil; check++ {
		if check > 0 || feedsOnItself {
			if err = c.fill(round.Number<<32 + uint64(check) + 1); err == nil {
				err = c.once()
			}
		}
		if err == nil {
			err = cmp.Or(c.check(), c.call.CheckSignals())
		}
		if err == nil && check+1 < c.benchmark.Checks {
			err = c.lane.Context.Barrier() // or a peer's next signal could come before ours are counted
		}
	}
	return err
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
	if rounder, rounds := c.benchmark.Engine.(Rounder); rounds {
		problem.Slack = rounder.Slack(c.task.Spec)
	}
	c.buffers = c.buffers[:0]
	for _, rank := range c.call.Plays() {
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
				err = fmt.Errorf("wrong data just outside a buffer, in the %d bytes from offset %d of the window", len(guard), offset)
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
	return cmp.Or(err, findings.Err(name))
}
