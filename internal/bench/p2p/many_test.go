package p2p

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/results"
)

func TestWhatHadLandedIsKnownAtAnyTime(t *testing.T) {
	for _, chunks := range []uint64{8, 255, 256, 100000} {
		var l landings
		l.reset()
		for n := range chunks { // one a microsecond, and from half way one in three
			at := time.Duration(n+1+2*(max(n+1, chunks/2)-chunks/2)) * time.Microsecond
			l.add(at, n+1)
			l.add(at+1, n+1)
		}
		half := float64(chunks / 2)
		for us, want := range map[float64]float64{0: 0, half / 3: half / 3, half + 7.5: half + 2.5, 1e9: float64(chunks)} {
			if got := l.by(time.Duration(us * 1e3)); math.Abs(got-want) > 0.01*want {
				t.Errorf("of %d chunks, %v by %v µs, want %v", chunks, got, us, want)
			}
		}
	}
}

func TestStarvedIsUnderHalfTheMedianOfTheOthers(t *testing.T) {
	for _, c := range []struct{ landed, starved []float64 }{
		{[]float64{5}, nil}, {[]float64{51, 100}, nil}, {[]float64{100, 49}, []float64{49}},
		{[]float64{10, 900, 11, 12}, nil}, {[]float64{4, 100, 90, 45, 110}, []float64{4, 45}},
	} {
		for i, s := range withShares(make([]results.Sender, len(c.landed)), c.landed) {
			if s.Starved != slices.Contains(c.starved, c.landed[i]) {
				t.Errorf("of %v, sender %d is %+v", c.landed, i, s)
			}
		}
	}
}

func TestStreamsWithinAHostRunOnlyIfNoneCrossesALink(t *testing.T) {
	for _, c := range []struct {
		pattern Pattern
		hosts   string
		want    []int
	}{
		{Ring, "aabbcc", []int{1, 3, 5}}, {Ring, "abab", []int{0, 1, 2, 3}}, {Ring, "aaa", []int{0, 1, 2}},
		{Incast, "aabb", []int{2, 3}}, {Pairs, "aaab", []int{1}}, {Pairs, "abab", []int{0, 1}},
	} {
		var got []int
		for _, sender := range NewManySenders(Spec{}, c.pattern, strings.Split(c.hosts, "")).senders() {
			got = append(got, sender.Rank)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s on %s: the senders are %v, want %v", c.pattern, c.hosts, got, c.want)
		}
	}
}
