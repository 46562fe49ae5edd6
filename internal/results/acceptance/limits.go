package acceptance

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// bandwidthBytes is the size from which a bound on a row says something of the network's bandwidth.
const bandwidthBytes = 1 << 20

// limits returns a criterion for each bound of the file on each row. It comes first, since a limit takes the
// place of the line rate.
func (j *judge) limits() (criteria []results.Criterion) {
	if len(j.Limits) > 0 && j.Done < Rails {
		return []results.Criterion{{Name: "Limits from the file", Verdict: results.CannotTell, Measured: "not run to the end"}}
	}
	for i, limit := range j.Limits {
		// One rail has a fraction of the whole job's bandwidth, so a limit must ask for it.
		rails, part := strings.Contains(limit.Variant, "group"), *j.record
		part.Status, part.Suspects = results.OK, nil
		part.Results = where(part.Results, func(r results.Row) bool { return (r.Group != nil) == rails && r.Error == "" })
		launch := series.Digest(&part, "")
		checks, unchecked := limit.Check(series.Gather([]*series.Launch{launch}, func(series.Sample) bool { return launch.Status == results.OK }))
		cannotTell := func(why string) {
			criteria = append(criteria, results.Criterion{Name: fmt.Sprint("Limit ", i+1), Verdict: results.CannotTell, Measured: why, Required: "it applies to something measured"})
		}
		if checks == nil && unchecked == nil {
			cannotTell("(" + limit.Selection() + ") matches no row")
		}
		for _, u := range unchecked {
			cannotTell(fmt.Sprintf("no usable figure for %s in %s, such as %s", u.Bound, text.Count(len(u.Keys), "row", "rows"), u.Keys[0]))
		}
		for _, check := range checks {
			if check.Bytes >= bandwidthBytes || check.Test == "pairs" && check.Bound == compare.MinBandwidth {
				j.bounded[subject{check.Test, rails}] = true
				if len(j.Hosts) == 1 || check.Variant.Term(schema.Hosts) != schema.WithinHosts {
					j.heldTo(limitsFile)
				}
			}
			criteria = append(criteria, criterionOf(i+1, check))
		}
	}
	return criteria
}

func criterionOf(number int, check compare.LimitCheck) results.Criterion {
	measured, side := text.Words(string(check.Statistic), text.Figure(&check.Value, 1), check.Unit), "at least"
	switch check.Bound {
	case compare.MaxTime:
		side = "at most"
	case compare.MinBusBandwidth:
		measured += " of bus bandwidth"
	}
	return results.Criterion{Name: fmt.Sprintf("Limit %d: %s at %s (%s)", number, check.Test, units.Size(check.Bytes), check.Variant),
		Verdict: verdict.AcceptedIf(!check.Broken), Measured: measured, Required: fmt.Sprintf("%s %g %s", side, check.Allowed, check.Unit)}
}
