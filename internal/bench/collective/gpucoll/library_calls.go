package gpucoll

import (
	"cmp"
	"encoding/binary"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu"
)

// stagedBytes is how much is copied aside before a call, because NCCL cannot send from memory that it
// is receiving into.
func stagedBytes(l plan.Layout) int {
	if l.InPlace && l.Kind.Permutes() {
		return l.ArrayBytes()
	}
	return 0
}

// transfersOf says how a collective is done as one group of sends and receives, where NCCL has no call for it.
var transfersOf = map[plan.Kind]func(t *plan.Spec, rank int, send, receive addTransfer){
	plan.AllToAll:  allToAllTransfers,
	plan.AllToAllV: allToAllVTransfers,
	plan.Gather:    rootedTransfers,
	plan.Scatter:   scatterTransfers,
	plan.SendRecv:  sendRecvTransfers,
}

// post puts one collective on the stream.
func (c *libraryCall) post() error {
	if err := c.Copy(c.stage, c.input, stagedBytes(c.task.Layout)); err != nil {
		return err
	}
	switch {
	case c.HasCall(c.task.Kind):
		return c.Post(gpu.Call{Spec: &c.task.Spec, Input: c.source(), Output: c.output, Scalar: c.scalar})
	case c.task.Kind == plan.Hypercube:
		return c.postHypercube()
	}
	return c.Exchange(c.task.Type, c.transfers)
}

// source is what NCCL sends from.
func (c *libraryCall) source() gpu.Address {
	if c.task.InPlace && c.task.Kind.Permutes() {
		return c.stage
	}
	return c.input
}

// scalarOf gives a rank's collective.Scalar as an element.
func scalarOf(t reduce.Type, rank int) *[8]byte {
	element := new([8]byte)
	one := map[reduce.Type]uint64{reduce.Half: 0x3c00, reduce.Float: 0x3f800000, reduce.Double: 0x3ff << 52, reduce.BFloat16: 0x3f80,
		reduce.F8E4M3: 0x38, reduce.F8E5M2: 0x3c}[t]
	binary.LittleEndian.PutUint64(element[:], cmp.Or(one, 1))
	if collective.Scalar(rank) == 2 {
		reduce.Doubler(t)(element[:t.Size()], element[:t.Size()])
	}
	return element
}

func (c *libraryCall) postHypercube() (err error) {
	rank, block := c.Job.Rank(), c.task.BlockBytes()
	if !c.task.InPlace {
		err = c.Copy(c.output+gpu.Address(rank*block), c.input, block)
	}
	for span := 1; span < c.task.Ranks && err == nil; span *= 2 {
		first, peer := rank&^(span-1), rank^span
		err = c.Exchange(c.task.Type, []gpu.Transfer{{Sends: true, Peer: peer, Bytes: span * block, Address: c.output + gpu.Address(first*block)},
			{Peer: peer, Bytes: span * block, Address: c.output + gpu.Address((first^span)*block)}})
	}
	return err
}

// listTransfers gives the sends and receives of a collective that is one group of those.
func (c *libraryCall) listTransfers() (all []gpu.Transfer) {
	t, rank := &c.task, c.Job.Rank()
	adder := func(sends bool, base gpu.Address) addTransfer {
		return func(peer, offset, bytes int) {
			// In place, a root's own block is where it belongs already.
			if bytes > 0 && (peer != rank || !t.InPlace || !t.Kind.Rooted()) {
				all = append(all, gpu.Transfer{Sends: sends, Peer: peer % t.Ranks, Bytes: bytes, Address: base + gpu.Address(offset)})
			}
		}
	}
	if list := transfersOf[t.Kind]; list != nil {
		list(&t.Spec, rank, adder(true, c.source()), adder(false, c.output))
	}
	return all
}

// addTransfer adds a send from the input, or a receive into the output. The peer is taken modulo the ranks.
type addTransfer func(peer, offset, bytes int)

func sendRecvTransfers(t *plan.Spec, rank int, send, receive addTransfer) {
	send(rank+1, 0, t.BlockBytes())
	receive(rank+t.Ranks-1, 0, t.BlockBytes())
}

func allToAllTransfers(t *plan.Spec, _ int, send, receive addTransfer) {
	block := t.BlockBytes()
	for peer := range t.Ranks {
		send(peer, peer*block, block)
		receive(peer, peer*block, block)
	}
}

func allToAllVTransfers(t *plan.Spec, rank int, send, receive addTransfer) {
	share, sent, received := t.Share(), 0, 0
	for distance := range t.Ranks {
		peer := (rank + distance) % t.Ranks
		outgoing, incoming := share(rank, peer), share(peer, rank)
		send(peer, sent, outgoing)
		receive(peer, received, incoming)
		sent, received = sent+outgoing, received+incoming
	}
}

func scatterTransfers(t *plan.Spec, rank int, send, receive addTransfer) {
	rootedTransfers(t, rank, receive, send)
}

func rootedTransfers(t *plan.Spec, rank int, withRoot, withEach addTransfer) {
	block := t.BlockBytes()
	withRoot(t.Root, 0, block)
	for peer := 0; rank == t.Root && peer < t.Ranks; peer++ {
		withEach(peer, peer*block, block)
	}
}
