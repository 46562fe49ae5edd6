package bench

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// series is one row in the making, on one rank.
type series struct {
	kernel.Description
	kernels     []kernel.Kernel // by lane
	clock       *sys.Clock
	pace        pace
	samples     stats.Distribution // microseconds
	rankSummary rankSummary
	batch       int
	tracks      int // of the latest round
	// Of the batch that took longest:
	longestUS, longestIterations float64

	began        time.Time
	longestRound longestRound
}

// rankSummary is what a rank tells rank 0 of a row: a summary, whatever the number of samples.
type rankSummary struct {
	ElapsedNs      float64 // 0 on a rank that does not time
	OuterNs        float64
	WaitedNs       *float64 // nil if the kernel does not time its waits
	Traffic        gin.Traffic
	Wall, OnCPU    time.Duration
	SharesCPU      bool
	Samples, Batch int64
	Times          results.Times
	Histogram      []results.Bin
	Load           kernel.Load       `json:",omitzero"`
	Tally          []float64         `json:",omitempty"`
	TurnNs         []float32         `json:",omitempty"`
	Probes         *results.Probes   `json:",omitempty"`
	Counters       portstats.Reading `json:",omitzero"`
	Subject        *groupSubject     `json:",omitempty"`
}

func (r *runner) newSeries(benchmark kernel.Benchmark, size int) *series {
	s := &series{Description: benchmark.Describe(r.pool.workers[0].Lane, size), began: time.Now()}
	s.Legs, s.Messages, s.clock = max(s.Legs, 1), max(s.Messages, 1), cmp.Or(s.DeviceClock, &r.Clock)
	s.pace = r.newPace(s.Description, s.clock)
	for _, w := range r.pool.workers {
		s.kernels = append(s.kernels, benchmark.Kernel(w.Lane, size))
	}
	return s
}

var errBackwards = errors.New("time ran backwards")

// absorb takes in a round. Its time runs from the first lane's start to the last lane's end.
func (r *runner) absorb(s *series, round kernel.Round, timed bool) error {
	r.tracks = r.tracks[:0]
	for _, w := range r.pool.workers {
		tracks := w.laps.Tracks
		if own := w.laps.Ticks(); len(own) > 0 {
			tracks = [][]int64{own}
		}
		r.tracks = append(r.tracks, tracks...)
		if !timed {
			continue
		}
		// A thread that only waits for a device may give up its CPU.
		if !r.Yield && (s.DeviceClock == nil || s.Row.Engine == string(gin.Proxy)) {
			s.rankSummary.Wall, s.rankSummary.OnCPU = s.rankSummary.Wall+w.wall, s.rankSummary.OnCPU+w.onCPU
		}
		s.rankSummary.Load.Add(w.laps.Load)
		if len(tracks) > 0 {
			s.rankSummary.OuterNs += w.laps.OuterNs
			s.rankSummary.addWaiting(w.laps, s.clock)
			addTraffic(&s.rankSummary.Traffic, w.traffic)
			s.rankSummary.addTally(w.laps.Tally)
		}
	}
	if len(r.tracks) == 0 {
		return nil
	}
	start, end := int64(math.MaxInt64), int64(math.MinInt64)
	for _, ticks := range r.tracks {
		start, end = min(start, ticks[0]), max(end, ticks[len(ticks)-1])
	}
	first := r.pool.workers[0]
	ns, length := float64(end-start)*s.clock.NsPerTick, first.laps.Length
	if r.world != nil && r.Load == "" {
		length = first.wall // a group waits for the slowest, which must set the length of the rounds
	}
	done := cmp.Or(first.laps.Iterations, round.Iterations)
	s.pace.observe(done, ns, max(0, float64(length)-ns), timed)
	s.pace.latestNs *= float64(done) / float64(round.Iterations) // a round's length goes by those asked for
	if !timed || s.Sampling == kernel.Rounds || s.MeanOnly {
		return nil
	}
	return r.addSamples(s, round, start)
}

func (t *rankSummary) addWaiting(laps *kernel.Laps, clock *sys.Clock) {
	if ticks, known := laps.Waiting(); known {
		t.WaitedNs = cmp.Or(t.WaitedNs, new(float64))
		*t.WaitedNs += float64(ticks) * clock.NsPerTick
	}
}

