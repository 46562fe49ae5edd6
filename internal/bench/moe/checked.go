package moe

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe/oracle"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

var le = binary.LittleEndian

// checked is the kernel.Kernel around a Call: it gives that its data, and shows the results to the oracle.
type checked struct {
	Task
	engine  Engine
	routing Routing
	lane    kernel.Lane
	call    Call
	layer   *oracle.Layer
	buffer  []byte
	unread  error // why memory could not be read, which is not wrong data
	// Iterations of the rounds before this one, without the untimed first of each, which repeats a step.
	done int64
}

func (c *checked) picks(iteration, rank int) []int32 {
	steps := int64(c.routing.Steps())
	return c.routing.Picks(c.Shape, int((c.done+int64(iteration)+steps-1)%steps), rank)
}

func (c *checked) Prepare(r kernel.Round) (err error) {
	if r.Iterations >= c.Iterations {
		return fmt.Errorf("a round of %d iterations, where there is room for %d", r.Iterations, c.Iterations-1)
	}
	if c.call == nil {
		if c.call, err = c.engine.Bind(c.lane, c.Task); err != nil {
			return err
		}
		c.layer = oracle.NewLayer(c.Ranks, c.Hidden, c.TopK, c.Experts, c.FP8)
	}
	c.layer.Round = r.Number
	for _, rank := range c.call.HeldRanks() {
		if err := c.fill(rank, r.Iterations); err != nil {
			return err
		}
	}
	return c.call.Reset()
}

func (c *checked) fill(rank, last int) error {
	for i := 0; i <= last; i++ {
		picks := c.picks(i, rank)
		route := le.AppendUint64(c.buffer[:0], uint64(len(picks)/c.TopK))
		for slot, expert := range picks {
			route = le.AppendUint32(le.AppendUint32(route, uint32(expert)), math.Float32bits(c.layer.Weight(rank, i, slot)))
		}
		if err := c.call.Write(rank, c.RouteAt(i), route); err != nil {
			return err
		}
		c.buffer = route
	}
	for row := range c.InputRows() {
		if err := c.call.Write(rank, c.InputAt(0, row)+c.HeaderBytes, c.layer.Token(rank, row)); err != nil {
			return err
		}
	}
	return nil
}

func (c *checked) Run(r kernel.Round, laps *kernel.Laps) error {
	began := time.Now()
	err := c.call.Time(r, laps)
	laps.Length = time.Since(began)
	return err
}

func (c *checked) Verify(r kernel.Round) error {
	for _, rank := range c.call.HeldRanks() {
		err := c.verify(rank, r.Iterations)
		if c.unread != nil {
			return c.unread
		}
		if err != nil {
			return failure.WrongDataf("wrong data on rank %d in round %d: %w", rank, r.Number, err)
		}
	}
	c.done += int64(r.Iterations)
	return c.call.CheckSignals()
}

// verify follows the last iteration's data on its way, so that an error names the first place where it is wrong.
func (c *checked) verify(rank, last int) error {
	if err := c.verifyPacked(rank, last); err != nil {
		return fmt.Errorf("after dispatch: %w", err)
	}
	for slot, expert := range c.picks(last, rank) {
		if expert == Dropped || c.layer.Home(expert) == rank {
			continue
		}
		if err := c.verifyRow(rank, c.call.ReturnedAt(rank, slot), rank, last, slot/c.TopK, 1); err != nil {
			return fmt.Errorf("token %d as expert %d on rank %d returned it: %w", slot/c.TopK, expert, c.layer.Home(expert), err)
		}
	}
	for i := 0; i <= last; i++ {
		for token, weight := range c.layer.LiveWeights(rank, i, c.picks(i, rank)) {
			if err := c.verifyRow(rank, c.OutputAt(i, token), rank, i, token, weight); err != nil {
				return fmt.Errorf("the sum of token %d in iteration %d: %w", token, i, err)
			}
		}
	}
	return nil
}

func (c *checked) verifyPacked(rank, iteration int) error {
	all := make([][]int32, c.Ranks)
	for sender := range all {
		all[sender] = c.picks(iteration, sender)
	}
	due := c.layer.Due(rank, all)
	counts, err := c.read(rank, c.Counts, 4*len(due.Counts))
	if err != nil {
		return err
	}
	if err := due.CheckCounts(counts); err != nil {
		return err
	}
	table, err := c.read(rank, c.Origins, 8*due.Rows)
	if err != nil {
		return err
	}
	origins, err := due.CheckOrigins(table)
	for _, o := range origins {
		if err := c.verifyRow(rank, c.Rows+o.Row*c.RowBytes(), o.Sender, iteration, o.Token, 1); err != nil {
			return fmt.Errorf("token %d of rank %d at expert %d: %w", o.Token, o.Sender, o.Expert, err)
		}
	}
	return err
}

// verifyRow checks that a rank holds a sender's token, times a factor.
func (c *checked) verifyRow(rank, offset, sender, iteration, token int, factor float64) error {
	row, err := c.read(rank, offset, c.RowBytes())
	if err != nil {
		return err
	}
	return c.layer.CheckRow(row, sender, iteration%InputShifts+token, factor)
}

// read returns bytes that last until the next call.
func (c *checked) read(rank, offset, bytes int) ([]byte, error) {
	if cap(c.buffer) < bytes {
		c.buffer = make([]byte, bytes)
	}
	c.unread = c.call.Read(rank, offset, c.buffer[:bytes])
	return c.buffer[:bytes], c.unread
}
