package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

var metricNames = map[results.Metric]string{
	results.HalfRoundTrip:   "half the round trip",
	results.LocalCompletion: "time to local completion",
	results.StreamIteration: "time per iteration",
	results.SlowestRank:     "time per call on the slowest rank",
	results.IterationTime:   "time per iteration",
	results.CallTime:        "time per call",
}

// heading says what the rows of a table have in common.
func heading(rows []results.Row) string {
	first, options := rows[0], rows[0].Options
	if varies(rows, func(r results.Row) string { return r.Op }) {
		first.Op = ""
	}
	out := fmt.Sprintf("# %s: %s, in microseconds\n", text.Printable(title(first)), cmp.Or(metricNames[first.Metric], text.Printable(string(first.Metric))))
	if first.Path != "" {
		out += fmt.Sprintf("# GPU kernels, path %s, %s memory to %s memory\n", text.Printable(first.Path), text.Printable(options.LocalMemory), text.Printable(options.RemoteMemory))
	}
	if first.Provider != "" {
		out += fmt.Sprintf("# transport %s: %s\n", text.Printable(first.Transport), text.Printable(first.Provider))
	}
	if settings := commonSettings(rows); settings != nil {
		out += "# " + text.Printable(strings.Join(settings, ", ")) + "\n"
	}
	if first.Kind() == results.KindBandwidth && options.Posts > 0 {
		out += fmt.Sprintf("# contexts %d, posts per iteration %d", max(options.Contexts, 1), options.Posts)
		if options.Aggregate {
			out += ", aggregated"
		}
		if options.Bidirectional {
			out += ", both directions added up"
		}
		if len(first.Senders) > 0 {
			out += fmt.Sprintf(", senders %d; rates are their total", len(first.Senders))
		}
		out += "\n"
	}
	if load := rows[len(rows)-1].Load; load != "" {
		out += fmt.Sprintf("# %d ranks (group 0) on %s, alone and then under %s by the others; x is the time under load divided by the time alone\n",
			options.MeasuredRanks, text.Printable(first.Transport), text.Printable(load))
	}
	if slices.ContainsFunc(rows, func(r results.Row) bool { return r.RoundTripsPerOp != nil && *r.RoundTripsPerOp >= 0.25 }) {
		out += "# includes a round trip for order: this transport must wait for puts to land before it sends what follows them\n"
	}
	out += moeLegend(rows) + ownLegend(rows)
	var ineffective []string
	for _, option := range [][2]string{{"signal", "signal strength"}, {"credit", "credit check"}, {"queue_depth", "depth"},
		{"sharing", "sharing"}, {"aggregate", "aggregation"}} {
		if effect, listed := first.TookEffect[option[0]]; listed && !effect {
			ineffective = append(ineffective, option[1])
		}
	}
	if ineffective != nil {
		out += "# no effect on this path: " + strings.Join(ineffective, ", ") + "\n"
	}
	return out
}

// commonSettings leaves out the settings that have a column of their own in the table.
func commonSettings(rows []results.Row) []string {
	common := rows[0]
	if common.Op == "signal" || varies(rows, func(r results.Row) string { return r.Variant.Credit }) {
		common.Variant = results.Variant{}
	}
	if varies(rows, func(r results.Row) string { return r.Transport }) {
		common.Group = nil // the heading names the transport only for groups
	}
	if uncheckedVariants(rows) != nil {
		common.Wrong = new(int64) // the legend names them
	}
	return schema.Heading(&common)
}
