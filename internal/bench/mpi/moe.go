package mpi

import (
	"encoding/binary"

	"github.com/ebitengine/purego"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/sys"
)

// MoE is the moe.Engine that exchanges counts with MPI_Alltoall, and data with MPI_Alltoallv. That takes one block
// for each rank, so what leaves the rank is copied together first. What stays is left where it is, as with GIN.
type MoE struct{ *Session }

// buffersFor puts the blocks to send, and then the vectors, after the layout.
func buffersFor(l moe.Layout) (b moeBuffers, bytes int) {
	packedBytes := (l.Ranks - 1) * max(l.Tokens*l.MessageBytes, l.MaxRows()/l.Ranks*l.RowBytes())
	return moeBuffers{messageBytes: int64(l.MessageBytes), rowBytes: int64(l.RowBytes()), tokens: int64(l.Tokens), packed: int64(l.Bytes),
		vectors: int64(l.Bytes + packedBytes), inbox: int64(l.Inbox), returned: int64(l.Returned)}, l.Bytes + packedBytes + 4*4*l.Ranks
}

// Reserve implements moe.Engine.
func (e MoE) Reserve(layouts []moe.Layout) error {
	largest := 0
	for _, l := range layouts {
		_, bytes := buffersFor(l)
		largest = max(largest, bytes)
	}
	return moe.NoRoom(layouts, e.reserve(largest))
}

// HostWindowBytes implements moe.Engine.
func (MoE) HostWindowBytes(moe.Layout) int { return 0 }

// Describe implements moe.Engine.
func (e MoE) Describe(d *kernel.Description, _ moe.Task, _ kernel.Lane) { e.describe(d) }

// Bind implements moe.Engine.
func (e MoE) Bind(lane kernel.Lane, t moe.Task) (moe.Call, error) {
	buffers, bytes := buffersFor(t.Layout)
	clear(e.memory[:bytes]) // as a window is, so that no page is first touched while the clock runs
	carrier := &moeCarrier{session: e.Session, buffers: buffers, rank: lane.Rank, ranks: t.Ranks, phase: make([]uintptr, 1), copyRow: t.RowCopier()}
	return moeCall{moe.NewHostCall(t, lane.Rank, e.memory, carrier, lane.Yield), e.Session}, nil
}

type moeCall struct {
	*moe.HostCall
	session *Session
}

func (c moeCall) Time(r kernel.Round, laps *kernel.Laps) error {
	c.session.watchdog.enter(moeCalls)
	if err := c.HostCall.Time(r, laps); err != nil {
		return err
	}
	return c.session.call(moeCalls, c.session.drain)
}

const moeCalls = "MPI's dispatch and combine"

type moeCarrier struct {
	session     *Session
	buffers     moeBuffers
	rank, ranks int
	packed      int       // messages or rows, in this phase
	phase       []uintptr // the binding's argument
	copyRow     func(destination, source []byte)
}

// The vectors of MPI_Alltoallv that Go uses.
const (
	sendCounts = iota
	sendDisplacements
	receiveCounts
)

func (c *moeCarrier) entry(vector, peer int) []byte {
	return c.session.memory[int(c.buffers.vectors)+4*(vector*c.ranks+peer):]
}

func (c *moeCarrier) set(vector, peer, value int) {
	binary.NativeEndian.PutUint32(c.entry(vector, peer), uint32(value))
}

func (*moeCarrier) Packs() bool         { return true }
func (*moeCarrier) CheckSignals() error { return nil }

func (c *moeCarrier) Reset() error {
	return c.session.call("MPI_Type_commit", func() int32 { return c.session.moeBind(&c.buffers, c.session.memory) })
}

func (c *moeCarrier) Send(p moe.Phase, peer int, moves []moe.Move) error {
	memory, bytes, pack := c.session.memory, int(c.buffers.messageBytes), sys.Copy
	if p == moe.Combine {
		bytes, pack = int(c.buffers.rowBytes), c.copyRow
	}
	c.set(sendCounts, peer, len(moves))
	c.set(sendDisplacements, peer, c.packed)
	for _, m := range moves {
		pack(memory[int(c.buffers.packed)+c.packed*bytes:][:bytes], memory[m.From:][:bytes])
		c.packed++
	}
	return nil
}

func (c *moeCarrier) Receive(p moe.Phase, counts []int) error {
	for peer := 0; p == moe.Combine && peer < c.ranks; peer++ {
		c.set(receiveCounts, peer, counts[peer])
	}
	c.packed, c.phase[0] = 0, uintptr(p)
	status, _, _ := purego.SyscallN(c.session.moePhase, c.phase...)
	for peer := range counts {
		if peer != c.rank {
			counts[peer] = int(binary.NativeEndian.Uint32(c.entry(receiveCounts, peer)))
		}
	}
	return c.session.failure(moeCalls, int32(status))
}
