package acceptance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// Collective names one that ran over the whole job, or on every rail at once.
type Collective struct {
	Test   string
	ByRail bool
}

type measurement struct {
	Collective
	bytes int64
}

// bandwidthBytes is the size from which a collective says something of bandwidth.
const bandwidthBytes = 1000 << 10

// farBelow is the share of what the pairs predict under which a collective on the host may have met a fault.
const farBelow = 0.5

// speed is a collective's row at its largest size, on its slowest rail.
type speed struct {
	Collective
	first, again *results.Row // again is nil unless it was measured twice
	figure       *results.Figure
}

func (j *judge) speeds() (all []speed) {
	for i := range j.record.Results {
		row := &j.record.Results[i]
		if row.Pair != nil || row.BusBytesPerS == nil {
			continue
		}
		c := Collective{row.Test, row.Group != nil}
		at := slices.IndexFunc(all, func(s speed) bool { return s.Collective == c })
		if at < 0 {
			at, all = len(all), append(all, speed{Collective: c})
		}
		kept := &all[at].first
		if row.Cycle > 0 {
			kept = &all[at].again
		}
		if *kept == nil || cmp.Or(cmp.Compare(row.Bytes, (*kept).Bytes), cmp.Compare(*(*kept).BusBytesPerS, *row.BusBytesPerS)) > 0 {
			*kept = row
		}
	}
	parts := j.links.Parts()
	for i, s := range all {
		f := &results.Figure{Test: s.Test, Bytes: s.first.Bytes, BytesPerS: *s.first.BusBytesPerS}
		if expect.OnGPU(s.first) && parts.Saturates(s.first) || !expect.OnGPU(s.first) && f.Bytes >= bandwidthBytes {
			f.Expected = parts.Collective(s.first)
		}
		if floor := j.floors[measurement{s.Collective, f.Bytes}]; floor > 0 {
			f.LimitBytesPerS = &floor
		}
		all[i].figure = f
	}
	return all
}

// isShort reports whether a row is so far below what the pairs predict that there is a cause to find.
func (s speed) isShort(row *results.Row) bool {
	switch f := s.figure; {
	case f.LimitBytesPerS != nil && expect.OnGPU(row):
		return *row.BusBytesPerS < *f.LimitBytesPerS
	case f.Expected == nil:
		return false
	case expect.OnGPU(row):
		return *row.BusBytesPerS < expect.MinShare*f.Expected.BytesPerS
	default:
		return *row.BusBytesPerS < farBelow*f.Expected.BytesPerS
	}
}

// Short lists the collectives of a record that are far below what its pairs predict.
func Short(record *results.Record, terms links.Terms) (short []Collective) {
	j := newJudge(record, terms)
	j.limits()
	for _, s := range j.speeds() {
		if s.isShort(s.first) && (len(record.Hosts) > 1 || expect.OnGPU(s.first)) { // the CPUs of one host have no link to blame
			short = append(short, s.Collective)
		}
	}
	return short
}

func (j *judge) collectives() {
	if !j.finished(results.StageCollectives) {
		return
	}
	rows, right := 0, 0
	for i := range j.record.Results {
		if row := &j.record.Results[i]; row.Pair == nil {
			rows++
			if row.Wrong != nil && *row.Wrong == 0 {
				right++
			}
		}
	}
	v := results.Accepted // a wrong result would have ended the run
	if right < max(rows, 1) {
		v = results.CannotTell
	}
	j.add("Collectives give right results", v, fmt.Sprintf("%d of %d rows checked and right", right, rows), "all")
	for _, s := range j.speeds() {
		j.speed(s)
	}
}

func (j *judge) speed(s speed) {
	f, onGPU, short := s.figure, expect.OnGPU(s.first), s.isShort(s.first)
	c := results.Criterion{Name: fmt.Sprintf("Speed of %s%s at %s", s.Test, text.If(s.ByRail, " on the slowest rail"), units.Size(f.Bytes)),
		Verdict: results.Accepted, Measured: links.GBPerS(f.BytesPerS) + " of bus bandwidth", Required: required(f), Figure: f}
	// The CPUs bound a collective on the host by an amount that is unknown, but should be the same each time.
	recovered := short && s.again != nil && (onGPU && !s.isShort(s.again) || !onGPU && farBelow**s.again.BusBytesPerS > f.BytesPerS)
	switch {
	case f.LimitBytesPerS != nil && f.BytesPerS < *f.LimitBytesPerS:
		c.Verdict = results.Rejected
	case recovered:
		j.tooNoisy(&c, "it then reached "+links.GBPerS(*s.again.BusBytesPerS)+", and the pairs showed no cause")
	case f.LimitBytesPerS != nil:
	case !onGPU:
		c.Verdict, c.Measured, c.Required = results.NotJudged, c.Measured+"; its speed depends on the CPUs, so no rate is expected", ""
	case f.Expected == nil || short && f.Expected.AtMost:
		_, limited := j.floors[measurement{s.Collective, f.Bytes}]
		j.undecided(&c, f.Expected, !limited)
	case short:
		c.Verdict = results.Rejected
	}
	j.addCriterion(c, false)
}
