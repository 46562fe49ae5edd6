package pairs

import (
	"math"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/results"
)

// Reading is one measurement of a pair.
type Reading struct {
	Latency    results.Times // half the round trip of a signal
	Iterations int64
	BytesPerS  float64 // of the slower direction
	Failure    string  // if it is not empty there are no figures
	WrongData  bool
	OnGPU      bool              // the puts were from and to GPU memory
	Counters   []results.Counter // that moved at either end; nil if none were read
	Blind      []string          // warnings of counters that could not have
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
	acrossRails  bool      // it failed since its rails do not reach each other
	slowControls int       // retries in which a healthy pair, as a control, was as slow
	losses       []float64 // packets, in each try
}

// Survey measures pairs and judges them. It runs on one rank.
type Survey struct {
	Hosts  []string       // by rank
	NICs   []*results.NIC // by rank, as far as they are known
	ViaCPU []string       // by rank, as linerate gives them, or nil
	// MinShare, if not 0, is how much of its line rate a pair must reach.
	MinShare  float64
	Threshold float64 // by how much a pair must be slower than its class, as a fraction
	Serial    bool
	Rest      time.Duration // before the suspects are measured again, so that one disturbance does not spoil every try
	// SharesCPU, if not nil, tells the pairs whose ranks have one CPU between them, which are not compared.
	SharesCPU func(Pair) bool
	// WithinByNIC says that pairs within a host go through their NICs too.
	WithinByNIC bool
	// TryRails finds out whether the rails reach each other, though the rounds do not cross them. If they do not, that
	// is no suspect.
	TryRails bool
	// Measure has each of some disjoint pairs measured, at the same time.
	Measure func([]Pair) ([]Reading, error)

	Links    []*Link
	RailOnly bool

	controlLosses []float64
}

const (
	// A suspect is cleared by one good reading, since noise makes a link slower and never faster.
	retries = 5
	// Up to so many suspects are measured again one at a time, each beside a healthy pair.
	fewSuspects = 256
	// Cores and sockets differ by some hundreds of nanoseconds where nothing is wrong.
	minExcessUS = 0.5
	// A class's own scatter widens the threshold to so many of its standard deviations.
	deviations = 4
)

// Run measures the rounds, and then the suspects again. After an error, Links has what was measured.
func (s *Survey) Run(rounds [][]Pair) error {
	reach := s.newReach()
	for _, round := range rounds {
		s.RailOnly = reach.railOnly()
		round = slices.DeleteFunc(slices.Clone(round), reach.givenUp)
		width := len(round)
		if s.Serial {
			width = 1
		}
		for _, part := range s.pack(round, width) {
			readings, err := s.Measure(part)
			if err != nil {
				return err
			}
			for i, p := range part {
				l := &Link{Pair: p, Reading: readings[i], Across: s.across(p), losses: []float64{readings[i].lost()}}
				s.Links = append(s.Links, l)
				reach.note(l)
			}
		}
	}
	if s.TryRails {
		if err := reach.tryRails(); err != nil {
			return err
		}
	}
	reach.setApart()
	if s.TryRails {
		s.Links = slices.DeleteFunc(s.Links, func(l *Link) bool { return l.acrossRails })
	}
	slices.SortFunc(s.Links, func(a, b *Link) int { return slices.Compare(a.Pair[:], b.Pair[:]) })
	if err := s.retryDead(reach); err != nil {
		return err
	}
	norms := map[class]*norm{}
	for _, c := range classes {
		norms[c] = s.normOf(c)
	}
	doubtful := slices.Clone(s.Links)
	for range retries {
		doubtful = slices.DeleteFunc(doubtful, func(l *Link) bool {
			return l.Failure != "" || !s.exceeds(l, norms[s.classOf(l)]) && !s.fallsShort(l) && !l.losesPackets()
		})
		if err := s.retry(doubtful, norms); err != nil {
			return err
		}
	}
	// A class that cannot be compared has no suspect but the dead, and neither has one that falls short as a whole.
	for _, l := range s.Links {
		l.Suspect = l.Failure != ""
	}
	for _, l := range doubtful {
		n := norms[s.classOf(l)]
		l.Suspect = l.Failure != "" || n != nil && (s.exceeds(l, n) && 2*l.slowControls < retries ||
			s.fallsShort(l) && !s.fallsShort(n.typical) || s.lossStandsOut(l))
	}
	return nil
}

func (s *Survey) across(p Pair) bool { return s.Hosts[p[0]] != s.Hosts[p[1]] }

// retryDead gives the pairs that failed one more try, many at once. Wrong data is not undone by right data.
func (s *Survey) retryDead(r *reach) error {
	dead := slices.DeleteFunc(slices.Clone(s.Links), func(l *Link) bool { return l.Failure == "" || l.WrongData || r.givenUp(l.Pair) })
	return s.measureAgain(dead, len(dead), func(*Link) error { return nil })
}

