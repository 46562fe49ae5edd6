// Package reg times the registration of memory.
package reg

import (
	"fmt"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/results"
)

// Uncached are the settings that keep a library from answering out of its cache of registrations, which
// would time a look-up.
var Uncached = map[string]string{"FI_MR_CACHE_MAX_COUNT": "0", "UCX_RCACHE_ENABLE": "n", "UCX_IB_REG_METHODS": "direct"}

// subject is one kind of memory on one transport.
type subject struct {
	Domain   *memdomain.Domain
	Provider string
	Kind     memdomain.Kind
	buffer   []byte // which lasts as long as the domain
}

// half is a benchmark of registering or of deregistering.
type half struct {
	*subject
	op string
}

func (half) Needs(int) kernel.Needs { return kernel.Needs{} }

func (h half) Describe(_ kernel.Lane, size int) kernel.Description {
	row := results.Row{Test: "reg", Op: h.op, Transport: h.Domain.Name, Provider: h.Provider, Bytes: int64(size), Metric: results.CallTime,
		Options: results.Options{LocalMemory: string(h.Kind)}}
	return kernel.Description{Row: row, Sampling: kernel.Iterations}
}

func (h half) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	return &timer{half: h, rank: lane.Rank, memory: h.buffer[:size], part: make([]byte, min((size+7)&^7, 256<<10))}
}

type timer struct {
	half
	rank         int
	memory, part []byte
}

func (t *timer) inParts(round kernel.Round, visit func(pattern kernel.Pattern, memory []byte, at int) error) (err error) {
	for at := 0; at < len(t.memory) && err == nil; at += len(t.part) {
		err = visit(kernel.NewPattern(t.rank, at, round.Number), t.memory[at:min(at+len(t.part), len(t.memory))], at)
	}
	return err
}

// Prepare also makes every page present, so that no page fault is timed.
func (t *timer) Prepare(round kernel.Round) error {
	return t.inParts(round, func(pattern kernel.Pattern, memory []byte, _ int) error {
		pattern.Fill(t.part)
		return t.Domain.Write(t.Kind, memory, t.part[:len(memory)])
	})
}

// Run does both halves, and stops the clock for the other one.
func (t *timer) Run(round kernel.Round, laps *kernel.Laps) error {
	var stopped int64
	timesFirst, start := t.op == "register", time.Now()
	laps.Mark()
	for range round.Iterations {
		began := laps.Latest() + stopped
		handle, err := t.Domain.Register(t.memory)
		if err != nil {
			return err
		}
		between := sys.Ticks()
		if err := handle.Deregister(); err != nil {
			return err
		}
		ended := sys.Ticks()
		if timesFirst {
			stopped += ended - between
		} else {
			stopped += between - began
		}
		laps.MarkAt(ended - stopped)
	}
	laps.Length = time.Since(start)
	return nil
}

func (t *timer) Verify(round kernel.Round) error {
	return t.inParts(round, func(pattern kernel.Pattern, memory []byte, at int) error {
		err := t.Domain.Read(t.Kind, t.part[:len(memory)], memory)
		if err == nil {
			var mismatch kernel.Mismatch
			mismatch.Check(pattern, t.part, 0, len(memory))
			mismatch.Offset += at
			err = mismatch.Err()
		}
		if err != nil {
			return fmt.Errorf("after deregistering: %w", err)
		}
		return nil
	})
}
