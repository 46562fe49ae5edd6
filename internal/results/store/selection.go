package store

import (
	"cmp"
	"regexp"
	"slices"
	"time"
	"unique"

	"github.com/ginbench/ginbench/internal/results/series"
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
func (s Selection) Of(launches []*series.Launch) []*series.Launch {
	chosen := slices.DeleteFunc(slices.Clone(launches), func(l *series.Launch) bool { return !s.Spans(l.Time) || !s.labelled(l) })
	if s.Last > 0 {
		return latest(chosen, s.Last)
	}
	return chosen
}

// oneNight is the longest that one benchmark may have run before another, and still count as run with it.
const oneNight = 12 * time.Hour

// latest takes the last count launches of each benchmark that is still being run. One that has been dropped would
// count as new for ever, so it is left out once it is a night older than the launches of the benchmark that ran last.
func latest(launches []*series.Launch, count int) []*series.Launch {
	taken := map[series.Curve][]*series.Launch{} // newest first
	var leading, rowless series.Curve
	for _, l := range slices.Backward(launches) {
		if benchmark := l.Benchmark(); benchmark != rowless && len(taken[benchmark]) < count {
			leading, taken[benchmark] = cmp.Or(leading, benchmark), append(taken[benchmark], l)
		}
	}
	if leading == rowless {
		return launches[max(0, len(launches)-count):]
	}
	oldest := func(own []*series.Launch) time.Time { return own[len(own)-1].Time }
	chosen, began := map[*series.Launch]bool{}, oldest(taken[leading])
	for _, own := range taken {
		if oldest(taken[leading]).Sub(own[0].Time) > oneNight {
			continue
		}
		for _, l := range own {
			chosen[l] = true
			if l.Time.Before(began) {
				began = l.Time
			}
		}
	}
	// A launch that failed before its first row belongs to no benchmark, so only its time can place it.
	return slices.DeleteFunc(launches, func(l *series.Launch) bool { return !chosen[l] && (len(l.Points) > 0 || l.Time.Before(began)) })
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
