package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// maxEvents of each kind are listed, the longest ones. JSON has them all.
const maxEvents = 10

// Elapsed writes the time since the burn-in started, as h:mm:ss.
func (b *BurnIn) Elapsed(when time.Time) string {
	seconds := int(max(when.Sub(b.Started), 0).Round(time.Second).Seconds())
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// Summary is the burn-in's outcome in a sentence.
func (b *BurnIn) Summary() string {
	found := text.Count(len(b.Stalls), "stall", "stalls")
	switch periods := text.Count(len(b.SlowPeriods), "slow period", "slow periods"); {
	case b.Cycles < 2:
		found = "too few cycles to show a stall or a slow period"
	case b.TooFew:
		found += ", and too few cycles to show a slow period"
	case b.Sensitivity < 1:
		found += fmt.Sprintf(" and %s of %s or more", periods, text.Percent(b.Sensitivity))
	case len(b.SlowPeriods) == 0:
		found += ", and too much noise to show a slow period"
	default:
		found += " and " + periods + ", with so much noise that it may hide others"
	}
	ending := ""
	if b.Status != results.OK {
		ending = ", " + string(b.Status)
	}
	return fmt.Sprintf("A burn-in of %s (%s of %s%s): %s.", b.Elapsed(b.Finished), text.Count(b.Cycles, "cycle", "cycles"),
		text.Count(b.Rows, "row", "rows"), ending, found)
}

func (b *BurnIn) timeline() []page.Table {
	table := page.Table{Columns: page.Numbers("from", "time vs usual", "longest round")}
	for _, part := range b.Timeline {
		round := "-"
		if part.LongestRoundS > 0 {
			round = text.Figure(&part.LongestRoundS, 1e3) + " ms"
		}
		table.Add(b.Elapsed(part.From), text.Percent(part.Change), round)
	}
	return []page.Table{table}
}

// Events lists the stalls and the slow periods.
func (b *BurnIn) Events(names series.Names) (items []page.Item) {
	for _, s := range longest(b.Stalls, func(s Stall) float64 { return s.Seconds }) {
		began := s.Ended.Add(-time.Duration(s.Seconds * float64(time.Second)))
		row := names.Key(series.Key{Curve: s.Curve, Bytes: s.Bytes})
		items = append(items, page.Item{Label: "stall", Text: fmt.Sprintf("at %s: %.3g s in %s", b.Elapsed(began), s.Seconds, row)})
	}
	for _, s := range b.LongestSlowPeriods() {
		rows := names.Key(series.Key{Curve: s.Curve, Bytes: s.Bytes})
		if s.Rows > 1 {
			rows = fmt.Sprintf("%d rows, such as %s", s.Rows, rows)
		}
		items = append(items, page.Item{Label: "slow",
			Text: fmt.Sprintf("from %s: time %s for %v in %s", b.Elapsed(s.From), text.Percent(s.Change), s.To.Sub(s.From).Round(time.Second), rows)})
		items = append(items, probesItems(s.Hosts)...)
	}
	if max(len(b.Stalls), len(b.SlowPeriods)) > maxEvents {
		items = append(items, page.Item{Text: fmt.Sprintf("Those are the %d longest of a kind; history --format json has all.", maxEvents)})
	}
	return items
}

// LongestSlowPeriods are those that Events lists.
func (b *BurnIn) LongestSlowPeriods() []SlowCycles {
	return longest(b.SlowPeriods, func(s SlowCycles) float64 { return s.To.Sub(s.From).Seconds() })
}

// longest keeps maxEvents, in their order.
func longest[Event any](events []Event, length func(Event) float64) (kept []Event) {
	shortness := list.Map(events, func(e Event) float64 { return -length(e) })
	for _, i := range slices.Sorted(slices.Values(statistics.Ascending(shortness)[:min(len(events), maxEvents)])) {
		kept = append(kept, events[i])
	}
	return kept
}
