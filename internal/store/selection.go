package store

import (
	"regexp"
	"slices"
	"time"
	"unique"

	"github.com/ginbench/ginbench/internal/series"
	"github.com/ginbench/ginbench/results"
)

// Selection picks launches. Its zero value picks all.
type Selection struct {
	Labels       map[string]string
	Since, Until time.Time // from the one, and before the other
	Last         int       // of each benchmark
}

// Narrows reports whether the selection could leave anything out.
func (s Selection) Narrows() bool {
	return len(s.Labels) > 0 || !s.Since.IsZero() || !s.Until.IsZero() || s.Last > 0
}

// Spans reports whether a time is within the dates.
func (s Selection) Spans(when time.Time) bool {
	return !when.Before(s.Since) && (s.Until.IsZero() || when.Before(s.Until))
}

// Of takes launches in order of time, and keeps that order.
func (s Selection) Of(launches []*series.Launch) (chosen []*series.Launch) {
	counts, filled := map[series.Curve]int{}, false
	for _, l := range slices.Backward(launches) {
		if !s.Spans(l.Time) || !s.labelled(l) {
			continue
		}
		if s.Last > 0 && len(l.Points) == 0 && filled {
			continue // a launch that failed before its first row belongs to no benchmark, so only its time can place it
		} else if s.Last > 0 && len(l.Points) > 0 {
			benchmark := l.Points[0].Key().Curve
			if counts[benchmark]++; counts[benchmark] > s.Last {
				filled = true
				continue
			}
		}
		chosen = append(chosen, l)
	}
	slices.Reverse(chosen)
	return chosen
}

func (s Selection) labelled(l *series.Launch) bool {
	for name, wanted := range s.Labels {
		if value, has := l.Labels[name]; !has || value != wanted {
			return false
		}
	}
	return true
}

// KeepRows leaves only the points whose names match, and drops the launches that thereby lose all theirs.
func KeepRows(launches []*series.Launch, pattern *regexp.Regexp) []*series.Launch {
	matches := map[unique.Handle[series.Key]]bool{}
	return slices.DeleteFunc(launches, func(l *series.Launch) bool {
		had := len(l.Points)
		l.Points = slices.DeleteFunc(l.Points, func(p series.Point) bool {
			match, known := matches[p.Handle()]
			if !known {
				match = pattern.MatchString(p.Key().String())
				matches[p.Handle()] = match
			}
			return !match
		})
		return had > 0 && len(l.Points) == 0 && l.Status == results.OK
	})
}
