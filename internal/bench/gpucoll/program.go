package gpucoll

import (
	"slices"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// geography is where a launch finds memory.
type geography struct {
	distances []uint64 // of each rank's window from the launch's, where it is mapped
	barrierAt int      // in a window, beyond every layout
}

// program is the plans of the ranks that a launch plays, as the kernel reads them.
type program struct {
	geography
	task    collective.Task
	image   []byte
	players []player
	plans   []*plan.Plan
	widest  int // the most bytes that the threads share in one step
}

// barrierLayout is that of the kernel's own barrier, whose signals are numbered after the collective's.
func barrierLayout(ranks int) plan.Layout {
	return plan.Spec{Kind: plan.Barrier, Ranks: ranks, Algorithm: plan.Dissemination}.Lay(0)
}

func compile(task collective.Task, played []int, g geography) *program {
	p := &program{geography: g, task: task, players: make([]player, len(played))}
	add(p, p.players)
	for i, rank := range played {
		own, barrier := task.Plan(rank), barrierLayout(task.Ranks).Plan(rank)
		input, output := task.Input(rank), task.Output(rank)
		inboxes := slices.Concat(p.inboxes(own, 0), p.inboxes(barrier, p.barrierAt))
		for signal := own.Signals(); signal < len(inboxes); signal++ {
			inboxes[signal].Raises = [2]uint64{} // a barrier leaves none due
		}
		p.plans = append(p.plans, own)
		p.players[i] = player{Calls: p.addCalls(own, 0, 0), Barriers: p.addCalls(barrier, p.barrierAt, own.Signals()),
			Inboxes: add(p, inboxes), Signals: uint64(len(inboxes)),
			Input: p.distance(rank, input.Offset), InputBytes: uint64(input.Bytes),
			Output: p.distance(rank, output.Offset), OutputBytes: uint64(output.Bytes)}
	}
	if task.Touch {
		p.widest = max(p.widest, touchedBytes(task.ArrayBytes()))
	}
	copy(p.image, cuda.Bytes(p.players))
	return p
}

// touchedBytes is the size of a copy that has as many accesses as a touch.
func touchedBytes(bytes int) int { return (bytes + 63) / 64 * chunkBytes }

// add appends a table, and returns its offset.
func add[Entry any](p *program, table []Entry) uint64 {
	offset := len(p.image)
	p.image = append(p.image, cuda.Bytes(table)...)
	return uint64(offset)
}

func (g geography) distance(rank, offset int) uint64 { return g.distances[rank] + uint64(offset) }

func (p *program) inboxes(of *plan.Plan, base int) []inbox {
	inboxes, one, two := make([]inbox, of.Signals()), of.Totals(1), of.Totals(2)
	for i := range inboxes {
		inboxes[i] = inbox{Word: p.distance(of.Rank, base+of.SignalOffset(int32(i))), Raises: [2]uint64{one[i], two[i] - one[i]}}
	}
	return inboxes
}

func (p *program) addCalls(of *plan.Plan, base, firstSignal int) (bounds [3]uint64) {
	var lists [2][]step
	for parity, steps := range of.Calls {
		for i := range steps {
			if steps[i].Action != plan.Flush || !p.task.Mapped {
				lists[parity] = append(lists[parity], p.translate(of, &steps[i], base, firstSignal))
			}
		}
	}
	bounds[0], bounds[1] = add(p, lists[0]), add(p, lists[1])
	bounds[2] = uint64(len(p.image))
	return bounds
}

func (p *program) translate(of *plan.Plan, s *plan.Step, base, firstSignal int) step {
	t := step{Action: uint64(s.Action), Flags: bit(s.Strong)*flagStrong | bit(of.FlushEvery > 0)*flagSkipCredit, Peer: uint64(s.Peer),
		Signal: uint64(s.Signal), Count: uint64(s.Count), Stride: uint64(s.Stride), To: uint64(s.To), From: uint64(s.From), Bytes: uint64(s.Bytes)}
	if s.Signal != plan.NoSignal {
		owner := int(s.Peer)
		if s.Action == plan.Wait {
			owner = of.Rank
		}
		t.Signal, t.Word = t.Signal+uint64(firstSignal), p.distance(owner, base+of.SignalOffset(s.Signal))
	}
	switch {
	case s.Action == plan.Combine:
		sources, targets := of.Operands(s)
		p.addPlaces(&t, sources, targets)
		t.Divisor = bit(s.Final && of.Op == reduce.Avg) * uint64(of.Ranks)
	case s.Action == plan.Put && of.Mapped:
		p.addPlaces(&t, []plan.Place{{Rank: of.Rank, Offset: s.From}}, []plan.Place{{Rank: int(s.Peer), Offset: s.To}})
	}
	return t
}

const chunkBytes = 16

// addPlaces relies on every window starting on a chunk.
func (p *program) addPlaces(t *step, sources, targets []plan.Place) {
	var distances []uint64
	alike := true
	for _, place := range slices.Concat(sources, targets) {
		distances = append(distances, p.distance(place.Rank, place.Offset))
		alike = alike && (place.Offset-sources[0].Offset)%chunkBytes == 0
	}
	t.Places, t.Sources, t.Targets = add(p, distances), uint64(len(sources)), uint64(len(targets))
	width := int(t.Bytes) / p.task.Type.Size() * chunkBytes // a lone element takes a thread as long as a chunk does
	if alike {
		t.Head = min(t.Bytes, -distances[0]%chunkBytes)
		t.Body, width = (t.Bytes-t.Head)&^(chunkBytes-1), int(t.Bytes)
	}
	p.widest = max(p.widest, width)
}

// shape gives a step of so many bytes enough threads. More blocks cost a barrier between dependent
// steps, so there are several only once each thread has several chunks.
func shape(bytes, mostBlocks, mostThreads int) (blocks, threads int) {
	const warp, chunksPerThread = 32, 4
	chunks := (bytes + chunkBytes - 1) / chunkBytes
	threads = max(1, min((chunks+warp-1)/warp*warp, mostThreads))
	return max(1, min(chunks/threads/chunksPerThread, mostBlocks)), threads
}

// round is the part of a launch's argument that follows from the task.
func (p *program) round(base round) round {
	base.Element, base.ElementBytes, base.Reduction = uint64(p.task.Type), uint64(p.task.Type.Size()), uint64(p.task.Op)
	base.Calls, base.Blocking, base.Touch = uint64(p.task.Calls), uint64(p.task.Blocking), bit(p.task.Touch)
	return base
}

// sender finds the rank that raises one of a plan's signals.
func sender(of *plan.Plan, signal int) int32 {
	for _, s := range slices.Concat(of.Calls[:]...) {
		if s.Action == plan.Wait && int(s.Signal) == signal {
			return s.Peer
		}
	}
	return -1
}
