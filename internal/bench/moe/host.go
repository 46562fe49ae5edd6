package moe

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// MinDepth is the shortest queue that holds a put with its signal.
const MinDepth = 2

// Host is the Engine that runs on the CPU over GIN, in the harness's window.
type Host struct {
	Config     gin.Config
	LocalRanks int // that share this host's memory
}

// HostWindowBytes implements Engine.
func (Host) HostWindowBytes(l Layout) int { return l.Bytes }

// Reserve only looks at the host's memory, before the harness does, so that the error can say what it is for.
func (h Host) Reserve(layouts []Layout) error {
	ranks := int64(max(h.LocalRanks, 1))
	return NoRoom(layouts, sys.CheckMemory(min(int64(Largest(layouts).Bytes), math.MaxInt64/ranks)*ranks))
}

// Describe implements Engine.
func (h Host) Describe(d *kernel.Description, t Task, lane kernel.Lane) {
	effects := lane.Effects()
	DescribeVariant(&d.Row, t.Variant, h.Config.QueueDepth, effects)
	d.Row.Options.Sharing, d.Row.TookEffect["sharing"] = string(h.Config.Sharing), effects.Sharing
}

// Bind implements Engine.
func (h Host) Bind(lane kernel.Lane, t Task) (Call, error) {
	g := &ginCarrier{Task: t, lane: lane, maxPosted: max(h.Config.QueueDepth/2, MinDepth), seen: make([][2]signals, t.Ranks)}
	g.copyRow, g.mapped = t.RowCopier(), make([][]byte, t.Ranks)
	for peer := range g.mapped {
		if lane.Comm.Effects(peer).Engine == gin.Direct {
			g.mapped[peer] = lane.Window.Mapped(peer)
		}
	}
	return NewHostCall(t, lane.Rank, lane.Window.Bytes(), g, lane.Yield), nil
}

type ginCarrier struct {
	Task
	lane              kernel.Lane
	posted, maxPosted int          // queue entries since a flush, for when credits are skipped
	seen              [][2]signals // by sender and phase
	mapped            [][]byte     // by rank, for those that the direct engine serves
	copyRow           func(destination, source []byte)
}

type signals struct{ count, arrived uint64 }

func (*ginCarrier) Packs() bool { return false }

func (g *ginCarrier) Reset() error {
	clear(g.lane.Window.Bytes()[g.Signals:g.Routes])
	clear(g.seen)
	return nil
}

// makeRoom stands in for the credit check, where that is skipped.
func (g *ginCarrier) makeRoom(entries int) error {
	g.posted += entries
	if !g.SkipCredit || g.posted <= g.maxPosted {
		return nil
	}
	g.posted = entries
	return g.lane.Context.Flush()
}

func (g *ginCarrier) Send(p Phase, peer int, moves []Move) error {
	window, context := g.lane.Window, g.lane.Context
	put, entries := gin.Op{Peer: peer, Bytes: g.MessageBytes}, 1
	count := gin.Op{Peer: peer, Signal: gin.Add(window.At(g.CountAt(p, g.lane.Rank)), uint64(len(moves))+1)}
	if p == Combine {
		put.Bytes = g.RowBytes()
	}
	if g.SkipCredit {
		put.Flags, count.Flags = gin.SkipCredit, gin.SkipCredit
	}
	if g.Aggregate {
		put.Flags |= gin.Aggregate
	}
	if g.Strong {
		count.Flags |= gin.Strong
	} else {
		put.Signal, entries = gin.Inc(window.At(g.ArrivedAt(p, g.lane.Rank))), 2
	}
	for _, m := range moves {
		if err := g.makeRoom(entries); err != nil {
			return err
		}
		if err := g.put(p, &put, m); err != nil {
			return err
		}
	}
	if err := g.makeRoom(1); err != nil {
		return err
	}
	return context.Signal(&count)
}

// put stores a row itself where the direct engine would, since only the caller knows how many will follow it.
func (g *ginCarrier) put(p Phase, op *gin.Op, m Move) error {
	window, peer := g.lane.Window, g.mapped[op.Peer]
	if p == Dispatch || peer == nil {
		op.Local, op.Remote = window.At(m.From), window.At(m.To)
		return g.lane.Context.Put(op)
	}
	g.copyRow(peer[m.To:][:op.Bytes], window.Bytes()[m.From:][:op.Bytes])
	if g.Strong {
		return nil
	}
	return g.lane.Context.Signal(op)
}

func (g *ginCarrier) Receive(p Phase, counts []int) (err error) {
	for distance := 1; distance < g.Ranks; distance++ {
		sender := (g.lane.Rank + g.Ranks - distance) % g.Ranks // in the order in which they send to this rank
		if counts[sender], err = g.await(p, sender); err != nil {
			return fmt.Errorf("the %s of rank %d: %w", p, sender, err)
		}
	}
	g.posted = 0
	return g.lane.Context.Flush()
}

func (g *ginCarrier) await(p Phase, sender int) (int, error) {
	window, context, seen := g.lane.Window, g.lane.Context, &g.seen[sender][p]
	at := window.At(g.CountAt(p, sender))
	if err := context.WaitSignal(at, seen.count+1); err != nil {
		return 0, err
	}
	now := g.signal(g.CountAt(p, sender))
	count := now - seen.count - 1
	seen.count = now
	if g.Strong {
		return int(count), nil
	}
	seen.arrived += count
	return int(count), context.WaitSignal(window.At(g.ArrivedAt(p, sender)), seen.arrived)
}

// signal spares the round of progress that ReadSignal makes, which on tcp is a system call.
func (g *ginCarrier) signal(offset int) uint64 {
	return atomic.LoadUint64(sys.Word(g.lane.Window.Bytes(), offset))
}

func (g *ginCarrier) CheckSignals() error {
	for sender := range g.seen {
		for p := Dispatch; p <= Combine; p++ {
			got, want := signals{g.signal(g.CountAt(p, sender)), g.signal(g.ArrivedAt(p, sender))}, g.seen[sender][p]
			if got != want {
				return failure.WrongDataf("wrong signals from the %s of rank %d: its counts add up to %d and its arrivals to %d, expected %d and %d",
					p, sender, got.count, got.arrived, want.count, want.arrived)
			}
		}
	}
	return nil
}
