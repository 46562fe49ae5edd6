package pairs

import (
	"math"
	"slices"
	"time"

	"github.com/ginbench/ginbench/results"
)

// Reading is one measurement of a pair.
type Reading struct {
	Latency    results.Times // half the round trip of a signal
	Iterations int64
	BytesPerS  float64 // of the slower direction
	Failure    string  // if it is not empty there are no figures
	WrongData  bool
}

// costs are the logarithms of its two figures, such that more is worse.
func (r Reading) costs() [2]float64 {
	return [2]float64{math.Log(*r.Latency.Median), -math.Log(r.BytesPerS)}
}

// Link is what is known of a pair.
type Link struct {
	Pair
	Reading           // the best, if there were several
	Across       bool // hosts
	Suspect      bool
	slowControls int // retries in which a healthy pair, as a control, was as slow
}

// Survey measures pairs and judges them. It runs on one rank.
type Survey struct {
	Hosts     []string // by rank
	Threshold float64  // by how much a pair must be slower than its class, as a fraction
	Serial    bool
	Rest      time.Duration // before the suspects are measured again, so that one disturbance does not spoil every try
	// SharesCPU, if not nil, tells the pairs whose ranks have one CPU between them, which are not compared.
	SharesCPU func(Pair) bool
	// Measure has each of some disjoint pairs measured, at the same time.
	Measure func([]Pair) ([]Reading, error)

	Links []*Link
}

const (
	// A suspect is cleared by one good reading, since noise makes a link slower and never faster.
	retries = 5
	// Up to so many suspects are measured again one at a time, each beside a healthy pair.
	fewSuspects = 256
	// Cores and sockets differ by some hundreds of nanoseconds where nothing is wrong.
	leastExcessUS = 0.5
	// A class's own scatter widens the threshold to so many of its standard deviations.
	deviations = 4
)

// Run measures the rounds, and then the suspects again. After an error, Links has what was measured.
func (s *Survey) Run(rounds [][]Pair) error {
	for _, round := range rounds {
		width := len(round)
		if s.Serial {
			width = 1
		}
		for part := range slices.Chunk(round, width) {
			readings, err := s.Measure(part)
			if err != nil {
				return err
			}
			for i, p := range part {
				s.Links = append(s.Links, &Link{Pair: p, Reading: readings[i], Across: s.Hosts[p[0]] != s.Hosts[p[1]]})
			}
		}
	}
	slices.SortFunc(s.Links, func(a, b *Link) int { return slices.Compare(a.Pair[:], b.Pair[:]) })
	norms := map[bool]*norm{false: s.normOf(false), true: s.normOf(true)}
	for _, l := range s.Links {
		l.Suspect = l.Failure != "" || s.exceeds(l, norms[l.Across])
	}
	for try := range retries {
		if err := s.retry(norms, try); err != nil {
			return err
		}
	}
	for _, l := range s.Links {
		l.Suspect = l.Suspect && (l.Failure != "" || 2*l.slowControls < retries)
	}
	return nil
}

func (s *Survey) compares(l *Link) bool { return s.SharesCPU == nil || !s.SharesCPU(l.Pair) }

func (s *Survey) exceeds(l *Link, n *norm) bool { return s.compares(l) && n.exceededBy(l.Reading, nil) }

