package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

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

// bound is a ceiling on the time, or a floor under a rate.
type bound struct {
	name, unit string
	allowed    *float64
	rate       func(*series.Point) float64 // nil for the time
}

// bounds lists those that the limit sets.
func (l *Limit) bounds() []bound {
	return slices.DeleteFunc([]bound{
		{"max_us", "us", l.MaxUS, nil},
		{"min_gb_per_s", "GB/s", l.MinGBPerS, func(p *series.Point) float64 { return p.BytesPerS / 1e9 }},
		{"min_bus_gb_per_s", "GB/s", l.MinBusGBPerS, func(p *series.Point) float64 { return p.BusBytesPerS / 1e9 }},
		{"min_mmsg_per_s", "Mmsg/s", l.MinMmsgPerS, func(p *series.Point) float64 { return p.MsgsPerS / 1e6 }},
	}, func(b bound) bool { return b.allowed == nil })
}

// statistic is the one that the limit names. Otherwise it is the median of a time where every launch has
// one, and for a rate the mean, since that is the rate that tools print and data sheets promise.
func (b bound) statistic(named series.Statistic, readings []reading) series.Statistic {
	if b.rate != nil || slices.ContainsFunc(readings, func(r reading) bool { return math.IsNaN(r.point.Median) }) {
		return cmp.Or(named, series.Mean)
	}
	return cmp.Or(named, series.Median)
}

// median is taken over the launches. It fails if one of them lacks the figure.
func (b bound) median(statistic series.Statistic, readings []reading) (float64, bool) {
	values := make([]float64, len(readings))
	for i, r := range readings {
		us := r.point.Microseconds(statistic)
		switch {
		case b.rate == nil:
			values[i] = us
		case statistic == series.Mean:
			values[i] = b.rate(r.point)
		default:
			values[i] = b.rate(r.point) * r.point.Mean / us
		}
		if stalled := b.rate != nil && values[i] == 0; !usable(values[i]) && !stalled {
			return 0, false
		}
	}
	return stats.Median(values), true
}

func (r *Result) checkLimits(limits []Limit, fresh *side) {
	for i := range limits {
		limit, number := &limits[i], i+1
		keys := slices.DeleteFunc(slices.Clone(fresh.keys), func(key series.Key) bool { return !limit.selects(key) })
		if err := limit.validate(); err != nil {
			r.Problems = append(r.Problems, fmt.Sprintf("limit %d: %v", number, err))
			continue
		}
		if len(keys) == 0 {
			r.Problems = append(r.Problems, fmt.Sprintf("limit %d (%s) matches no row of the new side", number, limit.selection()))
		}
		for _, b := range limit.bounds() {
			r.checkBound(number, b, limit.Statistic, keys, fresh)
		}
	}
}

func (r *Result) checkBound(number int, b bound, named series.Statistic, keys []series.Key, fresh *side) {
	var lacking []series.Key
	for _, key := range keys {
		readings := fresh.of(key)
		statistic := b.statistic(named, readings)
		value, known := b.median(statistic, readings)
		if !known {
			lacking = append(lacking, key)
			continue
		}
		broken := value > *b.allowed
		if b.rate != nil {
			broken = value < *b.allowed
		}
		phrase := fmt.Sprintf("%s: %s %s %s over %s; limit %d has %s = %g", key, statistic, figure(value), b.unit,
			text.Launches(len(readings)), number, b.name, *b.allowed)
		r.Limits = append(r.Limits, LimitCheck{number, Curve(key.Curve), key.Bytes, statistic, b.name, *b.allowed, value, b.unit,
			len(readings), broken, phrase})
	}
	prefix := fmt.Sprintf("limit %d: a new launch has no usable %s for %s in ", number, cmp.Or(string(named), "figure"), b.name)
	r.Problems = append(r.Problems, firstFew(byCurve(prefix, lacking), "curves that lack the figure")...)
}

// selection repeats the limit's selectors, so that a typo can be seen.
func (l *Limit) selection() string {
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

func (r *Result) brokenLimits() []LimitCheck {
	return slices.DeleteFunc(slices.Clone(r.Limits), func(check LimitCheck) bool { return !check.Broken })
}
