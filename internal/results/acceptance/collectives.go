package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// On GPUs, a collective of at least saturatingBytes must reach minCollectiveShare of the line rate. Smaller
// ones are bound by latency, and those of the host by its CPU.
const (
	minCollectiveShare = 0.5
	saturatingBytes    = 256 << 20
)

// stepSeconds is allowed on top for each rank's block, since a ring has a step for each. 256 H100s with 400 GB/s
// a host have been reported to gather 2G at only 200 GB/s, which is about so much.
const stepSeconds = 20e-6

// largest gives, for each collective, its rows at the largest size: one, or one for each rail with the slowest first.
func (j *judge) largest(byRail bool) (tests [][]results.Row) {
	all := where(j.record.Results, func(r results.Row) bool {
		return r.Kind() != results.KindPair && (r.Group != nil) == byRail && r.BusBytesPerS != nil
	})
	for _, rows := range statistics.Runs(all, func(a, b *results.Row) bool { return a.Test == b.Test }) {
		last := map[int]results.Row{}
		for _, row := range rows {
			last[*cmp.Or(row.Group, new(int))] = row
		}
		tests = append(tests, slices.SortedFunc(maps.Values(last), func(a, b results.Row) int { return cmp.Compare(*a.BusBytesPerS, *b.BusBytesPerS) }))
	}
	return tests
}

func (j *judge) collectives() {
	rows := where(j.record.Results, func(r results.Row) bool { return r.Kind() != results.KindPair })
	checked := where(rows, func(r results.Row) bool { return r.Wrong != nil && *r.Wrong == 0 })
	v := results.Accepted // a wrong result would have ended the run
	if len(rows) == 0 || len(checked) < len(rows) {
		v = results.CannotTell
	}
	j.add("Collectives give right results", v, fmt.Sprintf("%d of %d rows checked and right", len(checked), len(rows)), "all")
	for _, rows := range j.largest(false) {
		if !j.bounded[subject{rows[0].Test, false}] {
			j.collectiveSpeed(rows[0], "")
		}
	}
}

// busLineRate is the bus bandwidth that the line rates give a collective, or 0 if they are unknown. A ring through
// whole hosts uses all of a host's NICs, whereas on a rail, or in an alltoall, each rank has only its share of one.
func (j *judge) busLineRate(row results.Row) float64 {
	sharers := map[[2]string]float64{}
	for _, rank := range j.record.Ranks {
		if rank.NIC == nil || rank.NIC.GbitPerS == nil || rank.NIC.Virtual || len(j.Hosts) < 2 {
			return 0
		}
		sharers[[2]string{rank.Host, rank.NIC.Name}]++
	}
	ofHosts, ofRank := map[string]float64{}, math.Inf(1)
	for _, rank := range j.record.Ranks {
		rate := *rank.NIC.GbitPerS * 1e9 / 8 / sharers[[2]string{rank.Host, rank.NIC.Name}]
		ofHosts[rank.Host], ofRank = ofHosts[rank.Host]+rate, min(ofRank, rate)
	}
	if row.Group != nil || row.Test == "alltoall" {
		return ofRank
	}
	return slices.Min(slices.Collect(maps.Values(ofHosts)))
}

// moreNICs is how many times as many ports each host has as its ranks took. NCCL may use them all.
func (j *judge) moreNICs() float64 {
	taken := map[string][]string{}
	for _, rank := range j.record.Ranks {
		if rank.NIC != nil && !slices.Contains(taken[rank.Host], rank.NIC.Name) {
			taken[rank.Host] = append(taken[rank.Host], rank.NIC.Name)
		}
	}
	times := math.MaxInt
	for _, h := range j.Hosts {
		times = min(times, len(h.Ports)/max(len(taken[h.Name]), 1))
	}
	return float64(max(times, 1))
}

func saturates(row results.Row) bool {
	return row.Options.LocalMemory == "device" && row.Bytes >= saturatingBytes
}

// floorOf is the least bus bandwidth for a line rate, and that in words.
func (j *judge) floorOf(row results.Row, lineRate float64) (floor float64, required string) {
	floor, ranks, less := minCollectiveShare*lineRate, len(j.record.Ranks), ""
	if row.Group != nil {
		ranks = len(j.Hosts)
	}
	if block := float64(row.Bytes) / float64(ranks); saturates(row) && floor > 0 {
		floor, less = block/(block/floor+stepSeconds), fmt.Sprintf(" with %g us more for each rank", stepSeconds*1e6)
	}
	return floor, fmt.Sprintf("%s, which is %.0f%% of the line rate%s", gbPerS(&floor), 100*minCollectiveShare, less)
}