func (t *rankSummary) addTally(tally []float64) {
	if t.Tally == nil {
		t.Tally = slices.Clone(tally)
	} else if tally != nil {
		floats.Add(t.Tally, tally)
	}
}

func addTraffic(sum *gin.Traffic, more gin.Traffic) {
	sum.Operations += more.Operations
	sum.Doorbells += more.Doorbells
	sum.RoundTrips += more.RoundTrips
}

// batchEnd is when a track finished so many more iterations.
type batchEnd struct {
	ticks      int64
	iterations int
}

// addSamples cuts a round's time into samples, each of which ends when as many batches have as there are tracks. A
// track's own laps would not do: tracks that take turns, or start apart, are each faster than all are together.
func (r *runner) addSamples(s *series, round kernel.Round, start int64) error {
	r.ends, r.scratch, s.batch, s.tracks = r.ends[:0], r.scratch[:0], round.Batch, len(r.tracks)
	for _, ticks := range r.tracks {
		for i, left := 1, round.Iterations; i < len(ticks); i, left = i+1, left-round.Batch {
			if ticks[i] < ticks[i-1] {
				return errBackwards
			}
			r.ends = append(r.ends, batchEnd{ticks[i], min(left, round.Batch)})
		}
	}
	if s.tracks > 1 {
		slices.SortFunc(r.ends, func(a, b batchEnd) int { return cmp.Compare(a.ticks, b.ticks) })
	}
	usPerTick := s.clock.NsPerTick / 1e3 / float64(s.Legs)
	for ends := range slices.Chunk(r.ends, s.tracks) {
		total, end := 0, ends[len(ends)-1].ticks
		for _, e := range ends {
			total += e.iterations
		}
		us, iterations := float64(end-start)*usPerTick, float64(total)/float64(s.tracks)
		r.scratch, start = append(r.scratch, us/iterations), end
		if us > s.longestUS {
			s.longestUS, s.longestIterations = us, iterations
		}
	}
	s.samples.Add(r.scratch)
	if turns := s.pace.turnNs; len(turns) == s.pace.turns && s.Row.Metric != results.StreamIteration { // as variants.ByMedian
		turns[len(turns)-1] = float32(stats.Median(r.scratch) * 1e3 * float64(s.Legs))
	}
	return nil
}

func (s *series) finish(histogram bool) rankSummary {
	t, samples, summary := s.rankSummary, &s.samples, s.samples.Summary()
	// A batch would spread one stall over all its iterations, so the maximum takes the others as usual.
	longest := max(summary.Max, s.longestUS-(s.longestIterations-1)*summary.Median)
	// A sender that runs ahead into a queue posts most iterations in no time, and waits in a few. So do lanes that
	// take turns. Their samples then describe the bursts, and only whole rounds describe the stream.
	bursts := s.Row.Metric == results.StreamIteration && (s.Row.Engine != string(gin.Direct) || s.tracks > 1) && summary.Median < summary.Mean/2
	t.Batch = int64(s.batch)
	if bursts || s.Sampling == kernel.Rounds && s.pace.done > 0 {
		samples, summary = &s.pace.roundMeans, s.pace.roundMeans.Summary() // an iteration of a stream has one leg
		t.Batch = s.pace.done / summary.Count
		longest = max(longest, summary.Max)
		if s.Sampling == kernel.Rounds {
			longest = summary.Max // no iteration was timed by itself
		}
	}
	// Samples fall on the clock's steps, and no number of them places the median between two.
	halfStep := s.clock.ResolutionNs / 2e3 / float64(s.Legs) / float64(t.Batch)
	summary.Max, summary.MedianLow, summary.MedianHigh = longest, max(summary.MedianLow-halfStep, 0), summary.MedianHigh+halfStep
	t.ElapsedNs, t.Samples, t.TurnNs = s.pace.elapsedNs, summary.Count, s.pace.turnNs
	t.Times = results.TimesOf(summary)
	if histogram {
		for _, bin := range samples.Histogram() {
			t.Histogram = append(t.Histogram, results.Bin{LowUS: bin.Low, HighUS: bin.High, Count: bin.Count})
		}
	}
	return t
}
