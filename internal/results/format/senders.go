package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// maxSenders is how many a line names.
const maxSenders = 8

func byShare(a, b results.Sender) int { return cmp.Compare(a.Share, b.Share) }

func share(s results.Sender) string { return fmt.Sprintf("%d %4.1f%%", s.Rank, 100*s.Share) }

func minShare(row results.Row) string {
	if len(row.Senders) == 0 {
		return "-"
	}
	return share(slices.MinFunc(row.Senders, byShare))
}

// shares gives each sender's at some sizes, or the least of many.
func shares(rows []results.Row) (lines string) {
	for _, sweep := range sweeps(rows, func(r results.Row) bool { return len(r.Senders) > 1 }) {
		count := len(sweep.rows[0].Senders)
		whose := "each sender"
		if count > maxSenders {
			whose = fmt.Sprintf("the slowest %d of %d senders", maxSenders, count)
		}
		lines += "# rank and share of " + whose + sweep.name + ":\n"
		for _, row := range sweep.shown {
			senders := row.Senders
			if len(senders) > maxSenders {
				senders = slices.SortedStableFunc(slices.Values(senders), byShare)[:maxSenders]
			}
			lines += fmt.Sprintf("# %7s", units.Size(row.Bytes))
			for _, s := range senders {
				lines += fmt.Sprintf(" %10s", share(s))
			}
			lines += "\n"
		}
	}
	return lines
}

// starved names the senders that were, in any row.
func starved(rows []results.Row, ranks []results.Rank) (lines string) {
	byRank := map[int][]float64{}
	for _, row := range rows {
		for _, s := range row.Senders {
			if s.Starved {
				byRank[s.Rank] = append(byRank[s.Rank], s.Share)
			}
		}
	}
	worstFirst := slices.SortedFunc(maps.Keys(byRank), func(a, b int) int { return cmp.Or(cmp.Compare(slices.Min(byRank[a]), slices.Min(byRank[b])), a-b) })
	for _, rank := range worstFirst[:min(len(worstFirst), maxSenders)] {
		var host, doubt string
		if rank >= 0 && rank < len(ranks) {
			host = " on " + text.Printable(ranks[rank].Host)
			if ranks[rank].Yields {
				doubt = "; it shares a CPU"
			}
		}
		lines += fmt.Sprintf("# starved: rank %d%s, in %d of %d rows, down to %.3g%% of the total%s\n", rank, host, len(byRank[rank]), len(rows),
			100*slices.Min(byRank[rank]), doubt)
	}
	if more := len(worstFirst) - maxSenders; more > 0 {
		lines += fmt.Sprintf("# starved: %d more, which the record names\n", more)
	}
	return lines
}

func impact(pick func(*results.Impact) *float64, scale float64) func(results.Row) string {
	return func(r results.Row) string { return text.Figure(pick(cmp.Or(r.Impact, new(results.Impact))), scale) }
}
