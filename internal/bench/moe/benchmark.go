package moe

import (
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/results"
)

// Variant is a way to use GIN.
type Variant struct {
	Strong     bool // one strong signal behind the puts, and not a weak one on each
	SkipCredit bool // with a flush before the queue is half full
	Aggregate  bool // the doorbell is held until the signal of the count
}

// Delay makes one rank late for every dispatch. It counts as that rank's own work.
type Delay struct {
	Rank int
	By   time.Duration // 0 for none
}

// Task is what a Call does.
type Task struct {
	Layout
	Variant
	Delay Delay
	Phase Phase // that is on the clock; every iteration runs both
}

// Engine is a way to run the protocol: on the host, on a device, or through a library.
type Engine interface {
	// HostWindowBytes is how much of the harness's window the layout takes.
	HostWindowBytes(Layout) int
	// Reserve takes any other memory that the layouts need, or gives the error of NoRoom. It is collective, and comes before Bind.
	Reserve([]Layout) error
	// Describe adds what only the engine knows.
	Describe(*kernel.Description, Task, kernel.Lane)
	// Bind is called on every rank. Calls of one engine are used in turn and may share their memory.
	Bind(kernel.Lane, Task) (Call, error)
}

// Call is a task that is ready to run. Offsets are those of its layout.
type Call interface {
	kernel.Memory
	// Reset comes at the start of a round, between two barriers.
	Reset() error
	// Time runs iterations 0 to Round.Iterations, after a barrier. It marks once after iteration 0, and then once for
	// each of the others, so that the marks differ by the time of the task's phase.
	Time(kernel.Round, *kernel.Laps) error
	// ReturnedAt is where the last iteration left the row of a slot, whose expert is on another rank.
	ReturnedAt(rank, slot int) int
	// CheckSignals follows a barrier, and checks that no signal has come which was not waited for.
	CheckSignals() error
}

// Benchmark is a kernel.Benchmark, whose size is a number of tokens.
type Benchmark struct {
	Engine  Engine
	Shape   Shape // without its Tokens
	Routing Routing
	Variant Variant
	Delay   Delay
	Phase   Phase
	Hosts   []string // by rank
	Traffic string   // all that shapes the figure but the tokens, the type and the variant, for the record
}

// Task is the benchmark at a size.
func (b Benchmark) Task(tokens int) Task {
	b.Shape.Tokens = tokens
	return Task{b.Shape.Lay(), b.Variant, b.Delay, b.Phase}
}

// Needs implements kernel.Benchmark.
func (b Benchmark) Needs(tokens int) kernel.Needs {
	return kernel.Needs{WindowBytes: b.Engine.HostWindowBytes(b.Task(tokens).Layout)}
}

// Kernel implements kernel.Benchmark.
func (b Benchmark) Kernel(lane kernel.Lane, tokens int) kernel.Kernel {
	return &checked{Task: b.Task(tokens), engine: b.Engine, routing: b.Routing, lane: lane}
}

// Describe implements kernel.Benchmark.
func (b Benchmark) Describe(lane kernel.Lane, tokens int) kernel.Description {
	task, sent := b.Task(tokens), reduce.BFloat16
	if task.FP8 {
		sent = reduce.F8E4M3
	}
	row := results.Row{Test: "moe", Op: b.Phase.String(), Metric: results.SlowestRank, Type: reduce.TypeNames[sent],
		Count: pointer(int64(tokens)), Bytes: int64(tokens * task.RowBytes()),
		Options: results.Options{Traffic: b.Traffic, LocalMemory: "host", RemoteMemory: "host"}}
	d := kernel.Description{Row: row, Sampling: kernel.Tail, MaxSamples: task.Iterations - 1,
		Collective: &kernel.Collective{}, Complete: func(row *results.Row, _ []float64) { b.addTraffic(task.Shape, row) }}
	b.Engine.Describe(&d, task, lane)
	return d
}

// DescribeVariant is for engines that use GIN.
func DescribeVariant(row *results.Row, v Variant, depth int, effects gin.Effects) {
	effects.Strong = true // the weak variant has a signal for each put, whatever carries it
	kernel.DescribeVariant(row, v.Strong, v.SkipCredit, depth, effects)
	row.Options.Aggregate, row.TookEffect["aggregate"] = v.Aggregate, effects.Aggregation
}
