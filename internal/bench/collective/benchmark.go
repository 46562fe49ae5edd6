package collective

import (
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/results"
)

// Blocking says what comes between calls. The numbers are those of nccl-tests' -z.
type Blocking int

// The modes. Where a call returns only when it is complete, the first and the third are the same.
const (
	BackToBack           Blocking = iota
	BarrierEachCall               // which is timed
	CompleteEachCall              // before the next is started
	BarrierEachIteration          // which is not timed
)

// Timing is what the timed loop does besides calling the collective.
type Timing struct {
	Calls    int // in an iteration, at least 1
	Blocking Blocking
	// Touch rewrites part of each cache line of the input before each call, with the value that it has,
	// and reads part of each of the output after it.
	Touch bool
	// Premultiply makes a sum a MulSum.
	Premultiply bool
}

// Task is one collective at one size.
type Task struct {
	plan.Layout
	Timing
	// Overlapping has a library send from the output while it receives there. The layout is that of out of place.
	Overlapping bool
}

// Engine is a way of carrying out collectives: our plans on the host or on a GPU, or a library.
type Engine interface {
	// Refuses says why the engine cannot do a collective, if it cannot. Count may still be 0.
	Refuses(plan.Spec) error
	// Lay gives the layout, with buffers that start skew bytes past a page.
	Lay(spec plan.Spec, skew int) plan.Layout
	// HostWindowBytes is how much of the harness's window the layout takes.
	HostWindowBytes(plan.Layout) int
	// Reserve takes any other memory that the layouts need. It is collective, and comes before Bind.
	Reserve([]plan.Layout) error
	// Describe adds what only the engine knows.
	Describe(*kernel.Description, plan.Layout, kernel.Lane)
	// Bind is called on every rank. Calls of one engine are used in turn and may share their memory.
	Bind(kernel.Lane, Task) (Call, error)
}

// Call is a task that is ready to run. Offsets are those of its layout.
type Call interface {
	kernel.Memory
	// Reset comes at the start of a round, between two barriers.
	Reset() error
	// Once makes one untimed call on all ranks, and returns when this one's part is complete.
	Once() error
	// Time runs a round and marks its laps. It follows a barrier.
	Time(kernel.Round, *kernel.Laps) error
	// CheckSignals follows a barrier, and checks what else the calls since Reset must have left.
	CheckSignals() error
}

// Rounder is an Engine whose results can be some steps of the type away from the exact ones.
type Rounder interface{ Slack(plan.Spec) int }

// Racer is a Call whose timed calls can run at once on the same buffers, and so leave wrong results there.
type Racer interface{ Races() bool }

// Benchmark is a kernel.Benchmark.
type Benchmark struct {
	Engine Engine
	Spec   plan.Spec // without its Count
	Timing
	Unalign        int // elements by which the buffers are shifted
	Checks         int // results to check in each round
	Unbatched      bool
	Split, Traffic string // for the record
	// AsNCCLTests is for NCCL's collectives, or a -D, under the names of nccl-tests. It departs from ginbench's ways
	// where a script that was written for those programs would notice.
	AsNCCLTests bool
}

// count rounds a size down as nccl-tests does: to whole elements, and blocks to 16 bytes.
func count(spec plan.Spec, size int) int {
	if spec.Kind.Blocked() {
		size = size / spec.Ranks &^ 15
	}
	return size / spec.Type.Size()
}

// overlapping reports whether "in place" is only the usual traffic within one buffer, which leaves nothing to check.
// That is what nccl-tests times where NCCL cannot work in place, and thresholds on its footer include it.
func (b Benchmark) overlapping() bool {
	return b.AsNCCLTests && b.Spec.InPlace && b.Spec.Kind.Permutes()
}

// SpecAt is the collective at a size.
func (b Benchmark) SpecAt(size int) plan.Spec {
	spec := b.Spec
	spec.InPlace = spec.InPlace && !b.overlapping()
	spec.Count = count(spec, size)
	if spec.HasMatrix() { // a block of the usual size, by which scratch and algorithm are chosen
		outOfPlace := spec
		outOfPlace.InPlace = false
		spec.Count = (outOfPlace.ArrayBytes()/spec.Type.Size() + spec.Ranks - 1) / spec.Ranks
	}
	return spec
}

// Layout is where the collective's memory lies at a size.
func (b Benchmark) Layout(size int) plan.Layout {
	return b.Engine.Lay(b.SpecAt(size), b.Unalign*b.Spec.Type.Size())
}

// Needs implements kernel.Benchmark.
func (b Benchmark) Needs(size int) kernel.Needs {
	return kernel.Needs{WindowBytes: b.Engine.HostWindowBytes(b.Layout(size))}
}

// Kernel implements kernel.Benchmark.
func (b Benchmark) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	task := Task{b.Layout(size), b.Timing, b.overlapping()}
	librarysBarrier := task.Algorithm == "" && !task.Kind.HasData() // which has neither data nor signals of ours
	if task.Overlapping || librarysBarrier {
		b.Checks = 0
	}
	k := &checked{benchmark: b, lane: lane, task: task}
	if b.Checks == 0 {
		return struct{ kernel.Kernel }{k} // no Verifier
	}
	return k
}

// Describe implements kernel.Benchmark.
func (b Benchmark) Describe(lane kernel.Lane, size int) kernel.Description {
	l := b.Layout(size)
	row := results.Row{Test: string(l.Kind), Metric: results.SlowestRank, Bytes: int64(l.ArrayBytes()), Algorithm: string(l.Algorithm),
		InPlace: b.Spec.InPlace, Overlapping: b.overlapping(),
		Options: results.Options{Touch: b.Touch, Unalign: b.Unalign, Blocking: int(b.Blocking), Calls: b.Calls, Split: b.Split, Traffic: b.Traffic,
			LocalMemory: "host", RemoteMemory: "host", AutoAlgorithm: b.Spec.Algorithm == "" && len(l.Kind.Algorithms()) > 1}}
	if l.Kind.HasData() {
		elements := int64(l.Count)
		row.Type, row.Count = reduce.TypeNames[l.Type], &elements
	}
	if l.Kind.Reduces() {
		row.Op = reduce.OpNames[l.Op]
	}
	if b.Premultiply {
		row.Op = MulSum
	}
	if l.Kind.Rooted() {
		root := l.Root
		row.Root = &root
	}
	bytes, busBytes := l.BandwidthBytes()
	if l.Ranks == 1 {
		busBytes = 0 // whatever the bus factor, nothing leaves the rank
	}
	d := kernel.Description{Row: row, Legs: b.Calls, Collective: &kernel.Collective{Bytes: bytes, BusBytes: busBytes}}
	if b.Unbatched {
		d.Sampling = kernel.Iterations
	}
	b.Engine.Describe(&d, l, lane)
	return d
}

// DescribeLibrary is for engines that call a library.
func DescribeLibrary(d *kernel.Description) {
	d.Row.Algorithm, d.Row.Options.AutoAlgorithm = Library, false
}

// Library is the name of a library's own algorithm.
const Library = "library"
