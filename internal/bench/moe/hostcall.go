package moe

import (
	"math"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// Move is a message or a row on its way: its offset here, and the one that the protocol gives it on the peer.
type Move struct{ From, To int }

// RowCopier is the copy that suits the rows that a rank returns, if it has an even share of them.
func (s Shape) RowCopier() func(destination, source []byte) {
	return sys.CopierFor(s.Tokens * s.TopK * s.RowBytes())
}

// Carrier moves the data of a HostCall between the ranks.
type Carrier interface {
	// Send is called once in a phase for each other rank.
	Send(p Phase, peer int, moves []Move) error
	// Receive ends a phase: what the others have sent is here, and the sources are free. It sets each one's count.
	// In combine it is given the counts that are due.
	Receive(p Phase, counts []int) error
	// Packs says that rows do not come back to their slots, but one after another, by rank and then by slot.
	Packs() bool
	Reset() error
	CheckSignals() error
}

// HostCall is the protocol on a CPU: the routing, packing and summing around a Carrier.
type HostCall struct {
	kernel.HostMemory
	task    Task
	carrier Carrier
	yield   bool
	first   int     // of this rank's experts
	homes   []int32 // by expert
	waited  int64   // ticks

	// Of the iteration under way:
	outgoing [][]Move // by rank: its messages, and later its rows
	own      []Move   // messages for this rank itself, which stay in the input
	counts   []int    // by rank
	due      []int    // rows, by rank
	next     []int    // by local expert: its next row
	returned []int    // by slot: the offset of its row
	terms    []reduce.Term
}

// NewHostCall takes memory that the task's layout fits. With yield, the thread shares its CPU.
func NewHostCall(task Task, rank int, memory []byte, carrier Carrier, yield bool) *HostCall {
	c := &HostCall{HostMemory: kernel.HostMemory{Rank: rank, Bytes: memory}, task: task, carrier: carrier, yield: yield, first: task.FirstExpert(rank),
		homes: make([]int32, task.Experts), outgoing: make([][]Move, task.Ranks), counts: make([]int, task.Ranks), due: make([]int, task.Ranks),
		returned: make([]int, task.Tokens*task.TopK), terms: make([]reduce.Term, 0, task.TopK)}
	c.next = make([]int, task.FirstExpert(rank+1)-c.first)
	for expert := range c.homes {
		c.homes[expert] = int32(task.Home(expert))
	}
	for peer := range c.outgoing {
		c.outgoing[peer] = make([]Move, 0, task.MaxRows()/task.Ranks)
	}
	return c
}

// Reset implements Call.
func (c *HostCall) Reset() error { return c.carrier.Reset() }

// CheckSignals implements Call.
func (c *HostCall) CheckSignals() error { return c.carrier.CheckSignals() }

// ReturnedAt implements Call.
func (c *HostCall) ReturnedAt(_, slot int) int { return c.returned[slot] }

// Time implements Call.
func (c *HostCall) Time(r kernel.Round, laps *kernel.Laps) error {
	var clock int64
	for i := 0; i <= r.Iterations; i++ {
		began := sys.Ticks()
		for p := Dispatch; p <= Combine; p++ {
			if err := c.run(p, i); err != nil {
				return err
			}
			ended := sys.Ticks()
			if i > 0 && (c.task.Phase == p || c.task.Phase == Both) {
				clock += ended - began
				laps.AddWaiting(c.waited)
			}
			began = ended
		}
		laps.MarkAt(clock)
	}
	return nil
}

func (c *HostCall) run(p Phase, iteration int) error {
	route := c.Bytes[c.task.RouteAt(iteration):]
	picks := route[8:][:8*c.task.TopK*int(le.Uint64(route))]
	if p == Dispatch {
		c.dawdle()
		c.address(iteration, picks)
		if err := c.exchange(Dispatch); err != nil {
			return err
		}
		return c.pack()
	}
	copy(c.counts, c.due)
	if err := c.exchange(Combine); err != nil {
		return err
	}
	for peer, count := range c.counts {
		if count != c.due[peer] {
			return failure.WrongDataf("wrong data: rank %d returned %d rows of the %d that are due", peer, count, c.due[peer])
		}
	}
	c.sum(iteration, picks)
	return nil
}

func (c *HostCall) dawdle() {
	if delay := c.task.Delay; delay.By > 0 && delay.Rank == c.Rank {
		for began := time.Now(); time.Since(began) < delay.By; {
			if c.yield {
				sys.Yield()
			}
		}
	}
}

// address writes the headers, and lists each rank's messages.
func (c *HostCall) address(iteration int, picks []byte) {
	l := &c.task.Layout
	for peer := range c.outgoing {
		c.outgoing[peer], c.due[peer] = c.outgoing[peer][:0], 0
	}
	for token := 0; len(picks) > 0; token++ {
		message := l.InputAt(iteration, token)
		header := c.Bytes[message:][:l.HeaderBytes]
		le.PutUint32(header, uint32(token))
		for pick := range l.TopK {
			expert := int32(le.Uint32(picks))
			picks = picks[8:]
			if expert != Dropped {
				home := c.homes[expert]
				if list := c.outgoing[home]; len(list) == 0 || list[len(list)-1].From != message {
					c.outgoing[home] = append(list, Move{message, l.InboxAt(c.Rank, len(list))})
				}
				c.due[home]++
			}
			le.PutUint32(header[4+4*pick:], uint32(expert))
		}
	}
	c.own, c.due[c.Rank] = c.outgoing[c.Rank], 0
	c.counts[c.Rank] = len(c.own)
}

// exchange starts with the next rank, so that the ranks do not all send to the same one at once.
func (c *HostCall) exchange(p Phase) error {
	for distance := 1; distance < len(c.outgoing); distance++ {
		peer := (c.Rank + distance) % len(c.outgoing)
		if err := c.carrier.Send(p, peer, c.outgoing[peer]); err != nil {
			return err
		}
	}
	began := sys.Ticks()
	err := c.carrier.Receive(p, c.counts)
	c.waited = sys.Ticks() - began
	return err
}

func (c *HostCall) message(sender, number int) []byte {
	if sender == c.Rank {
		return c.Bytes[c.own[number].From:]
	}
	return c.Bytes[c.task.InboxAt(sender, number):]
}

// local gives the place of a pick among this rank's experts.
func (c *HostCall) local(message []byte, pick int) (place int, ours bool) {
	place = int(int32(le.Uint32(message[4+4*pick:]))) - c.first
	return place, uint(place) < uint(len(c.next))
}

// countRows finds where each expert's rows start. It refuses what would send pack out of bounds.
func (c *HostCall) countRows() error {
	l := &c.task.Layout
	clear(c.next)
	for sender, count := range c.counts {
		if count > l.Tokens {
			return failure.WrongDataf("wrong data: rank %d signalled %d tokens, and has at most %d", sender, count, l.Tokens)
		}
		for number := range count {
			message, rows := c.message(sender, number), 0
			for pick := range l.TopK {
				if place, ours := c.local(message, pick); ours {
					c.next[place]++
					rows++
				}
			}
			if rows == 0 || rows > len(c.next) || int(le.Uint32(message)) >= l.Tokens {
				return failure.WrongDataf("wrong data: message %d of the %d that rank %d signalled has no valid header", number, count, sender)
			}
		}
	}
	row := 0
	for place, count := range c.next {
		le.PutUint32(c.Bytes[l.Counts+4*place:], uint32(count))
		c.next[place], row = row, row+count
	}
	return nil
}

// pack goes token by token, so that each is read from memory once, and lists the rows to return.
func (c *HostCall) pack() error {
	if err := c.countRows(); err != nil {
		return err
	}
	l := &c.task.Layout
	for distance := range l.Ranks {
		sender := (c.Rank + distance) % l.Ranks
		moves := c.outgoing[sender][:0]
		for number := range c.counts[sender] {
			message := c.message(sender, number)
			token, data, narrow := int(le.Uint32(message)), message[l.HeaderBytes:][:l.TokenBytes()], l.FP8
			for pick := range l.TopK {
				place, ours := c.local(message, pick)
				if !ours {
					continue
				}
				slot, offset, origin := token*l.TopK+pick, l.Rows+c.next[place]*l.RowBytes(), c.Bytes[l.Origins+8*c.next[place]:]
				le.PutUint64(origin, uint64(slot)<<32|uint64(sender))
				c.next[place]++
				if row := c.Bytes[offset:][:l.RowBytes()]; narrow {
					reduce.WidenScaled(row, data[:l.Hidden], data[l.Hidden:])
					data, narrow = row, false
				} else {
					sys.Copy(row, data) // through the caches, since combine soon reads it
				}
				if sender == c.Rank {
					c.returned[slot] = offset
				} else {
					moves = append(moves, Move{offset, l.ReturnedAt(slot)})
				}
			}
		}
		c.outgoing[sender] = moves
	}
	return nil
}

func (c *HostCall) sum(iteration int, picks []byte) {
	l, packed, next := &c.task.Layout, c.carrier.Packs(), c.counts
	for peer, row := 0, 0; packed && peer < l.Ranks; peer++ {
		next[peer], row = row, row+c.due[peer]
	}
	for token := 0; len(picks) > 0; token++ {
		terms := c.terms[:0]
		for slot := token * l.TopK; slot < (token+1)*l.TopK; slot, picks = slot+1, picks[8:] {
			expert := int32(le.Uint32(picks))
			if expert == Dropped {
				continue
			}
			if home := int(c.homes[expert]); home != c.Rank && packed {
				c.returned[slot] = l.ReturnedAt(next[home])
				next[home]++
			} else if home != c.Rank {
				c.returned[slot] = l.ReturnedAt(slot)
			}
			terms = append(terms, reduce.Term{Row: c.Bytes[c.returned[slot]:], Weight: math.Float32frombits(le.Uint32(picks[4:]))})
		}
		reduce.WeightedSum(c.Bytes[l.OutputAt(iteration, token):][:l.RowBytes()], terms)
	}
}
