package links

import (
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// maxIncidents keeps a record's size flat, however long the run.
const maxIncidents = 16

// Append adds an incident to a list, or to its last if the list is full.
func Append(all []results.Incident, next results.Incident) []results.Incident {
	if len(all) < maxIncidents {
		return append(all, next)
	}
	last := &all[len(all)-1]
	last.To, last.Count = latest(last.To, next.To), last.Count+next.Count
	return all
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// merge joins the incidents of several links that are of one kind, and less than a second apart.
func merge(all []results.Incident) (merged []results.Incident) {
	slices.SortStableFunc(all, func(a, b results.Incident) int { return a.From.Compare(b.From) })
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].Kind == next.Kind && next.From.Sub(merged[last].To) < time.Second {
			merged[last].To, merged[last].Count = latest(merged[last].To, next.To), max(merged[last].Count, next.Count)
		} else {
			merged = Append(merged, next)
		}
	}
	return merged
}

// when ends a reason, which has the rate already. It is such as "; slow from 2027-01-01 10:00:04 to 10:00:08 UTC", or empty.
func when(all []results.Incident) string {
	phrases := list.Map(all, func(i results.Incident) string {
		i.BytesPerS = nil
		return signoff.Incident(i)
	})
	return text.If(phrases != nil, "; "+strings.Join(text.FirstFew(phrases, 4, "times"), "; "))
}
