package format

import (
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

type gauge struct {
	name, help string
	samples    map[string]float64 // by labels
}

func newGauge(name, help string) *gauge {
	return &gauge{"ginbench_" + name, help, map[string]float64{}}
}

func (g *gauge) set(labels []string, value float64) {
	if !math.IsNaN(value) {
		g.samples[braced(labels)] = value
	}
}

func (g *gauge) setIf(labels []string, holds bool) {
	if g.set(labels, 0); holds {
		g.set(labels, 1)
	}
}

func (g *gauge) add(labels []string, value float64) { g.samples[braced(labels)] += value }

func braced(labels []string) string { return "{" + strings.Join(labels, ",") + "}" }

var (
	escapes    = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	notInAName = regexp.MustCompile(`[^a-zA-Z0-9_]`)
)

func label(name, value string) string {
	return name + `="` + escapes.Replace(strings.ToValidUTF8(value, "\uFFFD")) + `"`
}

func labelsOf(launch *series.Launch) (labels []string) {
	taken := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(launch.Labels)) {
		name := "label_" + notInAName.ReplaceAllString(key, "_")
		for taken[name] {
			name += "_"
		}
		taken[name], labels = true, append(labels, label(name, launch.Labels[key]))
	}
	return labels
}

// Prometheus writes the text format, as for node_exporter's textfile collector. That allows one value
// for a series, so each has its latest.
func Prometheus(w io.Writer, records ...*results.Record) error {
	times, rates := newGauge("time_seconds", "The time of a row, by statistic."), newGauge("bytes_per_second", "The bandwidth of a row.")
	busRates, messages := newGauge("bus_bytes_per_second", "The bus bandwidth of a collective."), newGauge("messages_per_second", "The message rate of a row.")
	succeeded, started := newGauge("launch_ok", "1 if the latest launch ended well, and any verdict of its own is a pass."), newGauge("launch_timestamp_seconds", "When the latest launch started.")
	failures := newGauge("failed_launches", "How many launches did not end well.")
	verdicts, drain := newGauge("acceptance", "1 for the verdict of the latest acceptance."), newGauge("node_drain", "1 if the latest acceptance of the host says to drain it.")
	accepted := newGauge("node_accepted", "1 if the latest acceptance of the host accepted it. One that it cannot tell of is neither accepted nor to be drained.")
	incidents := newGauge("incident_timestamp_seconds", "When a suspect was last seen to be slow, lossy, stalled or down.")
	byTime := func(a, b *results.Record) int { return series.TimeOf(a).Compare(series.TimeOf(b)) }
	for _, record := range slices.SortedStableFunc(slices.Values(records), byTime) {
		launch := series.Digest(record, "")
		own := labelsOf(launch)
		v, _ := verdict.OfLaunch(launch)
		succeeded.setIf(own, v == results.Accepted || v == results.NotJudged)
		failures.add(own, 0)
		if !launch.Time.IsZero() {
			started.set(own, float64(launch.Time.Unix()))
		}
		if a := launch.Acceptance; a != nil {
			for _, v := range []results.Verdict{results.Accepted, results.Rejected, results.CannotTell} {
				verdicts.setIf(append([]string{label("verdict", string(v))}, own...), a.Verdict == v)
			}
			for _, n := range signoff.Nodes(record) {
				labels := append([]string{label("host", n.Host)}, own...)
				drain.setIf(labels, n.Verdict == results.Rejected)
				accepted.setIf(labels, n.Verdict == results.Accepted)
			}
		}
		for _, s := range launch.Suspects {
			for _, i := range s.Incidents {
				labels := []string{label("suspect", string(s.Kind)), label("hosts", signoff.Hosts(s.Hosts)), label("nic", s.NIC), label("kind", string(i.Kind))}
				labels = append(labels, own...)
				incidents.set(labels, max(incidents.samples[braced(labels)], float64(i.To.Unix())))
			}
		}
		if launch.Status != results.OK {
			failures.add(own, 1)
			continue
		}
		for _, p := range launch.Points {
			labels := append(list.Map(keyParts(p.Key()), func(part keyPart) string { return label(part.name, part.value) }), own...)
			for name, us := range map[string]float64{"mean": p.Mean, "min": p.Min, "median": p.Median, "p90": p.P90, "p99": p.P99, "p99.9": p.P999, "max": p.Max} {
				times.set(append(labels, label("statistic", name)), us/1e6)
			}
			rates.set(labels, p.BytesPerS)
			busRates.set(labels, p.BusBytesPerS)
			messages.set(labels, p.MsgsPerS)
		}
	}
	var text strings.Builder
	for _, g := range []*gauge{succeeded, failures, started, verdicts, drain, accepted, incidents, times, rates, busRates, messages} {
		if len(g.samples) > 0 {
			fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s gauge\n", g.name, g.help)
		}
		for _, labels := range slices.Sorted(maps.Keys(g.samples)) {
			fmt.Fprintf(&text, "%s%s %s\n", g.name, strings.TrimSuffix(labels, "{}"), strconv.FormatFloat(g.samples[labels], 'g', -1, 64))
		}
	}
	return write(w, text.String())
}
