package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/stats"
)

// Limit bounds the rows that it selects. A selector that is not set selects all.
type Limit struct {
	Test      string `toml:"test"`
	Op        string `toml:"op"`
	Transport string `toml:"transport"`
	Type      string `toml:"type"`
	Variant   string `toml:"variant"` // one or more whole words of it
	Ranks     *int   `toml:"ranks"`
	Bytes     *Size  `toml:"bytes"`
	MinBytes  *Size  `toml:"min_bytes"`
	MaxBytes  *Size  `toml:"max_bytes"`

	Statistic    series.Statistic `toml:"statistic"`
	MaxUS        *float64         `toml:"max_us"`
	MinGBPerS    *float64         `toml:"min_gb_per_s"`
	MinBusGBPerS *float64         `toml:"min_bus_gb_per_s"`
	MinMmsgPerS  *float64         `toml:"min_mmsg_per_s"`
}

func (l *Limit) selects(key series.Key) bool {
	is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	spaced := func(text string) string {
		return " " + strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ") + " "
	}
	size := Size(key.Bytes)
	return is(l.Test, key.Test) && is(l.Op, key.Op) && is(l.Transport, key.Transport) && is(l.Type, key.Type) &&
		(l.Ranks == nil || *l.Ranks == key.Ranks) && (l.Bytes == nil || *l.Bytes == size) &&
		(l.MinBytes == nil || *l.MinBytes <= size) && (l.MaxBytes == nil || size <= *l.MaxBytes) &&
		(l.Variant == "" || strings.Contains(spaced(key.Variant.String()), spaced(l.Variant)))
}

// Bound is a ceiling on the time, or a floor under a rate. Its value is its key in the file.
type Bound string

// The bounds.
const (
	MaxTime         Bound = "max_us"
	MinBandwidth    Bound = "min_gb_per_s"
	MinBusBandwidth Bound = "min_bus_gb_per_s"
	MinMessageRate  Bound = "min_mmsg_per_s"
)

// Figure gives what the bound applies to, in its unit.
func (b Bound) Figure(p *series.Point, s series.Statistic) float64 {
	switch b {
	case MinBandwidth:
		return p.RateAt(s, p.BytesPerS/1e9)
	case MinBusBandwidth:
		return p.RateAt(s, p.BusBytesPerS/1e9)
	case MinMessageRate:
		return p.RateAt(s, p.MsgsPerS/1e6)
	}
	return p.Microseconds(s)
}

type setBound struct {
	Bound
	unit    string
	allowed *float64
}

// bounds lists those that the limit sets.
func (l *Limit) bounds() []setBound {
	return slices.DeleteFunc([]setBound{
		{MaxTime, "us", l.MaxUS},
		{MinBandwidth, "GB/s", l.MinGBPerS},
		{MinBusBandwidth, "GB/s", l.MinBusGBPerS},
		{MinMessageRate, "Mmsg/s", l.MinMmsgPerS},
	}, func(b setBound) bool { return b.allowed == nil })
}

// statistic is the one that the limit names. Otherwise it is the median of a time where every launch has
// one, and for a rate the mean, since that is the rate that tools print and data sheets promise.
func (l *Limit) statistic(b Bound, samples []series.Sample) series.Statistic {
	if b != MaxTime || slices.ContainsFunc(samples, func(s series.Sample) bool { return math.IsNaN(s.Median) }) {
		return cmp.Or(l.Statistic, series.Mean)
	}
	return cmp.Or(l.Statistic, series.Median)
}

// figures has one for each launch. It is nil if one of them lacks the figure.
func (b Bound) figures(statistic series.Statistic, samples []series.Sample) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = b.Figure(s.Point, statistic)
		if stalled := b != MaxTime && values[i] == 0; !series.IsFigure(values[i]) && !stalled {
			return nil
		}
	}
	return values
}

// hold sets the check's figures. A limit is broken if a fifth of the launches break it.
func (c *LimitCheck) hold(statistic series.Statistic, values []float64) {
	c.Statistic, c.Value = statistic, stats.Median(values)
	c.Breaking = len(list.Where(values, func(value float64) bool { return value != c.Allowed && (value > c.Allowed) == (c.Bound == MaxTime) }))
	c.Broken = 5*c.Breaking >= len(values)
}

// Unchecked lists the rows in which a launch lacks the figure for a bound.
type Unchecked struct {
	Bound Bound
	Keys  []series.Key
}

// Check holds the rows that the limit selects to each of its bounds. Both lists are empty if it selects none.
func (l *Limit) Check(rows *series.Table) (checks []LimitCheck, unchecked []Unchecked) {
	for _, b := range l.bounds() {
		var lacking []series.Key
		for _, key := range list.Where(rows.Keys, l.selects) {
			samples := rows.Of(key)
			statistic := l.statistic(b.Bound, samples)
			values := b.figures(statistic, samples)
			if values == nil {
				lacking = append(lacking, key)
				continue
			}
			check := LimitCheck{Key: key, Bound: b.Bound, Allowed: *b.allowed, Unit: b.unit, Launches: len(samples), Samples: samples}
			check.hold(statistic, values)
			checks = append(checks, check)
		}
		if lacking != nil {
			unchecked = append(unchecked, Unchecked{b.Bound, lacking})
		}
	}
	return checks, unchecked
}

func (r *Result) checkLimits(limits []Limit, fresh *series.Table) {
	for i, limit := range limits {
		checks, unchecked := limit.Check(fresh)
		if checks == nil && unchecked == nil {
			r.Problems = append(r.Problems, fmt.Sprintf("limit %d (%s) matches no row of the new side", i+1, limit.Selection()))
		}
		for _, c := range checks {
			c.Limit = i + 1
			if limit.Statistic == "" && c.Statistic == series.Median && !c.Broken {
				means := c.Bound.figures(series.Mean, c.Samples)
				far := len(list.Where(means, func(mean float64) bool { return mean > farSlower*c.Allowed }))
				if far >= min(beyondStrays, c.Launches/2+1) && 5*far >= c.Launches {
					c.hold(series.Mean, means)
				}
			}
			c.Text = fmt.Sprintf("%s: %s %s %s over %s; limit %d has %s = %g", r.names.Key(c.Key), c.Statistic, figure(c.Value), c.Unit,
				text.Launches(c.Launches), c.Limit, c.Bound, c.Allowed)
			if c.Breaking > 0 && c.Breaking < c.Launches {
				c.Text += ", broken in " + text.Launches(c.Breaking)
			}
			r.Limits = append(r.Limits, c)
		}
		for _, u := range unchecked {
			prefix := fmt.Sprintf("limit %d: a new launch has no usable %s for %s in ", i+1, cmp.Or(string(limit.Statistic), "figure"), u.Bound)
			r.fail(r.byCurve(prefix, u.Keys), "benchmarks that lack the figure")
		}
	}
}

// Selection repeats the limit's selectors, so that a typo can be seen.
func (l *Limit) Selection() string {
	var parts []string
	for _, s := range [][2]string{{"test", l.Test}, {"op", l.Op}, {"transport", l.Transport}, {"type", l.Type}, {"variant", l.Variant},
		{"bytes", l.Bytes.text()}, {"min_bytes", l.MinBytes.text()}, {"max_bytes", l.MaxBytes.text()}} {
		if s[1] != "" {
			parts = append(parts, s[0]+" "+s[1])
		}
	}
	if l.Ranks != nil {
		parts = append(parts, fmt.Sprint("ranks ", *l.Ranks))
	}
	return cmp.Or(strings.Join(parts, ", "), "all rows")
}
