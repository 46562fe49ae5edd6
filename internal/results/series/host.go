package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// The probes, in the order of probeNames.
const (
	flagProbe = iota
	syscallProbe
	copyProbe
	stolenProbe
)

var probeNames = [...]string{"flag", "syscall", "copy", "stolen"}

// Probes holds each probe's nanoseconds, and for stolen time the factor by which that stretches all work. 0 is unknown.
type Probes [len(probeNames)]float32

// wireBoundBytes is the size from which an RDMA NIC's time outweighs that of the CPU that posts to it.
const wireBoundBytes = 64 << 10

// probesOf has none for what a GPU or an RDMA NIC does without the host, whose speed then explains nothing.
func probesOf(record *results.Record, row *results.Row) (p Probes) {
	rdma := overRDMA(record, row)
	if row.Probes == nil || rdma && row.Bytes >= wireBoundBytes || len(record.Ranks) > 0 && record.Ranks[0].GPU != nil && row.Engine != "proxy" {
		return p
	}
	for i, figure := range []*float64{row.Probes.FlagNs, row.Probes.SyscallNs, row.Probes.CopyNs} {
		if figure != nil && *figure > 1e-3 && *figure < 1e12 {
			p[i] = float32(*figure)
		}
	}
	if stolen := row.Probes.Stolen; stolen != nil && *stolen >= 0 {
		p[stolenProbe] = float32(1 / (1 - min(*stolen, 0.9)))
	}
	if rdma {
		p[flagProbe] = 0 // it can triple with the choice of cores, which the NIC hardly notices
	}
	return p
}

// overRDMA reports whether a row's messages cross between hosts on a real RDMA NIC.
func overRDMA(record *results.Record, row *results.Row) bool {
	return row.Transport != "tcp" && slices.ContainsFunc(record.Ranks, func(r results.Rank) bool {
		return r.Host != record.Ranks[0].Host && r.NIC != nil && !r.NIC.Virtual && (r.NIC.LinkLayer != "" || strings.HasPrefix(row.Provider, "efa"))
	})
}

// slowdowns gives the logarithm of each probe's ratio, or 0 if either side lacks it.
func (p Probes) slowdowns(earlier Probes) (logs [len(probeNames)]float64) {
	for i := range p {
		if p[i] > 0 && earlier[i] > 0 {
			logs[i] = math.Log(float64(p[i]) / float64(earlier[i]))
		}
	}
	return logs
}

// Reading is a row's figure, as a time or as the inverse of a rate, and the probes that were taken with it.
type Reading struct {
	Time   float64
	Probes Probes
}

// Readings gives a statistic of each sample with its probes.
func Readings(samples []Sample, statistic Statistic) []Reading {
	readings := make([]Reading, len(samples))
	for i, s := range samples {
		readings[i] = Reading{s.Value(statistic), s.Probes}
		if s.Key().HigherIsBetter() {
			readings[i].Time = 1 / readings[i].Time
		}
	}
	return readings
}

