package acceptance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// minPairShare leaves room for headers, and for a probe that lasts only milliseconds. A link or a PCIe slot that
// has trained down a step gives half.
const minPairShare = 0.8

// minVirtualShare is no limit, since a virtual NIC's rate is only nominal. But hosts that all fall below it are
// not accepted merely for being alike.
const minVirtualShare = 0.1

// PairShare is how much of its line rate a pair must reach. It is 0 if a limit takes its place.
func PairShare(limits []compare.Limit) float64 {
	if slices.ContainsFunc(limits, func(l compare.Limit) bool {
		return l.Test == "pairs" && l.MinGBPerS != nil && !strings.Contains(l.Variant, "within")
	}) {
		return 0
	}
	return minPairShare
}

func (j *judge) hostsOf(row results.Row) [2]string { return series.LinkOf(j.record, &row).Hosts }

func (j *judge) across(row results.Row) bool {
	return series.LinkOf(j.record, &row).Class() == schema.AcrossHosts
}

// cpuPath is the longest way through the CPU among a row's ranks, if its data is in GPU memory: PHB, SYS or none.
func (j *judge) cpuPath(row results.Row) (path string) {
	switch {
	case row.Options.LocalMemory == "":
	case row.Pair != nil:
		path = max(j.viaCPU[row.Pair[0]], j.viaCPU[row.Pair[1]])
	case row.Group != nil:
		for i, rank := range j.record.Ranks {
			if rank.Group != nil && *rank.Group == *row.Group {
				path = max(path, j.viaCPU[i])
			}
		}
	}
	return path
}

func overTCP(row results.Row) bool {
	return strings.Contains(row.Transport+row.Provider, "tcp") || strings.Contains(row.Provider, "sockets")
}

func where(rows []results.Row, holds func(results.Row) bool) []results.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row results.Row) bool { return !holds(row) })
}

func gbPerS(rate *float64) string { return text.Figure(rate, 1e-9) + " GB/s" }

func (j *judge) pairs() {
	rows := where(j.record.Results, func(r results.Row) bool { return r.Kind() == results.KindPair })
	alive := where(rows, func(r results.Row) bool { return r.Error == "" })
	j.coverage(rows)
	j.add("Every pair delivers its data", verdict.AcceptedIf(len(alive) == len(rows)),
		fmt.Sprintf("%d of %s", len(alive), text.Count(len(rows), "pair", "pairs")), "all, with every byte right")
	for _, s := range j.record.Suspects {
		for _, host := range slices.Compact(slices.Clone(s.Hosts)) { // both ends of a link, since either may be at fault
			j.blame(host, s.Reason)
		}
	}
	within := where(alive, func(r results.Row) bool { return !j.across(r) })
	across := where(alive, j.across)
	j.againstOneAnother("Links within hosts, against one another", within)
	for _, path := range []string{"", "PHB", "SYS"} {
		name := "Links between hosts, against one another"
		if path != "" {
			name += ", with a GPU " + path + " from its NIC"
		}
		if j.againstOneAnother(name, where(across, func(r results.Row) bool { return j.cpuPath(r) == path })) {
			j.heldTo(otherHosts)
		}
	}
	if len(across) > 0 {
		j.againstLineRate(across)
		j.loss(across)
	}
}

// againstOneAnother reports whether the pairs of a class were compared, and are alike.
func (j *judge) againstOneAnother(name string, rows []results.Row) bool {
	if len(rows) == 0 {
		return false
	}
	slices.SortFunc(rows, func(a, b results.Row) int { return cmp.Compare(*a.BytesPerS, *b.BytesPerS) })
	usual, fastest := rows[len(rows)/2].BytesPerS, rows[len(rows)-1].BytesPerS
	measured := fmt.Sprintf("slowest %s, median %s, fastest %s", gbPerS(rows[0].BytesPerS), gbPerS(usual), gbPerS(fastest))
	if len(rows) == 1 {
		measured = gbPerS(usual)
	}
	required := fmt.Sprintf("none stands out, by %.4g%% in bandwidth or latency, or by losing packets", 100*j.Threshold)
	var links []series.Link
	for i := range rows {
		links = append(links, series.LinkOf(j.record, &rows[i]))
	}
	// Tiers of switches differ by up to this much, as in the survey.
	const tiers = 1.8
	switch ofLinks, doubt := verdict.OfLinks(links); {
	case ofLinks == results.Rejected:
		suspects := where(rows, func(r results.Row) bool { return r.Suspect })
		j.add(name, results.Rejected, fmt.Sprintf("%d of %d pairs are suspects; %s", len(suspects), len(rows), measured), required)
	case ofLinks == results.CannotTell:
		j.add(name, results.NotJudged, measured+"; "+doubt, "")
	case *fastest > *usual*(1+j.Threshold)*tiers:
		j.add(name, results.CannotTell, "most pairs are far slower than the fastest, so none stands out; "+measured, required)
	default:
		j.add(name, results.Accepted, measured, required)
		return true
	}
	return false
}

