package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/plot"

	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
)

type burnIn struct{ *history.BurnIn }

// burnIns has the latest few, the newest first.
func (c Content) burnIns() (sections []page.Section) {
	latest, earlier := c.History.LatestBurnIns()
	for i := range slices.Backward(latest) {
		b := burnIn{&latest[i]}
		s := page.Section{ID: fmt.Sprint("burn-in-", len(sections)+1), Title: "Burn-in of " + b.Started.UTC().Format("Jan 2, 15:04"),
			Verdict: b.Verdict, Lead: b.Summary(), Items: b.Events(c.Names), Commands: commandsOf(b.Whole),
			Figures: append([]page.Figure{b.timelineFigure()}, b.roundsFigure()...)}
		for _, slow := range b.LongestSlowPeriods() {
			row := c.Names.Key(series.Key{Curve: slow.Curve, Bytes: slow.Bytes})
			s.Figures = append(s.Figures, figureOf(row, "Slow from "+b.Elapsed(slow.From)+".", b.slowChart(slow)))
		}
		if i == 0 && earlier > 0 {
			s.Items = append(s.Items, page.Item{Text: fmt.Sprintf("Earlier burn-ins are left out: %d.", earlier)})
		}
		sections = append(sections, s)
	}
	return sections
}

func (b burnIn) seconds(when time.Time) float64 { return when.Sub(b.Started).Seconds() }

// chart runs over the time since the start, with the slow periods shaded.
func (b burnIn) chart(yName string) *chart {
	ch, length := newChart("time since the start", yName, evidenceHeight), max(b.seconds(b.Finished), 1)
	step := 1.0
	for _, round := range []float64{2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600} {
		if length/step > 5 {
			step = round
		}
	}
	for length/step > 5 {
		step *= 2
	}
	var ticks plot.ConstantTicks
	for at := 0.0; at <= length; at += step {
		ticks = append(ticks, plot.Tick{Value: at, Label: b.Elapsed(b.Started.Add(time.Duration(at * float64(time.Second))))})
	}
	ch.X.Min, ch.X.Max, ch.X.Tick.Marker = 0, length, ticks
	for _, s := range b.SlowPeriods[:min(len(b.SlowPeriods), maxPoints)] {
		ch.shade(b.seconds(s.From), b.seconds(s.To))
	}
	return ch
}

func (b burnIn) timelineFigure() page.Figure {
	var steps []xy
	for i, part := range b.Timeline {
		end := b.Finished
		if i+1 < len(b.Timeline) {
			end = b.Timeline[i+1].From
		}
		steps = append(steps, xy{b.seconds(part.From), bounded(1 + part.Change)}, xy{b.seconds(end), bounded(1 + part.Change)})
	}
	ch := b.chart("time over usual")
	ch.dashes([]xy{{0, 1}, {ch.X.Max, 1}}, "usual")
	ch.line(steps, blue, "geometric mean of the rows")
	return figureOf("The whole run", "The time of all rows relative to their usual times, through the run.", ch)
}

// roundsFigure is nil for a record that has neither its rounds' times nor a stall.
func (b burnIn) roundsFigure() []page.Figure {
	var rounds []xy
	for i := range b.Whole.Points {
		for _, p := range b.Whole.Points[i].Periods {
			if drawable(p.LongestRoundS) && !p.LongestRoundEnded.IsZero() {
				rounds = append(rounds, xy{b.seconds(p.LongestRoundEnded), bounded(1e3 * p.LongestRoundS)})
			}
		}
	}
	stalls := list.Map(b.Stalls, func(s history.Stall) xy { return xy{b.seconds(s.Ended), bounded(1e3 * s.Seconds)} })
	if rounds == nil && stalls == nil {
		return nil
	}
	slices.SortFunc(rounds, func(a, b xy) int { return cmp.Compare(a.x, b.x) })
	ch := b.chart("longest round, ms")
	ch.dots(rounds, grey, 3, "a row's longest round")
	ch.dots(stalls, red, 6, "stall")
	return []page.Figure{figureOf("Rounds", "Every row, through the run.", ch)}
}

func (b burnIn) slowChart(s history.SlowCycles) *chart {
	means := list.Map(s.Periods, func(p series.Period) xy { return xy{b.seconds(p.Finished), bounded(*p.MeanUS)} })
	ch := b.chart("mean, us")
	ch.level(s.UsualUS, "usual")
	ch.dots(means, blue, 3.2, "a cycle, or several")
	return ch
}