// measureAgain takes up to width links at a time, and calls then on each once it has its new reading.
func (s *Survey) measureAgain(links []*Link, width int, then func(*Link) error) error {
	byPair, pairs := map[Pair]*Link{}, []Pair(nil)
	for _, l := range links {
		byPair[l.Pair], pairs = l, append(pairs, l.Pair)
	}
	if len(pairs) > 0 {
		time.Sleep(s.Rest)
	}
	for _, round := range s.pack(pairs, width) {
		readings, err := s.Measure(round)
		if err != nil {
			return err
		}
		for i, again := range readings {
			byPair[round[i]].take(again)
			if err := then(byPair[round[i]]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Survey) compares(l *Link) bool { return s.SharesCPU == nil || !s.SharesCPU(l.Pair) }

func (s *Survey) exceeds(l *Link, n *norm) bool { return s.compares(l) && n.exceededBy(l.Reading, nil) }

func (s *Survey) retry(doubtful []*Link, norms map[class]*norm) error {
	if slices.ContainsFunc(doubtful, (*Link).losesPackets) {
		if err := s.sampleLoss(); err != nil {
			return err
		}
	}
	width := len(doubtful)
	if s.Serial || len(doubtful) <= fewSuspects {
		width = 1
	}
	return s.measureAgain(doubtful, width, func(l *Link) error {
		n := norms[s.classOf(l)]
		if l.Failure != "" || width > 1 || !s.exceeds(l, n) || n.typical == l {
			return nil
		}
		control, err := s.Measure([]Pair{n.typical.Pair}) // which shows a slow period that has hit everyone
		if err == nil && !n.exceededBy(l.Reading, &control[0]) {
			l.slowControls++
		}
		return err
	})
}

func (l *Link) take(again Reading) {
	switch {
	case again.WrongData || l.Failure != "":
		l.Reading, l.losses = again, nil // one try after a failure says nothing of loss
	case again.Failure == "":
		l.BytesPerS = max(l.BytesPerS, again.BytesPerS)
		if *again.Latency.Median < *l.Latency.Median {
			l.Latency, l.Iterations = again.Latency, again.Iterations
		}
		l.losses = append(l.losses, again.lost())
		// A pair keeps the counters of its tries until it is cleared, and then those of the try that cleared it.
		if l.losesPackets() {
			l.Counters = counters.Sum(l.Counters, again.Counters)
		} else if again.lost() == 0 {
			l.Counters = again.Counters
		}
	}
}

// class is the pairs that should be alike.
type class struct {
	across bool
	viaCPU string // the longer of its ends'
}

var classes = []class{{false, ""}, {true, ""}, {true, "PHB"}, {true, "SYS"}}

func (s *Survey) classOf(l *Link) class {
	if !l.Across || !l.OnGPU || s.ViaCPU == nil {
		return class{across: l.Across}
	}
	return class{true, max(s.ViaCPU[l.Pair[0]], s.ViaCPU[l.Pair[1]])}
}

func (c class) String() string {
	switch {
	case c.viaCPU != "":
		return "links between hosts with a GPU " + c.viaCPU + " from its NIC"
	case c.across:
		return "links between hosts"
	}
	return "pairs within hosts"
}

// norm is what is usual in a class.
type norm struct {
	usual, margin [2]float64
	typical       *Link
}

// minClass is the fewest pairs among which one can stand out.
const minClass = 3

// normOf is nil for a class that is too small. It trusts only the better half, since one slow host among
// few spoils up to half the pairs, and among three hosts two of three.
func (s *Survey) normOf(c class) *norm {
	class := slices.DeleteFunc(slices.Clone(s.Links), func(l *Link) bool { return s.classOf(l) != c || l.Failure != "" || !s.compares(l) })
	if !s.enoughToCompare(class) {
		return nil
	}
	n, middle := &norm{}, (len(class)-1)/2
	if len(class) == minClass {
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
	return costs[0] > usual[0]+n.margin[0] && math.Exp(costs[0])-math.Exp(usual[0]) > minExcessUS || costs[1] > usual[1]+n.margin[1]
}

// enoughToCompare counts as one the pairs across hosts that use the same two NICs.
func (s *Survey) enoughToCompare(class []*Link) bool {
	routes := map[[2]port]bool{}
	for _, l := range class {
		if !l.Across {
			return len(class) >= minClass
		}
		a, b := s.portOf(l.Pair[0]), s.portOf(l.Pair[1])
		if a.host > b.host {
			a, b = b, a
		}
		routes[[2]port{a, b}] = true
		if len(routes) >= minClass {
			return true
		}
	}
	return false
}

// Uncompared says of what there are too few for a slow one to be seen.
func (s *Survey) Uncompared() (what []string) {
	for _, c := range classes {
		if s.normOf(c) == nil && slices.ContainsFunc(s.Links, func(l *Link) bool { return s.classOf(l) == c && l.Failure == "" }) {
			what = append(what, c.String())
		}
	}
	return what
}
