package acceptance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

func (j *judge) pairs() {
	if !j.finished(results.StagePairs) {
		return
	}
	const name, required = "Health of each NIC and link", "none is slow, down or losing packets, at any time"
	var hosts, reasons, shared []string
	j.suspects = j.links.Suspects()
	for _, s := range j.suspects {
		for _, host := range slices.Compact(slices.Clone(s.Hosts)) { // both ends of a link, since either may be at fault
			hosts, reasons = append(hosts, host), append(reasons, s.Reason)
		}
		if len(s.Hosts) == 0 {
			shared = append(shared, s.Reason)
		}
	}
	if hosts != nil {
		j.reject(name, required, hosts, reasons)
	}
	if shared != nil {
		j.add("The fabric is sound", results.Rejected, firstFew(shared), required)
	}
	if j.record.RailOnly {
		j.add("Rails reach each other", results.NotJudged, "they do not, so the fabric is taken to be rail-only", "")
	}
	_, classes := list.Group(list.Where(j.links.Rows, func(row *results.Row) bool { return row.Error == "" }), j.links.ClassOf)
	for _, class := range expect.Classes {
		if rows := classes[class]; rows != nil {
			// The memory of a host says nothing of its GPUs or its NICs, where it has any.
			j.class(class, rows, class != expect.InMemory || len(classes) == 1)
		}
	}
}

func (j *judge) class(class expect.Class, rows []*results.Row, matters bool) {
	_, states := list.Group(rows, j.links.State)
	rates := list.Map(rows, func(row *results.Row) float64 { return *row.BytesPerS })
	var unheld *results.Row
	for _, row := range rows {
		if !j.isHeld(row) {
			unheld = row
		}
	}
	slowest, median := slices.MinFunc(rows, func(a, b *results.Row) int { return cmp.Compare(*a.BytesPerS, *b.BytesPerS) }), stats.Median(rates)
	f := &results.Figure{Test: "pairs", Bytes: slowest.Options.StreamBytes, BytesPerS: *slowest.BytesPerS, MedianBytesPerS: &median, Expected: j.links.Link(slowest)}
	if limit := j.links.Limit(slowest).BytesPerS; limit > 0 {
		f.LimitBytesPerS = &limit
	}
	c := results.Criterion{Name: "Links " + string(class), Verdict: results.Accepted, Figure: f, Required: required(f),
		Measured: fmt.Sprintf("slowest %s, median %s, of %s", links.GBPerS(f.BytesPerS), links.GBPerS(median), text.Count(len(rows), "pair", "pairs"))}
	switch noisy := states[links.TooNoisy]; {
	case states[links.Faulty] != nil:
		c.Verdict, c.Measured = results.Rejected, fmt.Sprintf("%s; %d of them faulty", c.Measured, len(states[links.Faulty]))
	case noisy != nil && (matters || unheld == nil):
		j.tooNoisy(&c, j.whyNoisy(noisy[0]))
	case unheld != nil:
		j.undecided(&c, j.links.Link(unheld), matters)
	}
	j.addCriterion(c, true)
}

// isHeld reports whether a pair that works has a limit to be held to, or else has reached its expected rate.
func (j *judge) isHeld(row *results.Row) bool {
	expected := j.links.Link(row)
	return j.links.Limit(row).BytesPerS > 0 || expected != nil && *row.BytesPerS >= expect.MinShare*expected.BytesPerS
}

func (j *judge) whyNoisy(row *results.Row) string {
	if row.Link.Noise > j.links.Threshold {
		return fmt.Sprintf("repeated tries differ by %.0f%%, and the threshold is %.4g%%", 100*row.Link.Noise, 100*j.links.Threshold)
	}
	ends := j.links.Ends(row)
	return fmt.Sprintf("rank %d (host %s) and rank %d (host %s) were slow or lost packets, but only at times", row.Pair[0], ends[0].Host, row.Pair[1], ends[1].Host)
}

// undecided is for a figure that has no expected rate, or falls short of one that is only an upper bound.
func (j *judge) undecided(c *results.Criterion, expected *results.Expectation, matters bool) {
	why := "; the expected rate of this hardware at this size is not known"
	if expected != nil {
		why = "; even a healthy machine of this kind may fall short of what " + expect.Words(expected.Part) + " allows"
	}
	c.Verdict, c.Measured = results.NotJudged, c.Measured+why
	if matters && (expected != nil || !j.bounded) {
		c.Verdict, c.Measured = results.CannotTell, c.Measured+", so give a limit for it with --limits"
	}
}

func required(f *results.Figure) string {
	switch {
	case f.LimitBytesPerS != nil:
		return "the limit of " + links.GBPerS(*f.LimitBytesPerS)
	case f.Expected != nil:
		return fmt.Sprintf("%.0f%% of the %s that %s allows", 100*expect.MinShare, links.GBPerS(f.Expected.BytesPerS), expect.Words(f.Expected.Part))
	}
	return ""
}
