package pairs

import (
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/counters"
)

// A link that loses a few packets is hardly slower at its best, so it is found by its ends' counters.

func (r Reading) lost() float64 { return counters.Lost(r.Counters) }

// steadyLoss is the least that a pair lost in all its tries but one. It is 0 if the first lost nothing.
func (l *Link) steadyLoss() float64 {
	if len(l.losses) == 0 || l.losses[0] == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(l.losses))[min(1, len(l.losses)-1)]
}

func (l *Link) losesPackets() bool { return l.steadyLoss() > 0 }

// sampleLoss measures a pair that has lost nothing, to show how much is lost by chance.
func (s *Survey) sampleLoss() error {
	clean := slices.IndexFunc(s.Links, func(l *Link) bool { return l.Across && l.Failure == "" && !l.losesPackets() })
	if clean < 0 {
		return nil
	}
	readings, err := s.Measure([]Pair{s.Links[clean].Pair})
	if err == nil && readings[0].Failure == "" {
		s.controlLosses = append(s.controlLosses, readings[0].lost())
	}
	return err
}

// lossStandsOut reports whether a pair's losses are its own fault. TCP may lose some now and then on a sound network.
// So a third of the pairs must lose far less, and so rarely as much that chance would not explain five tries in six.
func (s *Survey) lossStandsOut(l *Link) bool {
	steady := l.steadyLoss()
	if steady == 0 {
		return false
	}
	pairs, better, tries := 0.0, 0.0, slices.Clone(s.controlLosses)
	for _, other := range s.Links {
		if other.Across && other.Failure == "" {
			pairs++
			if other.steadyLoss() < steady/4 {
				better, tries = better+1, append(tries, other.losses...)
			}
		}
	}
	all := float64(len(tries))
	p := float64(len(slices.DeleteFunc(tries, func(lost float64) bool { return lost < steady }))) / all
	const n = 1 + retries
	return 3*better >= pairs && pairs*(math.Pow(p, n)+n*math.Pow(p, n-1)*(1-p)) < 0.02
}
