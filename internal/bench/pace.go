package bench

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/stats"
)

const (
	// A round this short ends before Go's scheduler, every 10 ms, would preempt it. If that catches
	// a thread inside a C library, the runtime's monitor also wakes some 60 times in a row.
	shortRound = 4 * time.Millisecond
	// Slow iterations get longer rounds: the first of a round finds the caches as the check left
	// them, and should be one among many. Ping-pong starts with an untimed exchange, so needs few.
	longRound       = 50 * time.Millisecond
	manyIterations  = 512
	fewIterations   = 8
	fastestGrowth   = 32 // from one round to the next, while the estimate is poor
	automaticWarmup = 10 * time.Millisecond
	minEstimate     = 500 * time.Microsecond

	// Queues take a while to fill and to drain, so rounds with many senders are longer. Under a load the tail is
	// the result: a round makes up for the load's start, and a row goes on until it has a p99.
	congestedRound, longLoadedRound = 20 * time.Millisecond, time.Second
	loadedIterations                = 64
	tailSamples, tailTime           = 300, 15 * time.Second

	// Without -n, a row is done when the mean of its rounds has settled, within these bounds.
	minTime, usualTime, maxTime = 80 * time.Millisecond, 200 * time.Millisecond, 2 * time.Second
	minRounds, minIterations    = 4, 30
	settledError                = 0.01

	// Ranks that share CPUs also take turns at filling and checking, which can take several times as
	// long as the timed calls. Their figures show the scheduler, and more iterations would not mend
	// that, so a row of theirs ends after this long in all, and has this many iterations at least.
	oversubscribedTime       = 400 * time.Millisecond
	oversubscribedIterations = 3

	// A sample covers as many iterations as keep the clock's share of it this small.
	clockShare = 0.05
	minSamples = 100 // unless that would leave fewer samples than this
)

// pace decides, on rank 0, how long the rounds of one row are and when there have been enough.
type pace struct {
	wanted, wantedWarmup int64 // or Automatic
	sampling             kernel.Sampling
	clockNs              float64
	oversubscribed       bool
	paired, loaded       bool
	extraTurns           int           // beyond minTurns
	shortest             time.Duration // round, if above shortRound
	capacity             int           // samples in a round

	warmed, done         int64
	warmupNs, elapsedNs  float64
	spentNs              float64       // elapsedNs, and what the kernel kept off its clock
	wall                 time.Duration // of all rounds, with what comes before and after the timing
	lastIterations       int
	latestNs, shortestNs float64 // of one iteration
	batch                int
	roundMeans           stats.Distribution // microseconds an iteration
	turns                int                // timed rounds
	turnNs               []float32          // an iteration's mean time in each of them, or its median, if paired
}

func (r *runner) newPace(d kernel.Description, clock *sys.Clock) pace {
	p := pace{wanted: r.Iterations, wantedWarmup: r.Warmup, sampling: d.Sampling, clockNs: clock.CostNs,
		oversubscribed: r.Yield, capacity: cmp.Or(d.MaxSamples, r.pool.capacity)}
	if d.Sampling == kernel.Rounds {
		p.shortest, p.capacity = congestedRound, math.MaxInt32
	} else if r.Load != "" {
		p.shortest, p.loaded = congestedRound, true
	}
	return p
}

func (p *pace) observe(iterations int, ns, stoppedNs float64, timed bool) {
	each := max(ns/float64(iterations), 0.1)
	p.lastIterations, p.latestNs = iterations, each+stoppedNs/float64(iterations)
	if p.shortestNs == 0 || each < p.shortestNs {
		p.shortestNs = each
	}
	if !timed {
		p.warmed, p.warmupNs = p.warmed+int64(iterations), p.warmupNs+ns+stoppedNs
		return
	}
	p.done, p.elapsedNs, p.spentNs = p.done+int64(iterations), p.elapsedNs+ns, p.spentNs+ns+stoppedNs
	p.roundMeans.Add([]float64{each / 1e3})
	p.turns++
	if p.paired && p.turns <= maxTurns {
		p.turnNs = append(p.turnNs, float32(each))
	}
}

