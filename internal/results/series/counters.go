package series

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// maxCounters are put into words.
const maxCounters = 3

// sumCounters also counts the launches that read any.
func sumCounters(samples []Sample) (sums []results.Counter, launches int) {
	var lists [][]results.Counter
	read := map[*Launch]bool{}
	for _, s := range samples {
		if s.Counters != nil {
			lists, read[s.Launch] = append(lists, s.Counters), true
		}
	}
	return counters.Sum(lists...), len(read)
}

// CompareCounters lists what moved in the new samples, and words it beside the baseline's counts. Those that rose most
// come first, since some counters of congestion move on every night.
func CompareCounters(base, fresh []Sample) (moved []results.Counter, phrase string) {
	before, baseLaunches := sumCounters(base)
	moved, launches := sumCounters(fresh)
	if len(moved) == 0 {
		return nil, ""
	}
	inBase := map[[3]string]int64{}
	for _, c := range before {
		inBase[counters.ID(c)] = c.Change
	}
	rise := func(c results.Counter) float64 { return float64(c.Change) / (float64(inBase[counters.ID(c)]) + 1) }
	slices.SortStableFunc(moved, func(a, b results.Counter) int { return cmp.Compare(rise(b), rise(a)) })
	var words []string
	for _, c := range moved {
		phrase := counters.Words(c)
		if baseLaunches > 0 {
			phrase += fmt.Sprintf(" against %d in the baseline's %d", inBase[counters.ID(c)], baseLaunches)
		}
		words = append(words, phrase)
	}
	return moved, "counters that moved in " + text.Count(launches, "new launch", "new launches") + ": " + strings.Join(text.FirstFew(words, maxCounters, ""), "; ")
}
