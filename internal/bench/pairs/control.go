package pairs

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
)

// class has links that should be alike, and what its sound ones showed when they were tried again as controls.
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

const firstControls, maxSamples = 5, 64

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

// strayLoss is what a sound link may lose in a try.
func (c *class) strayLoss() float64 {
	return 4 * c.upperQuartile(func(s sample) float64 { return s.lost }, 0)
}

// control picks a link to try beside some in doubt: if it can, a sound one with other hosts. It is nil if all are
// between the same two hosts as those.
func (s *Survey) control(c *class, doubted []*link) (best *link) {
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

// tryControl gives the factors by which the control's rate and latency are now worse than at their best, or
// than is usual, since its best may itself be of a slow period.
func (s *Survey) tryControl(c *class, l *link) (dip, lag float64, err error) {
	rate, us := *l.row.BytesPerS, *l.row.TimeUS.Median
	if err := s.try([]*link{l}, 1); err != nil || !l.works() {
		return 1, 1, err
	}
	c.samples = append(c.samples[max(len(c.samples)+1-maxSamples, 0):], sample{l, max(rate/l.rate, l.rate/rate), l.lost})
	usualRate, usualUS := s.judge.Usual(&l.row)
	return max(max(rate, usualRate)/l.rate, 1), max(l.us/min(us, cmp.Or(usualUS, us)), 1), nil
}
