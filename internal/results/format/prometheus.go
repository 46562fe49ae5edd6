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

	"github.com/ginbench/ginbench/internal/results/series"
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
	var launches []*series.Launch
	for _, record := range records {
		launches = append(launches, series.Digest(record, ""))
	}
	slices.SortStableFunc(launches, func(a, b *series.Launch) int { return a.Time.Compare(b.Time) })
	for _, launch := range launches {
		own := labelsOf(launch)
		succeeded.set(own, 0)
		failures.add(own, 0)
		if !launch.Time.IsZero() {
			started.set(own, float64(launch.Time.Unix()))
		}
		if launch.Status != results.OK {
			failures.add(own, 1)
			continue
		}
		if v, _ := verdict.OfLaunch(launch); v == results.Accepted || v == results.NotJudged {
			succeeded.set(own, 1)
		}
		for _, p := range launch.Points {
			var labels []string
			for _, part := range keyParts(p.Key()) {
				labels = append(labels, label(part.name, part.value))
			}
			labels = append(labels, own...)
			for name, us := range map[string]float64{"mean": p.Mean, "min": p.Min, "median": p.Median, "p90": p.P90, "p99": p.P99, "p99.9": p.P999, "max": p.Max} {
				times.set(append(labels, label("statistic", name)), us/1e6)
			}
			rates.set(labels, p.BytesPerS)
			busRates.set(labels, p.BusBytesPerS)
			messages.set(labels, p.MsgsPerS)
		}
	}
	var text strings.Builder
	for _, g := range []*gauge{succeeded, failures, started, times, rates, busRates, messages} {
		if len(g.samples) > 0 {
			fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s gauge\n", g.name, g.help)
		}
		for _, labels := range slices.Sorted(maps.Keys(g.samples)) {
			fmt.Fprintf(&text, "%s%s %s\n", g.name, strings.TrimSuffix(labels, "{}"), strconv.FormatFloat(g.samples[labels], 'g', -1, 64))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
