package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/hostprobe"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/results/variants"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// report gathers every rank's summaries and has rank 0 make rows of them.
func (r *runner) report(all []*series) error {
	own, probes := make([]rankSummary, len(all)), r.Prober.Take()
	for i, s := range all {
		own[i] = s.finish(r.Histogram)
		own[i].SharesCPU, own[i].Probes = r.Yield && len(r.CPUs) > 0, probes
		if path := r.Domain.Describe(); s.Row.Transport == "" {
			s.Row.Transport, s.Row.Provider = path.Name, path.Provider
		}
		if _, verifies := s.kernels[0].(kernel.Verifier); verifies {
			s.Row.Wrong = new(int64) // a round with wrong data ends the run before there is a row
		}
		if r.world != nil && r.comm.Rank() == 0 {
			own[i].Subject = &groupSubject{s.Row, s.Collective}
		}
	}
	encoded, err := json.Marshal(own)
	if err != nil {
		return err
	}
	parts, err := fabric.CollectWhile(r.allRanks(), encoded, r.keepMoving)
	if err != nil || r.allRanks().Rank() != 0 {
		return err
	}
	byRank := make([][]rankSummary, len(all))
	for _, part := range parts {
		var theirs []rankSummary
		if err := json.Unmarshal(part, &theirs); err != nil {
			return err
		}
		for i := range theirs {
			byRank[i] = append(byRank[i], theirs[i])
		}
	}
	var rows []results.Row
	var turns [][]float64
	for i, s := range all {
		for row, theirs := range r.world.rows(s, byRank[i]) {
			row.Period = r.periodOf(s, row)
			rows, turns = append(rows, row), append(turns, s.slowestByTurn(theirs))
		}
		r.warnOfCaveats(s, byRank[i])
	}
	timesOf := variants.Turns{}
	for i := range rows {
		timesOf[&rows[i]] = turns[i]
	}
	variants.AddCosts(rows, timesOf, len(r.Sizes))
	addImpacts(rows)
	return r.deliver(rows)
}

// keepMoving lets the last roundSpec reach the ranks that still wait for it. A failure stays with its
// queue for the next user.
func (r *runner) keepMoving() (busy bool) {
	for _, w := range r.pool.workers {
		_ = w.Context.Flush()
	}
	if r.world != nil {
		_ = r.world.comm.Context(0).Flush()
	}
	return false
}

// row takes its times from the slowest rank, and its rate is all that the ranks sent in that time.
func (s *series) row(summaries []rankSummary) results.Row {
	var slowest rankSummary
	var traffic gin.Traffic
	messages, legs := 0.0, float64(s.pace.done)*float64(s.Legs)
	probes := make([]*results.Probes, len(summaries))
	for rank, t := range summaries {
		probes[rank] = t.Probes
		if t.ElapsedNs > 0 {
			messages += legs * float64(s.Messages)
			addTraffic(&traffic, t.Traffic)
			if t.ElapsedNs >= slowest.ElapsedNs {
				slowest = t
			}
		}
	}
	row, warmed := s.Row, s.pace.warmed // a pointer into the series would keep all its samples alive
	row.Iters, row.WarmupIters, row.Samples, row.Batch = s.pace.done, &warmed, slowest.Samples, slowest.Batch
	row.Counters = countersOf(summaries).Moved
	if s.pace.done == 0 {
		row.Senders = nil
		return row
	}
	row.TimeUS, row.Histogram, row.Probes = slowest.Times, slowest.Histogram, hostprobe.Mean(probes)
	row.TimeUS.Mean = known(withinRounding(slowest.ElapsedNs/legs/1e3, row.TimeUS))
	if slowest.OuterNs > 0 {
		row.EventMeanUS = known(slowest.OuterNs / legs / 1e3)
	}
	rate := messages / slowest.ElapsedNs * 1e9
	row.MsgsPerS, row.BytesPerS = known(rate), known(rate*float64(row.Bytes))
	if row.Senders == nil { // with many senders, the rank that times them may have sent nothing itself
		row.DoorbellsPerOp = known(float64(traffic.Doorbells) / float64(traffic.Operations))
		row.RoundTripsPerOp = known(float64(traffic.RoundTrips) / float64(traffic.Operations))
	}
	if s.Collective != nil {
		addRanks(&row, s.Collective, summaries, legs)
	}
	if s.Complete != nil {
		s.Complete(&row, slowest.Tally)
	}
	return row
}

// withinRounding keeps a mean from lying a last digit outside samples that are all equal.
func withinRounding(mean float64, samples results.Times) float64 {
	if samples.Min != nil {
		if within := min(max(mean, *samples.Min), *samples.Max); math.Abs(within-mean) <= 1e-12*mean {
			return within
		}
	}
	return mean
}

func (r *runner) warnOfCaveats(s *series, summaries []rankSummary) {
	r.warnOfCounters(summaries)
	sampleNs := s.pace.elapsedNs / float64(s.pace.done) * float64(s.pace.batch)
	if s.Sampling == kernel.Batches && s.clock.CostNs > 4*clockShare*sampleNs {
		remedy := "a larger -n"
		if r.Warmup == 0 {
			remedy = "a warm-up and " + remedy
		}
		r.observer.Warn("some iterations are so short that reading the clock is much of their time; with " + remedy + ", they would be timed in batches")
	}
	for rank, t := range summaries {
		if !r.warnedOfCPU && len(r.CPUs) > 0 && t.Wall-t.OnCPU > max(t.Wall/5, 20*time.Millisecond) {
			r.warnedOfCPU = true // of one rank, or a busy cluster would give a line for each
			r.observer.Warn(fmt.Sprintf("rank %d was off its CPU for over a fifth of a measurement; is something else running there?", rank))
		}
	}
}

// known is nil for what is not a number.
func known(figure float64) *float64 {
	if math.IsNaN(figure) || math.IsInf(figure, 0) {
		return nil
	}
	return &figure
}
