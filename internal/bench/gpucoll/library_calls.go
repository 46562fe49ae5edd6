package gpucoll

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// stagedBytes is how much is copied aside before a call, because NCCL cannot send from memory that it
// is receiving into.
func stagedBytes(l plan.Layout) int {
	if l.InPlace && l.Kind.Permutes() {
		return l.ArrayBytes()
	}
	return 0
}

// ncclCalls says how each collective is done with NCCL: by calls of its own, or as one group of sends and receives.
var ncclCalls = map[plan.Kind]struct {
	post          func(*libraryCall) error
	transfers     func(t *plan.Spec, rank int, send, receive addTransfer)
	sinceAllToAll func(*libraryCall) error // in place of the transfers, where NCCL has the call
}{
	plan.AllReduce:     {post: (*libraryCall).postAllReduce},
	plan.AllGather:     {post: (*libraryCall).postAllGather},
	plan.ReduceScatter: {post: (*libraryCall).postReduceScatter},
	plan.Broadcast:     {post: (*libraryCall).postBroadcast},
	plan.Reduce:        {post: (*libraryCall).postReduce},
	plan.AllToAll:      {transfers: allToAllTransfers, sinceAllToAll: (*libraryCall).postAllToAll},
	plan.AllToAllV:     {transfers: allToAllVTransfers},
	plan.Gather:        {transfers: rootedTransfers, sinceAllToAll: (*libraryCall).postGather},
	plan.Scatter:       {transfers: scatterTransfers, sinceAllToAll: (*libraryCall).postScatter},
	plan.SendRecv:      {transfers: sendRecvTransfers},
	plan.Hypercube:     {post: (*libraryCall).postHypercube},
	plan.Barrier:       {post: (*libraryCall).postBarrier},
}

// post puts one collective on the stream.
func (c *libraryCall) post() error {
	if post := ncclCalls[c.task.Kind].post; post != nil {
		return post(c)
	}
	if err := c.Context.Copy(c.stage, c.input, stagedBytes(c.task.Layout)); err != nil {
		return err
	}
	if whole := ncclCalls[c.task.Kind].sinceAllToAll; whole != nil && c.nccl.code >= withAllToAll {
		return whole(c)
	}
	return c.exchange(c.transfers)
}

// withOp makes a MulSum's op for each call, as nccl-tests does.
func (c *libraryCall) withOp(post func(op int32) error) error {
	const hostImmediate = 1
	n, op := c.nccl, int32(c.task.Op)
	if !c.task.Premultiply {
		return post(op)
	}
	if err := n.check("ncclRedOpCreatePreMulSum", n.createPreMulSum(&op, &c.scalar, int32(c.task.Type), hostImmediate, c.comm)); err != nil {
		return err
	}
	return errors.Join(post(op), n.check("ncclRedOpDestroy", n.destroyOp(op, c.comm)))
}

// scalarOf gives a rank's collective.Scalar as an element.
func scalarOf(t reduce.Type, rank int) (element [8]byte) {
	one := map[reduce.Type]uint64{reduce.Half: 0x3c00, reduce.Float: 0x3f800000, reduce.Double: 0x3ff << 52, reduce.BFloat16: 0x3f80,
		reduce.F8E4M3: 0x38, reduce.F8E5M2: 0x3c}[t]
	if binary.LittleEndian.PutUint64(element[:], cmp.Or(one, 1)); collective.Scalar(rank) == 2 {
		reduce.Doubler(t)(element[:t.Size()], element[:t.Size()])
	}
	return element
}

func (c *libraryCall) postAllToAll() error {
	n, t, source := c.nccl, &c.task, c.input
	if t.InPlace {
		source = c.stage
	}
	return n.check("ncclAlltoAll", n.allToAll(source, c.output, t.Count, int32(t.Type), c.comm, c.Context.Stream()))
}

func (c *libraryCall) postGather() error {
	n, t := c.nccl, &c.task
	return n.check("ncclGather", n.gather(c.input, c.output, t.Count, int32(t.Type), int32(t.Root), c.comm, c.Context.Stream()))
}

