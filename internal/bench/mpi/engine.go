package mpi

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// Engine is the collective.Engine that calls MPI's collectives.
type Engine struct{ *Session }

// kinds is in the order of the numbers in binding.c.
var kinds = []plan.Kind{plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.Reduce, plan.AllToAll,
	plan.AllToAllV, plan.Gather, plan.Scatter, plan.SendRecv, plan.Hypercube, plan.Barrier}

// Refuses implements collective.Engine.
func (e Engine) Refuses(s plan.Spec) error {
	switch largest := largestCount(s); {
	case !slices.Contains(kinds, s.Kind):
		return fmt.Errorf("the MPI binding has no %s", s.Kind)
	case s.Kind.Reduces() && (s.Type == reduce.Half || s.Type >= reduce.BFloat16):
		return fmt.Errorf("standard MPI cannot reduce %s", reduce.TypeNames[s.Type])
	case s.Kind.Reduces() && s.Op == reduce.Avg:
		return errors.New("MPI has no op avg")
	case s.Kind == plan.Hypercube && s.Ranks&(s.Ranks-1) != 0:
		return fmt.Errorf("hypercube over MPI needs a number of ranks that is a power of two, not %d", s.Ranks)
	case largest > math.MaxInt32:
		return fmt.Errorf("MPI's counts and displacements are limited to %d, but %s of %d bytes needs %d; lower -e, or choose a wider type",
			math.MaxInt32, s.Kind, s.ArrayBytes(), largest)
	case e.crashesOn(s):
		return fmt.Errorf("%s crashes in MPI_Reduce in place of over %d bytes, unless the root is 0; choose -r 0 or --placement out",
			e.Library, shortReduceBytes)
	}
	return nil
}

// Above this size MPICH 4.0 reads from the address MPI_IN_PLACE.
const shortReduceBytes = 2048

func (e Engine) crashesOn(s plan.Spec) bool {
	return e.Name == "MPICH" && strings.HasPrefix(e.Version, "4.0") &&
		s.Kind == plan.Reduce && s.InPlace && s.Root != 0 && s.ArrayBytes() > shortReduceBytes
}

// largestCount is the largest number of elements that must fit into an int.
func largestCount(s plan.Spec) int {
	switch s.Kind {
	case plan.AllToAllV:
		if s.HasMatrix() {
			return s.ArrayBytes() / s.Type.Size()
		}
		return slices.Max(vectors(s, 0))
	case plan.Hypercube:
		return s.Count * max(1, s.Ranks/2)
	case plan.ReduceScatter: // libraries reduce the whole array with one count
		return s.Count * s.Ranks
	}
	return s.Count
}

// vectors gives MPI_Alltoallv's four arrays, one after another: the counts and the displacements for
// sending, and then those for receiving.
func vectors(s plan.Spec, rank int) []int {
	share, ranks, all := s.Share(), s.Ranks, make([]int, 4*s.Ranks)
	sent, received := 0, 0
	for distance := range ranks {
		peer := (rank + distance) % ranks
		gives, gets := share(rank, peer)/s.Type.Size(), share(peer, rank)/s.Type.Size()
		all[peer], all[ranks+peer], all[2*ranks+peer], all[3*ranks+peer] = gives, sent, gets, received
		sent, received = sent+gives, received+gets
	}
	return all
}

// Lay implements collective.Engine.
func (Engine) Lay(spec plan.Spec, skew int) plan.Layout { return spec.LayBuffers(skew) }

// HostWindowBytes implements collective.Engine.
func (Engine) HostWindowBytes(plan.Layout) int { return 0 }

// Reserve implements collective.Engine.
func (e Engine) Reserve(layouts []plan.Layout) error {
	bytes := 0
	for _, l := range layouts {
		bytes = max(bytes, l.WindowBytes())
	}
	return e.reserve(bytes)
}

// Describe implements collective.Engine.
func (e Engine) Describe(d *kernel.Description, _ plan.Layout, _ kernel.Lane) {
	collective.DescribeLibrary(d)
	e.describe(d)
}

// Bind implements collective.Engine.
func (e Engine) Bind(lane kernel.Lane, t collective.Task) (collective.Call, error) {
	if err := e.Refuses(t.Spec); err != nil {
		return nil, err
	}
	if t.WindowBytes() > len(e.memory) {
		return nil, fmt.Errorf("%s needs %d bytes, but %d were reserved", t.Kind, t.WindowBytes(), len(e.memory))
	}
	input, output := t.Input(lane.Rank), t.Output(lane.Rank)
	c := &call{HostMemory: kernel.HostMemory{Rank: lane.Rank, Bytes: e.memory}, session: e.Session, name: "MPI's " + string(t.Kind), output: output}
	if t.Kind == plan.ReduceScatter && t.InPlace {
		output.Offset = input.Offset
	}
	c.task = task{kind: int64(slices.Index(kinds, t.Kind)), datatype: int64(t.Type), count: int64(t.Count), blockBytes: int64(t.BlockBytes()),
		root: int64(t.Root), inPlace: flag(t.InPlace), calls: int64(t.Calls), blocking: int64(t.Blocking), touch: flag(t.Touch),
		input: span{int64(input.Offset), int64(input.Bytes)}, output: span{int64(output.Offset), int64(output.Bytes)}}
	if t.Kind.Reduces() {
		c.task.op = int64(t.Op)
	}
	if t.Kind.Uneven() {
		for _, number := range vectors(t.Spec, lane.Rank) {
			c.vectors = append(c.vectors, int32(number))
		}
	}
	return c, nil
}

type call struct {
	kernel.HostMemory
	session *Session
	name    string
	task    task
	vectors []int32
	output  plan.Span // as the layout has it
}

// Read finds the output where MPI leaves it. In place, that of a reduce_scatter is at the start of
// the array and not in the rank's own block, and moving it there would add to MPI's time.
func (c *call) Read(rank, offset int, into []byte) error {
	if c.output.Offset <= offset && offset < c.output.End() {
		offset += int(c.task.output.offset) - c.output.Offset
	}
	return c.HostMemory.Read(rank, offset, into)
}

func (*call) Reset() error        { return nil }
func (*call) CheckSignals() error { return nil }

func (c *call) Once() error {
	return c.session.call(c.name, func() int32 { return c.session.once(&c.task, c.Bytes, c.vectors) })
}

func (c *call) Time(r kernel.Round, laps *kernel.Laps) error {
	round, marks := c.session.prepare(r)
	laps.Tracks = append(laps.Tracks, marks)
	return c.session.call(c.name, func() int32 { return c.session.time(&c.task, c.Bytes, c.vectors, round, marks) })
}