// next returns the next round, or one without iterations when the row is done.
func (p *pace) next() roundSpec {
	n, enough := int64(1), int64(manyIterations)
	if p.sampling == kernel.Exchanges {
		enough = fewIterations
	}
	longest := longRound
	if p.loaded {
		enough, longest = loadedIterations, longLoadedRound
	}
	if p.lastIterations > 0 {
		length := max(float64(max(shortRound, p.shortest)), min(float64(enough)*p.latestNs, float64(longest)))
		n = max(1, min(int64(length/p.latestNs), fastestGrowth*int64(p.lastIterations)))
	}
	if p.warming() {
		if p.warmed < p.wantedWarmup {
			n = min(n, p.wantedWarmup-p.warmed)
		}
		if p.sampling != kernel.Batches {
			return roundSpec{iterations: int(min(n, int64(p.capacity))), batch: 1}
		}
		return roundSpec{iterations: int(n), batch: int(n)} // the clock is read twice, so the estimate is free of it
	}
	if p.finished() {
		return roundSpec{}
	}
	if p.batch == 0 {
		p.batch = p.chooseBatch()
	}
	if p.oversubscribed {
		n = max(n, oversubscribedIterations)
	}
	if p.paired && p.wanted != Automatic {
		n = min(n, max(enough, p.wanted/(2*minTurns)))
	}
	batch := int64(p.batch)
	n = min(max(n/batch, 1), int64(p.capacity)) * batch
	if p.wanted != Automatic {
		n = min(n, p.wanted-p.done)
	}
	return roundSpec{iterations: int(n), batch: p.batch, timed: true}
}

func (p *pace) warming() bool {
	if p.wanted == 0 && p.warmed == 0 {
		return true // there is nothing to time, but the results are still checked
	}
	if p.wantedWarmup == Automatic {
		return p.warmupNs < float64(automaticWarmup) || p.warmed < 2 && !p.oversubscribed
	}
	// A few cold iterations say too little to choose a batch by.
	return p.warmed < p.wantedWarmup || p.wantedWarmup > 0 && p.sampling != kernel.Exchanges && p.warmupNs < float64(minEstimate)
}

func (p *pace) finished() bool {
	elapsed := time.Duration(p.spentNs)
	switch {
	case p.wanted != Automatic:
		return p.done >= p.wanted
	case p.loaded && p.done < tailSamples:
		return elapsed >= tailTime
	case elapsed >= maxTime, p.oversubscribed && p.wall >= oversubscribedTime && p.done >= oversubscribedIterations:
		return true
	case elapsed < minTime || p.done < minIterations || p.paired && p.turns < minTurns+p.extraTurns:
		return false
	case p.sampling == kernel.Tail && p.done < tailSamples:
		return false
	case elapsed >= usualTime:
		return true
	}
	rounds := p.roundMeans.Summary()
	return rounds.Count >= minRounds && rounds.StdDev/math.Sqrt(float64(rounds.Count)) <= settledError*rounds.Mean
}

// chooseBatch picks a power of two, so that like launches mostly pick the same.
func (p *pace) chooseBatch() int {
	if p.sampling != kernel.Batches || p.shortestNs == 0 {
		return 1
	}
	batch := 1 << bits.Len(uint(p.clockNs/clockShare/p.shortestNs))
	for p.wanted != Automatic && batch > 1 && p.wanted/int64(batch) < minSamples {
		batch /= 2
	}
	return batch
}

func (p *pace) shareDone() float64 {
	if p.wanted != Automatic {
		return float64(p.done) / float64(max(p.wanted, 1))
	}
	return min(1, p.spentNs/float64(usualTime))
}

// nextRound gives the round to the first series, from turn on, that wants one.
func nextRound(all []*series, turn int) roundSpec {
	if all[0].pace.paired {
		return nextPairedRound(all)
	}
	for i := range all {
		index := (turn + i) % len(all)
		if next := all[index].pace.next(); next.iterations > 0 {
			next.series = index
			return next
		}
	}
	return roundSpec{}
}

func shareDone(all []*series) (share float64) {
	for _, s := range all {
		share += s.pace.shareDone() / float64(len(all))
	}
	return share
}