func (s *Survey) retry(norms map[bool]*norm, try int) error {
	suspects, pairs := map[Pair]*Link{}, []Pair(nil)
	for _, l := range s.Links {
		// A dead pair takes the whole timeout, and wrong data is not undone by right data.
		if l.Suspect && !l.WrongData && (l.Failure == "" || try == 0) {
			suspects[l.Pair], pairs = l, append(pairs, l.Pair)
		}
	}
	if len(pairs) > 0 {
		time.Sleep(s.Rest)
	}
	width := len(pairs)
	if s.Serial || len(pairs) <= fewSuspects {
		width = 1
	}
	for _, round := range pack(pairs, width) {
		readings, err := s.Measure(round)
		if err != nil {
			return err
		}
		for i, again := range readings {
			l := suspects[round[i]]
			n := norms[l.Across]
			l.take(again)
			if l.Suspect = l.Failure != "" || s.exceeds(l, n); !l.Suspect || l.Failure != "" || width > 1 || n.typical == l {
				continue
			}
			control, err := s.Measure([]Pair{n.typical.Pair}) // which shows a slow period that has hit everyone
			if err != nil {
				return err
			} else if !n.exceededBy(l.Reading, &control[0]) {
				l.slowControls++
			}
		}
	}
	return nil
}

func (l *Link) take(again Reading) {
	switch {
	case again.WrongData || l.Failure != "":
		l.Reading = again
	case again.Failure == "":
		if l.BytesPerS = max(l.BytesPerS, again.BytesPerS); *again.Latency.Median < *l.Latency.Median {
			l.Latency, l.Iterations = again.Latency, again.Iterations
		}
	}
}

// norm is what is usual in a class: within hosts, or across them.
type norm struct {
	usual, margin [2]float64
	typical       *Link
}

// leastClass is the fewest pairs among which one can stand out.
const leastClass = 3

// normOf is nil for a class that is too small. It trusts only the better half, since one slow host among
// few spoils up to half the pairs, and among three hosts two of three.
func (s *Survey) normOf(across bool) *norm {
	class := slices.DeleteFunc(slices.Clone(s.Links), func(l *Link) bool { return l.Across != across || l.Failure != "" || !s.compares(l) })
	if len(class) < leastClass {
		return nil
	}
	n, middle := &norm{}, (len(class)-1)/2
	if len(class) == leastClass {
		middle = 0
	}
	for figure := range n.usual {
		costs := make([]float64, len(class))
		for i, l := range class {
			costs[i] = l.costs()[figure]
		}
		slices.Sort(costs)
		n.usual[figure] = costs[middle]
		const quartileInDeviations = 0.6745
		scatter := (n.usual[figure] - costs[(middle+1)/2]) / quartileInDeviations
		// Two tiers of switches are no scatter, and must not hide a link that takes twice as long as either.
		n.margin[figure] = max(math.Log1p(s.Threshold), min(deviations*scatter, math.Log(1.8)))
	}
	nearest := math.Inf(1)
	for _, l := range class {
		costs := l.costs()
		if distance := math.Abs(costs[0]-n.usual[0]) + math.Abs(costs[1]-n.usual[1]); distance < nearest {
			n.typical, nearest = l, distance
		}
	}
	return n
}

func (n *norm) exceededBy(r Reading, control *Reading) bool {
	if n == nil {
		return false
	}
	usual, costs := n.usual, r.costs()
	if control != nil && control.Failure == "" {
		usual = [2]float64{max(usual[0], control.costs()[0]), max(usual[1], control.costs()[1])}
	}
	return costs[0] > usual[0]+n.margin[0] && math.Exp(costs[0])-math.Exp(usual[0]) > leastExcessUS || costs[1] > usual[1]+n.margin[1]
}

// Uncompared says of what there are too few for a slow one to be seen.
func (s *Survey) Uncompared() (what []string) {
	if s.normOf(false) == nil && slices.ContainsFunc(s.Links, func(l *Link) bool { return !l.Across }) {
		what = append(what, "pairs within hosts")
	}
	routes := map[[2]string]bool{} // which all the pairs of two hosts share
	for _, l := range s.Links {
		if a, b := s.Hosts[l.Pair[0]], s.Hosts[l.Pair[1]]; l.Across {
			routes[[2]string{min(a, b), max(a, b)}] = true
		}
	}
	if len(routes) > 0 && (len(routes) < leastClass || s.normOf(true) == nil) {
		what = append(what, "links between hosts")
	}
	return what
}
