package pairs

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
)

// A reference is a sound link that is tried again beside one in doubt, to show how much of a slowdown is noise.

// class has links that should be alike, and what they showed as references.
type class struct {
	expect.Class
	links   []*link
	next    int      // of those, so that they take turns
	samples []sample // the latest
}

type sample struct {
	*link
	change float64 // the factor between the try's rate and the link's best before it
	lost   float64
}

const minSamples, maxSamples = 5, 64

// upperQuartile passes over links that have turned out to be faulty.
func (c *class) upperQuartile(of func(sample) float64, least float64) float64 {
	all := []float64{least}
	for _, s := range c.samples {
		if s.Incidents == nil {
			all = append(all, of(s))
		}
	}
	slices.Sort(all)
	return all[(3*len(all)-1)/4]
}

func (c *class) noise() float64 {
	return c.upperQuartile(func(s sample) float64 { return s.change }, 1)
}

// margin is the factor by which a try must be slow for noise not to explain it.
func (c *class) margin() float64 { return min(c.noise()*c.noise(), 2) }

// usualLoss is what a sound link may lose in a try.
func (c *class) usualLoss() float64 {
	return 4 * c.upperQuartile(func(s sample) float64 { return s.lost }, 0)
}

// pickReference prefers a sound link that shares no host with those in doubt. It never takes one between the same
// two hosts, and so may give nil.
func (s *Survey) pickReference(c *class, doubted []*link) (best *link) {
	const maxLooks = 256
	hosts, routes := map[string]bool{}, map[[2]string]bool{}
	for _, l := range doubted {
		hosts[l.ends[0].Host], hosts[l.ends[1].Host], routes[[2]string{l.ends[0].Host, l.ends[1].Host}] = true, true, true
	}
	c.next += 1 + len(c.links)/7
	least := 0
	for i := range min(len(c.links), maxLooks) {
		l, cost := c.links[(c.next+i)%len(c.links)], 0
		if !l.works() || slices.Contains(doubted, l) || l.across() && routes[[2]string{l.ends[0].Host, l.ends[1].Host}] {
			continue
		}
		if s.inDoubt(c, l) {
			cost = 2
		}
		for _, against := range []bool{hosts[l.ends[0].Host], hosts[l.ends[1].Host], l.Incidents != nil} {
			if against {
				cost++
			}
		}
		if best == nil || cost < least {
			best, least = l, cost
		}
	}
	return best
}

// allowance is how much worse than the bar a try may be without counting against its link.
type allowance struct {
	rate, latency float64 // factors
	reference     *link   // nil if there is none that works
}

// tryReference allows for the class's noise, and for as much as a reference is now worse than it should be. That is
// its best, or the usual figure if that is better, since its best may itself be from a slow period.
func (s *Survey) tryReference(c *class, doubted []*link) (allowance, error) {
	l := s.pickReference(c, doubted)
	if l == nil {
		return allowance{c.margin(), c.margin(), nil}, nil
	}
	rate, us := *l.row.BytesPerS, *l.row.TimeUS.Median
	if err := s.try([]*link{l}, 1); err != nil || !l.works() {
		return allowance{c.margin(), c.margin(), nil}, err
	}
	c.samples = append(c.samples[max(len(c.samples)+1-maxSamples, 0):], sample{l, max(rate/l.rate, l.rate/rate), l.lost})
	usualRate, usualUS := s.judge.Usual(&l.row)
	return allowance{max(max(rate, usualRate)/l.rate, 1) * c.margin(), max(l.us/min(us, cmp.Or(usualUS, us)), 1) * c.margin(), l}, nil
}