func (j *judge) againstLineRate(rows []results.Row) {
	const name = "Links between hosts, against their line rate"
	share, rated := PairShare(j.Limits), where(rows, func(r results.Row) bool { return r.LineRateShare != nil })
	known := where(rated, func(r results.Row) bool {
		return !j.record.Ranks[r.Pair[0]].NIC.Virtual && !j.record.Ranks[r.Pair[1]].NIC.Virtual
	})
	switch {
	case share == 0:
		return
	case len(rated) == 0:
		j.add(name, results.NotJudged, "the line rate is unknown", "")
		return
	case len(known) == 0 && !slices.Contains(j.measures, limitsFile) &&
		!slices.ContainsFunc(rated, func(r results.Row) bool { return *r.LineRateShare >= minVirtualShare }):
		j.add(name, results.CannotTell, fmt.Sprintf("the NICs are virtual, and no pair has even %.0f%% of the rate that they claim; give --limits", 100*minVirtualShare), "")
		return
	case len(known) == 0:
		j.add(name, results.NotJudged, "the NICs are virtual, and have no real line rate", "")
		return
	}
	excused := func(r results.Row) bool { return j.cpuPath(r) != "" && *r.LineRateShare < share }
	if n := len(where(known, excused)); n > 0 && slices.ContainsFunc(known, func(r results.Row) bool { return j.cpuPath(r) == "" }) {
		j.add("Links from GPUs without a NIC on their switch", results.NotJudged, text.Count(n, "pair is", "pairs are")+" bound by the way through the CPU", "")
		known, rows = slices.DeleteFunc(known, excused), where(rows, func(r results.Row) bool { return r.LineRateShare == nil || !excused(r) })
	}
	slices.SortFunc(known, func(a, b results.Row) int { return cmp.Compare(*a.LineRateShare, *b.LineRateShare) })
	worst, short := known[0], len(where(known, func(r results.Row) bool { return *r.LineRateShare < share }))
	measured := fmt.Sprintf("the slowest has %.1f%%, %s, between %s and %s", 100**worst.LineRateShare, gbPerS(worst.BytesPerS), j.hostsOf(worst)[0], j.hostsOf(worst)[1])
	floor := *worst.BytesPerS / *worst.LineRateShare * share
	required := fmt.Sprintf("%.0f%% of the line rate, %s", 100*share, gbPerS(&floor))
	switch {
	case short > 0 && overTCP(worst) && slices.Contains(j.measures, limitsFile):
		j.add(name, results.NotJudged, measured+"; one TCP stream need not fill a link", "")
	case short > 0 && overTCP(worst):
		j.add(name, results.CannotTell, measured+"; one TCP stream need not fill a link, so give --limits", required)
	case short > 0 && excused(worst):
		j.add(name, results.CannotTell, measured+"; the way from GPU to NIC through the CPU may be what bounds it, so give --limits", required)
	case short > 0 && j.record.Ranks[worst.Pair[0]].NIC.LinkLayer == "": // as on EFA
		j.add(name, results.CannotTell, measured+"; one endpoint need not fill a NIC of this kind, so give --limits", required)
	case short > 0:
		j.add(name, results.Rejected, fmt.Sprintf("%d of %s fall short; %s", short, text.Count(len(known), "pair", "pairs"), measured), required)
	case *known[len(known)-1].LineRateShare > 1:
		j.add(name, results.CannotTell, "a pair is faster than its line rate, so its data did not cross the wire", required)
	case len(known) < len(rows):
		j.add(name, results.NotJudged, fmt.Sprintf("%d of %d pairs have no known line rate; of the rest, %s", len(rows)-len(known), len(rows), measured), "")
	default:
		j.add(name, results.Accepted, measured, required)
		j.heldTo(lineRate)
	}
}

func (j *judge) loss(rows []results.Row) {
	const name, required = "Packet loss between hosts", "no pair loses packets try after try"
	lossy := where(rows, func(r results.Row) bool { return counters.Lost(r.Counters) > 0 })
	measured := fmt.Sprintf("%d of %s kept losing packets", len(lossy), text.Count(len(rows), "pair", "pairs"))
	if len(lossy) > 0 {
		measured += ": " + some(moved(lossy, counters.IsLoss))
	}
	switch {
	case slices.ContainsFunc(lossy, func(r results.Row) bool { return r.Suspect }):
		j.add(name, results.Rejected, measured, required)
	case 2*len(lossy) > len(rows): // counters belong to a whole port or host
		j.add(name, results.CannotTell, measured+"; the network may be at fault, or other traffic", required)
	case len(lossy) > 0:
		j.add(name, results.NotJudged, measured+"; others lost some too, so it may be chance", "")
	case slices.ContainsFunc(rows, func(r results.Row) bool { return r.Counters == nil }):
		j.add(name, results.NotJudged, "the counters could not be read", "")
	default:
		j.add(name, results.Accepted, measured, required)
	}
}

// moved words some of the rows' counters, the largest first.
func moved(rows []results.Row, wanted func(results.Counter) bool) (words []string) {
	for _, c := range sumOf(rows) {
		if wanted(c) {
			words = append(words, counters.Words(c))
		}
	}
	return words
}

func sumOf(rows []results.Row) []results.Counter {
	var lists [][]results.Counter
	for _, row := range rows {
		lists = append(lists, row.Counters)
	}
	sums := counters.Sum(lists...)
	slices.SortStableFunc(sums, func(a, b results.Counter) int { return cmp.Compare(b.Change, a.Change) })
	return sums
}