func (j *judge) collectiveSpeed(row results.Row, part string) {
	name := fmt.Sprintf("Speed of %s%s at %s", row.Test, part, units.Size(row.Bytes))
	measured, ofTaken := gbPerS(row.BusBytesPerS)+" of bus bandwidth", j.busLineRate(row)
	floor, required := j.floorOf(row, ofTaken)
	floorOfTaken := floor
	if row.Options.LocalMemory == "device" {
		floor, required = j.floorOf(row, ofTaken*j.moreNICs())
	}
	hasNVLink := slices.ContainsFunc(j.record.Ranks, func(r results.Rank) bool { return r.GPU != nil && r.GPU.NVLinkPeers != nil })
	switch {
	case floor == 0:
		j.add(name, results.NotJudged, measured+"; there is no line rate or limit for it", "")
	case linerate.Exceeded(&row):
		j.add(name, results.CannotTell, measured+", which cannot all have crossed the wire", required)
	case *row.BusBytesPerS >= floor:
		j.add(name, results.Accepted, measured, required)
	case !saturates(row):
		j.add(name, results.NotJudged, measured+"; only a large one on GPUs is held to the line rate", "")
	case !slices.Contains(j.viaCPU, ""):
		j.add(name, results.CannotTell, measured+"; the way from GPU to NIC through the CPU may be what bounds it, so give --limits", required)
	case j.cpuPath(row) != "":
		j.add(name, results.NotJudged, measured+"; its GPUs reach their NICs through the CPU", "")
	case *row.BusBytesPerS >= floorOfTaken:
		j.add(name, results.CannotTell, measured+"; not all of the hosts' ports may be meant for it, so give --limits", required)
	case row.Test == "alltoall":
		j.add(name, results.CannotTell, measured+"; the switches may be oversubscribed by design, so give --limits", required)
	case row.Group == nil && !hasNVLink && len(j.record.Ranks) > len(j.Hosts):
		j.add(name, results.CannotTell, measured+"; without NVLink, PCIe may be what bounds it, so give --limits", required)
	default:
		j.add(name, results.Rejected, measured, required)
	}
}

// rails holds each to the others. Each figure is a single reading, so a slow rail must be slow in every collective.
func (j *judge) rails() {
	const name = "Rails, against one another"
	tests := j.largest(true)
	if j.NoRails != "" {
		j.add(name, results.CannotTell, j.NoRails, "as many ranks on each host, in blocks or in turn")
	}
	if len(tests) == 0 {
		return
	}
	slowness := map[int]float64{} // the least over the collectives
	for _, rows := range tests {
		for _, row := range rows {
			path, part := j.cpuPath(row), " on the slowest rail"
			class := where(rows, func(r results.Row) bool { return j.cpuPath(r) == path })
			if path != "" {
				part += " with GPUs " + path + " from their NICs"
			}
			if *class[0].Group == *row.Group && !j.bounded[subject{row.Test, true}] {
				j.collectiveSpeed(row, part)
			}
			var others []float64
			for _, other := range class {
				if *other.Group != *row.Group {
					others = append(others, *other.BusBytesPerS)
				}
			}
			if others != nil {
				ratio := stats.Median(others) / *row.BusBytesPerS
				slowness[*row.Group] = min(cmp.Or(slowness[*row.Group], ratio), ratio)
			}
		}
	}
	if len(slowness) == 0 {
		j.add(name, results.NotJudged, "no two have their GPUs equally near their NICs", "")
		return
	}
	worst := slices.MaxFunc(slices.Sorted(maps.Keys(slowness)), func(a, b int) int { return cmp.Compare(slowness[a], slowness[b]) })
	times := slowness[worst]
	measured := fmt.Sprintf("rail %d of %d takes at least %s times as long as the others in every collective", worst, len(slowness), text.Figure(&times, 1))
	if times <= 1+j.Threshold {
		measured = fmt.Sprintf("none of %d is slow throughout", len(slowness))
	}
	if slices.ContainsFunc(j.record.Ranks, func(r results.Rank) bool { return r.Yields }) {
		j.add(name, results.NotJudged, "the rails share CPUs, so their times are the scheduler's", "")
	} else {
		j.add(name, verdict.AcceptedIf(times <= 1+j.Threshold), measured, fmt.Sprintf("none is %.4g%% slower in every collective", 100*j.Threshold))
	}
}

// countersUnderLoad rejects a link that went down. Congestion and some loss are usual under a collective.
func (j *judge) countersUnderLoad() {
	flapped := func(c results.Counter) bool { return c.Name == "link_downed" || c.Name == "link_error_recovery" }
	for _, c := range sumOf(j.record.Results) {
		if flapped(c) {
			j.blame(c.Host, counters.Words(c))
		}
	}
	if flaps := moved(j.record.Results, flapped); flaps != nil {
		j.add("Links stay up", results.Rejected, some(flaps), "no link goes down or retrains")
	}
	rows := where(j.record.Results, func(r results.Row) bool { return r.Kind() != results.KindPair })
	if rest := moved(rows, func(c results.Counter) bool { return !flapped(c) }); rest != nil {
		j.add("Counters that moved during the collectives", results.NotJudged, some(rest), "")
	}
}
