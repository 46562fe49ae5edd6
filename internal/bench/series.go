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
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// series is one row in the making, on one rank.
type series struct {
	kernel.Description
	kernels     []kernel.Kernel // by lane
	pace        pace
	samples     stats.Distribution // microseconds
	rankSummary rankSummary
	batch       int
	// The batch that took longest:
	longestUS         float64
	longestIterations int

	began        time.Time
	longestRound longestRound
}

// rankSummary is what a rank tells rank 0 of a row: a summary, whatever the number of samples.
type rankSummary struct {
	ElapsedNs      float64 // 0 on a rank that does not time
	OuterNs        float64
	WaitedNs       float64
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
	s.Legs, s.Messages, s.Timer.Clock = max(s.Legs, 1), max(s.Messages, 1), cmp.Or(s.Timer.Clock, &r.Clock)
	if r.world != nil && r.Load == "" {
		s.Timer.Pauses = true // a group waits for the slowest, which must set the length of the rounds
	}
	s.pace = r.newPace(s.Description)
	for _, w := range r.pool.workers {
		s.kernels = append(s.kernels, benchmark.Kernel(w.Lane, size))
	}
	return s
}

var errBackwards = errors.New("time ran backwards")

// absorb takes in a round. Its time runs from the first lane's start to the last lane's end.
func (r *runner) absorb(s *series, round kernel.Round, timed bool) error {
	start, end := int64(math.MaxInt64), int64(math.MinInt64)
	for _, w := range r.pool.workers {
		tracks := w.laps.Tracks
		if own := w.laps.Ticks(); len(own) > 0 {
			tracks = [][]int64{own}
		}
		for _, ticks := range tracks {
			start, end = min(start, ticks[0]), max(end, ticks[len(ticks)-1])
			if timed && s.Sampling != kernel.Rounds && !s.Timer.MeanOnly {
				if err := r.addSamples(s, round, ticks); err != nil {
					return err
				}
			}
		}
		if timed && !r.Yield && !s.Timer.Sleeps {
			s.rankSummary.Wall, s.rankSummary.OnCPU = s.rankSummary.Wall+w.wall, s.rankSummary.OnCPU+w.onCPU
		}
		if timed {
			s.rankSummary.Load.Add(w.laps.Load)
		}
		if timed && len(tracks) > 0 {
			s.rankSummary.OuterNs += w.laps.OuterNs
			s.rankSummary.WaitedNs += float64(w.laps.Waited) * s.Timer.Clock.NsPerTick
			addTraffic(&s.rankSummary.Traffic, w.traffic)
			s.rankSummary.addTally(w.laps.Tally)
		}
	}
	if start <= end {
		ns, stoppedNs := float64(end-start)*s.Timer.Clock.NsPerTick, 0.0
		if s.Timer.Pauses {
			stoppedNs = max(0, float64(r.pool.workers[0].wall)-ns)
		}
		done := cmp.Or(r.pool.workers[0].laps.Iterations, round.Iterations)
		s.pace.observe(done, ns, stoppedNs, timed)
		s.pace.latestNs *= float64(done) / float64(round.Iterations) // a round's length goes by those asked for
	}
	return nil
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

func (r *runner) addSamples(s *series, round kernel.Round, ticks []int64) error {
	usPerTick := s.Timer.Clock.NsPerTick / 1e3 / float64(s.Legs)
	r.scratch, s.batch = r.scratch[:0], round.Batch
	for i, left := 1, round.Iterations; i < len(ticks); i, left = i+1, left-round.Batch {
		if ticks[i] < ticks[i-1] {
			return errBackwards
		}
		us, iterations := float64(ticks[i]-ticks[i-1])*usPerTick, min(left, round.Batch)
		r.scratch = append(r.scratch, us/float64(iterations))
		if us > s.longestUS {
			s.longestUS, s.longestIterations = us, iterations
		}
	}
	s.samples.Add(r.scratch)
	return nil
}

func (s *series) finish(histogram bool) rankSummary {
	t, samples, summary := s.rankSummary, &s.samples, s.samples.Summary()
	// A batch would spread one stall over all its iterations, so the maximum takes the others as usual.
	longest := max(summary.Max, s.longestUS-float64(s.longestIterations-1)*summary.Median)
	// A sender that runs ahead into a queue posts most iterations in no time, and waits in a few. Its
	// samples then describe the queue, and only whole rounds describe the stream.
	runsAhead := s.Row.Metric == results.StreamIteration && s.Row.Engine != string(gin.Direct) && summary.Median < summary.Mean/2
	t.Batch = int64(s.batch)
	if runsAhead || s.Sampling == kernel.Rounds && s.pace.done > 0 {
		samples, summary = &s.pace.roundMeans, s.pace.roundMeans.Summary() // an iteration of a stream has one leg
		t.Batch = s.pace.done / summary.Count
		longest = max(longest, summary.Max)
		if s.Sampling == kernel.Rounds {
			longest = summary.Max // no iteration was timed by itself
		}
	}
	// Samples fall on the clock's steps, and no number of them places the median between two.
	halfStep := s.Timer.Clock.ResolutionNs / 2e3 / float64(s.Legs) / float64(t.Batch)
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
