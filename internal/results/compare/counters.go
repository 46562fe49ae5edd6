package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// maxCounters are put into words for a finding. Its JSON has all.
const maxCounters = 3

// sumCounters adds up one side's counters over some rows, and counts the launches that read any.
func sumCounters(rows []Row, side func(*Row) Side) (sums []results.Counter, launches int) {
	var lists [][]results.Counter
	for i := range rows {
		before := len(lists)
		for _, s := range side(&rows[i]).Samples {
			if s.Counters != nil {
				lists = append(lists, s.Counters)
			}
		}
		launches = max(launches, len(lists)-before)
	}
	return counters.Sum(lists...), launches
}

// addCounters lists what moved in a regression's new launches. Those that rose most over the baseline come first,
// since some counters of congestion move on every night.
func (f *Finding) addCounters(rows []Row) {
	before, baseLaunches := sumCounters(rows, func(r *Row) Side { return r.Base })
	after, launches := sumCounters(rows, func(r *Row) Side { return r.New })
	if len(after) == 0 {
		return
	}
	inBase := map[results.Counter]int64{}
	name := func(c results.Counter) results.Counter {
		return results.Counter{Host: c.Host, Device: c.Device, Name: c.Name}
	}
	for _, c := range before {
		inBase[name(c)] = c.Change
	}
	rise := func(c results.Counter) float64 { return float64(c.Change) / (float64(inBase[name(c)]) + 1) }
	slices.SortStableFunc(after, func(a, b results.Counter) int { return cmp.Compare(rise(b), rise(a)) })
	var words []string
	for _, c := range after {
		phrase := counters.Words(c)
		if baseLaunches > 0 {
			phrase += fmt.Sprintf(" against %d in the baseline's %d", inBase[name(c)], baseLaunches)
		}
		words = append(words, phrase)
	}
	f.Counters = after
	f.Text += "; counters that moved in " + newLaunches(launches) + ": " + strings.Join(text.FirstFew(words, maxCounters, ""), "; ")
}