// HostShift says how the hosts changed between two sets of launches, and what that leaves of a row's change.
type HostShift struct {
	// Probe moved most in the row's direction: flag, syscall, copy or stolen. Before and After are its medians, in
	// nanoseconds or as the share stolen, and Change is how much longer it takes.
	Probe  string  `json:"probe"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	Change float64 `json:"change"`
	// Unexplained is by how much the slower side still takes longer, once its hosts are allowed for.
	Unexplained float64 `json:"unexplained"`
	// Explains says that this is under the threshold, and under half of the row's change. The row may then have
	// changed or not: the launches cannot tell.
	Explains bool `json:"explains"`
}

// Explained is false if there is no HostShift.
func (h *HostShift) Explained() bool { return h != nil && h.Explains }

// nearestLaunches is how many launches of the faster side each of the slower side is set against.
const nearestLaunches = 3

// CompareHosts finds how much of a row's change the hosts account for. It matches each launch of the slower side with
// those of the faster side that have the nearest probes, and allows for what their probes still differ by. It returns nil
// unless most readings of each side have probes. The threshold is a fraction, such as 0.05.
func CompareHosts(curve Curve, statistic Statistic, before, after []Reading, threshold float64) *HostShift {
	before, after = probed(before), probed(after)
	if len(before) == 0 || len(after) == 0 {
		return nil
	}
	fast, slow, sign := before, after, 1.0
	change := math.Log(medianTime(after) / medianTime(before))
	if change < 0 {
		fast, slow, sign = after, before, -1
	}
	weights := weightsOf(curve)
	if statistic == Mean {
		weights[stolenProbe] = stolenInMeans
	}
	var allowed [len(probeNames)]float64
	for probe := range weights {
		// Without this test the scatter of steady probes would excuse a regression, since in nearly every launch one of
		// them is slower by chance. Once one probe shows that the hosts have changed, all of them count.
		if statistics.TendsHigher(probeValues(fast, probe), probeValues(slow, probe)) {
			allowed = weights
		}
	}
	unexplained := max(0, stats.Median(list.Map(slow, func(r Reading) float64 { return excessOver(fast, r, weights, allowed) })))

	from, to := medianProbes(before), medianProbes(after)
	moved, largest := to.slowdowns(from), syscallProbe
	for i := range moved {
		if from[i] > 0 && to[i] > 0 && sign*weights[i]*moved[i] > sign*weights[largest]*moved[largest] {
			largest = i
		}
	}
	shift := &HostShift{probeNames[largest], float64(from[largest]), float64(to[largest]), math.Expm1(moved[largest]), math.Expm1(unexplained),
		unexplained < min(math.Log1p(threshold), sign*change/2)}
	if largest == stolenProbe {
		shift.Before, shift.After = 1-1/shift.Before, 1-1/shift.After
	}
	return shift
}

// stolenInMeans is the weight of stolen time in a mean. An exchange stands still while either rank is kept waiting,
// and a short row can lose a whole time slice.
const stolenInMeans = 3

// HostsGain is the logarithm of how much faster hosts are shown to have become, at a level of significance, by the
// probe that gained most. Stolen time is left out, since it hardly moves a median.
func HostsGain(before, after []Sample, alpha float64) (gain float64) {
	was, is := Readings(before, Mean), Readings(after, Mean)
	for probe := range stolenProbe {
		o := statistics.Observations{Base: statistics.Logarithms(probeValues(was, probe), 1), New: statistics.Logarithms(probeValues(is, probe), 1)}
		if len(o.Base) == 0 || len(o.New) == 0 {
			continue
		}
		if c := statistics.NewContrast(o, statistics.MinSpread); c.DF > 0 {
			gain = max(gain, weightsOf(after[0].Key().Curve)[probe]*(-c.Slowdown-c.Critical(alpha)))
		}
	}
	return gain
}

// weightsOf says how much of each probe's slowdown a row can show. Over TCP most of the time is the kernel's own work,
// however far apart the cores are.
func weightsOf(curve Curve) [len(probeNames)]float64 {
	if curve.Transport == "tcp" {
		return [...]float64{0.5, 1, 1, 1}
	}
	return [...]float64{1, 1, 1, 1}
}

// probeValues lists the readings of one probe that are known.
func probeValues(readings []Reading, probe int) (values []float64) {
	for _, r := range readings {
		if r.Probes[probe] > 0 {
			values = append(values, float64(r.Probes[probe]))
		}
	}
	return values
}

// excessOver is the logarithm of how much longer a reading took than the hosts account for.
//
// Work that is made of what the probes time slows by no more than the slowest of them. A benchmark has a larger
// footprint than they have, so a busy neighbour costs it more: the first tenth counts twice.
func excessOver(fast []Reading, slow Reading, weights, allowed [len(probeNames)]float64) float64 {
	type match struct{ distance, excess float64 }
	matches := make([]match, len(fast))
	for i, other := range fast {
		distance, allowance := 0.0, 0.0
		for probe, moved := range slow.Probes.slowdowns(other.Probes) {
			distance += weights[probe] * math.Abs(moved)
			allowance = max(allowance, allowed[probe]*moved)
		}
		matches[i] = match{distance, math.Log(slow.Time/other.Time) - allowance - min(allowance, 0.1)}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.distance, b.distance) })
	return stats.Median(list.Map(matches[:min(nearestLaunches, len(matches))], func(m match) float64 { return m.excess }))
}

// maxReadings keeps the matching, which is quadratic, quick in a long history.
const maxReadings = 64

// probed returns an even sample of the readings that can be used, if most can.
func probed(readings []Reading) []Reading {
	usable := slices.DeleteFunc(slices.Clone(readings), func(r Reading) bool {
		return r.Probes[syscallProbe] == 0 || !(r.Time > 1e-100 && r.Time < 1e100)
	})
	if 2*len(usable) <= len(readings) {
		return nil
	}
	sample := make([]Reading, min(len(usable), maxReadings))
	for i := range sample {
		sample[i] = usable[i*len(usable)/len(sample)]
	}
	return sample
}

func medianTime(readings []Reading) float64 {
	return stats.Median(list.Map(readings, func(r Reading) float64 { return r.Time }))
}

func medianProbes(readings []Reading) (medians Probes) {
	for probe := range medians {
		if known := probeValues(readings, probe); known != nil {
			medians[probe] = float32(stats.Median(known))
		}
	}
	return medians
}

// String says whether the hosts account for the change, and gives the probe that moved most.
func (h *HostShift) String() string {
	probe := fmt.Sprintf("%s %s (%.4g to %.4g ns)", map[string]string{"flag": "a flag between cores", "syscall": "a system call", "copy": "a copy"}[h.Probe],
		text.Percent(h.Change), h.Before, h.After)
	if h.Probe == probeNames[stolenProbe] {
		probe = fmt.Sprintf("stolen time from %.0f%% to %.0f%%", 100*h.Before, 100*h.After)
	}
	switch {
	case !h.Explains && math.Abs(h.Change) < 0.01:
		return "the hosts do not explain it: their own speed did not change"
	case !h.Explains:
		return fmt.Sprintf("the hosts do not explain it: after allowing for %s, the time still changed by %s", probe, text.Percent(h.Unexplained))
	case h.Change < 0:
		return "the hosts were faster too: " + probe
	}
	return "the hosts were slower too: " + probe
}
