package bench

import (
	"cmp"
	"slices"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// The groups of a job with a load. Rank 0 is measured.
const (
	Measured = iota
	Loading
)

const (
	loadBytes = 64 << 10 // in a put: enough for one core to fill a link
	// The load goes on for this long at least, so that its rate can be told.
	shortestLoad = 20 * time.Millisecond

	// The world's signals, after those of its barrier.
	phaseSignal   = maxBarrierSignals * barrierSignalSpacing // on the loading ranks: raised as the timing starts, and as it ends
	steadySignals = phaseSignal + barrierSignalSpacing
)

// steadySignal is on rank 0, and says that a loading rank is under way. Each has its own, since a NIC's add need not be
// atomic against that of a rank on the same host.
func steadySignal(rank int) int { return steadySignals + 8*rank }

// addLoad has the benchmarks that take turns run alone, and then again under the load. The loading ranks have
// the same rounds as the measured ones, with other kernels.
func (r *runner) addLoad() {
	group := (*fabric.Handle)(r.Domain).Job().(*fabric.Group)
	flows := p2p.Flows{Spec: p2p.Spec{Test: p2p.Bandwidth, Op: p2p.Put, Posts: 1, Config: r.Config}, Pattern: r.Load, Ranks: group.Size()}
	if !hosts.Single(group) { // on one host, no stream could cross a link
		flows.Hosts = hosts.Names(group)
	}
	var all []kernel.Benchmark
	r.Together = cmp.Or(r.Together, len(r.Benchmarks))
	for together := range slices.Chunk(r.Benchmarks, r.Together) {
		for _, loaded := range []bool{false, true} {
			for _, benchmark := range together {
				all = append(all, withLoad{benchmark, r, group, flows, loaded})
			}
		}
	}
	r.Benchmarks, r.Together = all, 2*r.Together
}

type withLoad struct {
	kernel.Benchmark
	runner *runner
	group  *fabric.Group
	flows  p2p.Flows
	loaded bool
}

func (b withLoad) Needs(size int) kernel.Needs {
	if b.group.Colour() == Loading {
		return b.flows.Needs(loadBytes)
	}
	return b.Benchmark.Needs(size)
}

func (b withLoad) Describe(lane kernel.Lane, size int) kernel.Description {
	d := b.Benchmark.Describe(lane, size)
	d.Row.Options.MeasuredRanks = len(b.group.Members(Measured))
	if d.Sampling == kernel.Batches {
		d.Sampling = kernel.Iterations // batches would flatten the tail of the unloaded row most, and inflate the impact
	}
	if b.loaded {
		d.Row.Load = string(b.flows.Pattern)
	}
	if b.group.Colour() == Loading {
		return kernel.Description{Row: d.Row}
	}
	return d
}

func (b withLoad) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	switch {
	case b.group.Colour() == Loading && b.loaded:
		return &loading{Stream: b.flows.Stream(lane, loadBytes), world: b.runner.world}
	case b.group.Colour() == Loading:
		return kernel.Idle{}
	case !b.loaded:
		return b.Benchmark.Kernel(lane, size)
	}
	k := &underLoad{b.Benchmark.Kernel(lane, size), b.runner.world, lane.Context, b.group.Members(Loading)}
	if verifier, verifies := k.Kernel.(kernel.Verifier); verifies {
		return verifiedUnderLoad{k, verifier}
	}
	return k
}

type verifiedUnderLoad struct {
	*underLoad
	verifier kernel.Verifier
}

func (k verifiedUnderLoad) Verify(round kernel.Round) error { return k.verifier.Verify(round) }

func (w *world) raise(signal int, ranks ...int) error {
	for _, rank := range ranks {
		if err := w.comm.Context(0).Signal(&gin.Op{Peer: rank, Signal: gin.Inc(w.signals.At(signal))}); err != nil {
			return err
		}
	}
	return w.comm.Context(0).Flush()
}

// underLoad runs a kernel once the load is steady, and then ends the load.
type underLoad struct {
	kernel.Kernel
	world   *world
	context *gin.Context
	loading []int
}

func (k *underLoad) Run(round kernel.Round, laps *kernel.Laps) error {
	w, leads := k.world, k.world.comm.Rank() == 0
	w.loads++
	if leads {
		for _, rank := range k.loading {
			if err := w.await(steadySignal(rank), w.loads, k.context.Flush); err != nil {
				return err
			}
		}
		if err := w.raise(phaseSignal, k.loading...); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := k.context.Barrier(); err != nil {
		return err
	}
	if err := k.Kernel.Run(round, laps); err != nil {
		return err
	}
	if err := k.context.Barrier(); err != nil || !leads {
		return err
	}
	for time.Since(began) < shortestLoad {
		if err := k.context.Flush(); err != nil {
			return err
		}
		w.pause()
	}
	laps.Load.Time = time.Since(began)
	return w.raise(phaseSignal, k.loading...)
}

// loading is the kernel of the other ranks. It counts what lands between rank 0's two signals.
type loading struct {
	*p2p.Stream
	world *world
}

func (k *loading) Run(_ kernel.Round, laps *kernel.Laps) error {
	w := k.world
	for w.loads++; k.Sends() && !k.Steady(); {
		if err := k.Step(); err != nil {
			return err
		}
	}
	if err := w.raise(steadySignal(w.comm.Rank()), 0); err != nil {
		return err
	}
	if !k.Sends() {
		return w.await(phaseSignal, 2*w.loads, k.Context.Flush)
	}
	if err := w.await(phaseSignal, 2*w.loads-1, k.Step); err != nil {
		return err
	}
	before := k.LandedBytes()
	err := w.await(phaseSignal, 2*w.loads, k.Step)
	laps.Load.Bytes = k.LandedBytes() - before
	return err
}

// measuredRow is the one row of a job with a load.
func (w *world) measuredRow(s *series, summaries []rankSummary) (results.Row, []rankSummary) {
	row, theirs := w.row(s, Measured, summaries)
	row.Group, row.Counters = nil, countersOf(summaries).Moved // congestion shows on the load's ports
	if row.Load != "" && row.Iters > 0 {
		var all kernel.Load
		for _, t := range summaries {
			all.Add(t.Load)
		}
		row.Impact = new(results.Impact)
		if all.Bytes > 0 { // else the time was too short to tell
			row.Impact.LoadBytesPerS = known(float64(all.Bytes) / all.Time.Seconds())
		}
	}
	return row, theirs
}

// addImpacts takes the rows of one size. With a load, the second half are the first half again, under it.
func addImpacts(rows []results.Row) {
	ratio := func(loaded, alone *float64) *float64 {
		if loaded == nil || alone == nil {
			return nil
		}
		return known(*loaded / *alone)
	}
	for i, row := range rows {
		if row.Impact != nil {
			alone := rows[i-len(rows)/2].TimeUS
			row.Impact.Median, row.Impact.P99 = ratio(row.TimeUS.Median, alone.Median), ratio(row.TimeUS.P99, alone.P99)
		}
	}
}

// stages splits the series of one size into those that take turns. No load starts before the rows alone are done,
// since a fabric may be slow to recover.
func stages(all []*series) [][]*series {
	if loaded := slices.IndexFunc(all, func(s *series) bool { return s.Row.Load != "" }); loaded > 0 {
		return [][]*series{all[:loaded], all[loaded:]}
	}
	return [][]*series{all}
}
