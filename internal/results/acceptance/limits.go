package acceptance

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// byRail follows a test's name in judge.bounded.
const byRail = " by rail"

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
		result := compare.Compare(nil, []*series.Launch{series.Digest(&part, "")}, compare.Options{Limits: []compare.Limit{limit}})
		for _, problem := range result.Problems {
			criteria = append(criteria, results.Criterion{Name: fmt.Sprint("Limit ", i+1), Verdict: results.CannotTell,
				Measured: strings.NewReplacer("limit 1 ", "", "limit 1: ", "", " of the new side", "").Replace(problem), Required: "it applies to something measured"})
		}
		for _, check := range result.Limits {
			subject, side := check.Test, "at least"
			if rails {
				subject += byRail
			}
			if check.Bytes >= bandwidthBytes || check.Test == "pairs" && check.Bound == "min_gb_per_s" {
				if j.bounded[subject] = true; len(j.Hosts) == 1 || check.Variant.Term(schema.Hosts) != schema.WithinHosts {
					j.heldTo(limitsFile)
				}
			}
			if check.Bound == "max_us" {
				side = "at most"
			}
			name := fmt.Sprintf("Limit %d: %s at %s (%s)", i+1, check.Test, units.Size(check.Bytes), check.Variant)
			unit := text.Words(check.Unit, map[bool]string{true: "of bus bandwidth"}[check.Bound == "min_bus_gb_per_s"])
			criteria = append(criteria, results.Criterion{Name: name, Verdict: metIf(!check.Broken),
				Measured: text.Words(string(check.Statistic), format.Figure(&check.Value, 1), unit), Required: fmt.Sprintf("%s %g %s", side, check.Allowed, check.Unit)})
		}
	}
	return criteria
}