func (c *libraryCall) postScatter() error {
	n, t := c.nccl, &c.task
	return n.check("ncclScatter", n.scatter(c.input, c.output, t.Count, int32(t.Type), int32(t.Root), c.comm, c.Context.Stream()))
}

func (c *libraryCall) postAllReduce() error {
	n, t := c.nccl, &c.task
	return c.withOp(func(op int32) error {
		return n.check("ncclAllReduce", n.allReduce(c.input, c.output, t.Count, int32(t.Type), op, c.comm, c.Context.Stream()))
	})
}

func (c *libraryCall) postAllGather() error {
	n, t := c.nccl, &c.task
	return n.check("ncclAllGather", n.allGather(c.input, c.output, t.Count, int32(t.Type), c.comm, c.Context.Stream()))
}

func (c *libraryCall) postReduceScatter() error {
	n, t := c.nccl, &c.task
	return c.withOp(func(op int32) error {
		return n.check("ncclReduceScatter", n.reduceScatter(c.input, c.output, t.Count, int32(t.Type), op, c.comm, c.Context.Stream()))
	})
}

func (c *libraryCall) postBroadcast() error {
	n, t := c.nccl, &c.task
	return n.check("ncclBroadcast", n.broadcast(c.input, c.output, t.Count, int32(t.Type), int32(t.Root), c.comm, c.Context.Stream()))
}

func (c *libraryCall) postReduce() error {
	n, t := c.nccl, &c.task
	return c.withOp(func(op int32) error {
		return n.check("ncclReduce", n.reduce(c.input, c.output, t.Count, int32(t.Type), op, int32(t.Root), c.comm, c.Context.Stream()))
	})
}

func (l *library) postBarrier() error {
	return l.nccl.check("ncclAllReduce", l.nccl.allReduce(l.spare, l.spare, 1, int32(reduce.Int32), int32(reduce.Sum), l.comm, l.Context.Stream()))
}

// transfer is a send or a receive.
type transfer struct {
	sends       bool
	peer, bytes int
	address     cuda.Address
}

func (c *libraryCall) exchange(transfers []transfer) error {
	return c.nccl.grouped(func() (err error) {
		for _, t := range transfers {
			name, function := "ncclRecv", c.nccl.receive
			if t.sends {
				name, function = "ncclSend", c.nccl.send
			}
			err = cmp.Or(err, c.nccl.check(name, function(t.address, t.bytes/c.task.Type.Size(), int32(c.task.Type), int32(t.peer), c.comm, c.Context.Stream())))
		}
		return err
	})
}

func (c *libraryCall) postHypercube() (err error) {
	rank, block := c.job.Rank(), c.task.BlockBytes()
	if !c.task.InPlace {
		err = c.Context.Copy(c.output+cuda.Address(rank*block), c.input, block)
	}
	for span := 1; span < c.task.Ranks && err == nil; span *= 2 {
		first := rank &^ (span - 1)
		err = c.exchange([]transfer{{true, rank ^ span, span * block, c.output + cuda.Address(first*block)},
			{false, rank ^ span, span * block, c.output + cuda.Address((first^span)*block)}})
	}
	return err
}

// listTransfers gives the sends and receives of a collective that is one group of those.
func (c *libraryCall) listTransfers() (all []transfer) {
	t, rank, source := &c.task, c.job.Rank(), c.input
	if stagedBytes(t.Layout) > 0 {
		source = c.stage
	}
	adder := func(sends bool, base cuda.Address) addTransfer {
		return func(peer, offset, bytes int) {
			// In place, a root's own block is where it belongs already.
			if bytes > 0 && (peer != rank || !t.InPlace || !t.Kind.Rooted()) {
				all = append(all, transfer{sends, peer % t.Ranks, bytes, base + cuda.Address(offset)})
			}
		}
	}
	if list := ncclCalls[t.Kind].transfers; list != nil {
		list(&t.Spec, rank, adder(true, source), adder(false, c.output))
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
