package gpucoll

import (
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
)

// addressMap is where a launch finds memory.
type addressMap struct {
	distances []uint64 // of each rank's window from the launch's, where it is mapped
	barrierAt int      // in a window, beyond every layout
}

// program is the plans of the ranks that a launch runs, as the kernel reads them.
type program struct {
	addressMap
	task       collective.Task
	image      []byte
	localRanks []localRank
	plans      []*plan.Plan
	ownInboxes []int // of each localRank, before the barrier's
	widest     int   // the most bytes that the threads share in one step
}

// barrierLayout is that of the kernel's own barrier, whose signals are numbered after the collective's.
func barrierLayout(of plan.Spec) plan.Layout {
	if of.Rails {
		return plan.Spec{Kind: plan.Barrier, Ranks: of.Ranks, Rails: true}.On(of.Hosts).Lay(0)
	}
	return plan.Spec{Kind: plan.Barrier, Ranks: of.Ranks, Algorithm: plan.Dissemination}.Lay(0)
}

func compile(task collective.Task, ranks []int, g addressMap) *program {
	p := &program{addressMap: g, task: task, localRanks: make([]localRank, len(ranks))}
	add(p, p.localRanks)
	for i, rank := range ranks {
		own := translator{program: p, of: task.Plan(rank)}
		barrier := translator{program: p, of: barrierLayout(task.Spec).Plan(rank), base: g.barrierAt, firstSignal: own.of.Signals()}
		input, output := task.Input(rank), task.Output(rank)
		inboxes := own.inboxes()
		p.plans, p.ownInboxes = append(p.plans, own.of), append(p.ownInboxes, len(inboxes))
		for _, of := range barrier.inboxes() {
			of.Raises = [2]uint64{} // a barrier leaves none due
			inboxes = append(inboxes, of)
		}
		p.localRanks[i] = localRank{Calls: own.addCalls(), Barriers: barrier.addCalls(),
			Inboxes: add(p, inboxes), Signals: uint64(len(inboxes)),
			Input: p.distance(rank, input.Offset), InputBytes: uint64(input.Bytes),
			Output: p.distance(rank, output.Offset), OutputBytes: uint64(output.Bytes)}
	}
	if task.Touch {
		p.widest = max(p.widest, touchedBytes(task.ArrayBytes()))
	}
	copy(p.image, gpu.Bytes(p.localRanks))
	return p
}

// touchedBytes is the size of a copy that has as many accesses as a touch.
func touchedBytes(bytes int) int { return (bytes + 63) / 64 * chunkBytes }

// add appends a table, and returns its offset.
func add[Entry any](p *program, table []Entry) uint64 {
	offset := len(p.image)
	p.image = append(p.image, gpu.Bytes(table)...)
	return uint64(offset)
}

func (g addressMap) distance(rank, offset int) uint64 { return g.distances[rank] + uint64(offset) }

// shape gives a step of so many bytes enough threads. More blocks cost a barrier between dependent
// steps, so there are several only once each thread has several chunks.
func shape(bytes, maxBlocks, maxThreads int) (blocks, threads int) {
	const warp, chunksPerThread = 32, 4
	chunks := (bytes + chunkBytes - 1) / chunkBytes
	threads = max(1, min((chunks+warp-1)/warp*warp, maxThreads))
	return max(1, min(chunks/threads/chunksPerThread, maxBlocks)), threads
}

// round is the part of a launch's argument that follows from the task.
func (p *program) round(base round) round {
	base.Element, base.ElementBytes, base.Reduction = uint64(p.task.Type), uint64(p.task.Type.Size()), uint64(p.task.Op)
	base.Calls, base.Blocking, base.Touch = uint64(p.task.Calls), uint64(p.task.Blocking), gpu.Bit(p.task.Touch)
	return base
}
