package pairs

import (
	"cmp"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// Survey is the state of rank 0, which decides what is measured next.
type Survey struct {
	links.Terms
	Ranks       []results.Rank
	Hosts       []results.Host
	UnusedRails []UnusedRail
	// PortUse is what the ports' counters have shown so far.
	PortUse []results.PortUse
	Serial  bool
	// RailOnly says that pairs of working NICs have failed from one rail to another. No more are then tried.
	RailOnly bool

	measure func([]Route) ([]Reading, error) // disjoint ones, at the same time
	links   []*link
	// rounds keep to their rails, and crossing do not.
	rounds, crossing [][]*link
	nics             map[expect.End]bool
	sharedMemory     bool // pairs within a host use no NIC
	cycles           int
	resumed          time.Time // when the latest run began
	// failures counts against an end until it works, so that a dead one does not cost a timeout for each partner.
	failures map[expect.End]int
	judge    *links.Judge // nil until the first cycle has shown what is usual
	classes  map[expect.Class]*class
}

// An end is given up at maxFailures. A failure counts twice if the other end works, and otherwise once.
const maxFailures = 6

func (s *Survey) plan(rounds [][]Route, like results.Row) {
	s.nics, s.failures = map[expect.End]bool{}, map[expect.End]int{}
	for rank := range s.Ranks {
		s.nics[s.endOf(rank, 0)] = true
	}
	for _, round := range rounds {
		var straight, crossing []*link
		for _, route := range round {
			l := s.newLink(route, like)
			s.links = append(s.links, l)
			if s.crossesRails(l) {
				crossing = append(crossing, l)
			} else {
				straight = append(straight, l)
			}
		}
		s.rounds, s.crossing = append(s.rounds, straight), append(s.crossing, crossing)
	}
	slices.SortStableFunc(s.links, func(a, b *link) int { return slices.Compare(a.Pair[:], b.Pair[:]) })
}

func (s *Survey) newLink(route Route, like results.Row) *link {
	l := &link{Route: route, row: like, ends: [2]expect.End{s.endOf(route.Pair[0], route.Lane), s.endOf(route.Pair[1], route.Lane)}}
	l.row.Pair, l.NICs = (*[2]int)(&route.Pair), [2]string{l.ends[0].NIC, l.ends[1].NIC}
	return l
}

func (s *Survey) endOf(rank, lane int) expect.End {
	end := expect.End{Host: s.Ranks[rank].Host, NIC: cmp.Or(s.Ranks[rank].NIC, &results.NIC{}).Name}
	for _, rail := range s.UnusedRails {
		if nic, takes := rail.NICs[rank]; takes && rail.Lane == lane {
			end.NIC = nic
		}
	}
	return end
}

// crossesRails also requires that one host has a NIC named as the other end is, since two hosts may merely call
// their only NICs differently.
func (s *Survey) crossesRails(l *link) bool {
	a, b := l.ends[0], l.ends[1]
	overNICs := l.across() || !s.sharedMemory
	return l.Lane == 0 && a.NIC != b.NIC && overNICs && (s.nics[expect.End{Host: a.Host, NIC: b.NIC}] || s.nics[expect.End{Host: b.Host, NIC: a.NIC}])
}

// cycle measures every link once, and those in doubt again.
func (s *Survey) cycle() error {
	for end, failures := range s.failures { // which gives each one more try
		s.failures[end] = min(failures, maxFailures-1)
	}
	if err := s.measureRounds(s.rounds); err != nil {
		return err
	}
	if s.cycles == 0 {
		if err := s.tryRails(); err != nil {
			return err
		}
	}
	if !s.RailOnly {
		if err := s.measureRounds(s.crossing); err != nil {
			return err
		}
	}
	// A failure that the next pairs of both ends did not share may have been chance.
	lone := s.where(func(l *link) bool {
		return l.failures == 1 && !l.wrongData && max(s.failures[l.ends[0]], s.failures[l.ends[1]]) <= 2
	})
	if err := s.try(lone, len(lone)); err != nil {
		return err
	}
	s.cycles++
	return s.settle()
}

func (s *Survey) where(holds func(*link) bool) []*link {
	return slices.DeleteFunc(slices.Clone(s.links), func(l *link) bool { return !holds(l) })
}

func (s *Survey) measureRounds(rounds [][]*link) error {
	for _, round := range rounds {
		width := len(round)
		if s.Serial {
			width = 1
		}
		for _, part := range pack(round, width) {
			part = slices.DeleteFunc(part, func(l *link) bool {
				return l.wrongData || l.across() && max(s.failures[l.ends[0]], s.failures[l.ends[1]]) >= maxFailures
			})
			if err := s.try(part, width); err != nil {
				return err
			}
			if err := s.followUp(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// try measures links, up to width at a time.
func (s *Survey) try(all []*link, width int) error {
	if s.Serial {
		width = 1
	}
	for _, round := range pack(all, width) {
		routes, began := make([]Route, len(round)), time.Now()
		for i, l := range round {
			routes[i] = l.Route
		}
		readings, err := s.measure(routes)
		if err != nil {
			return err
		}
		for i, l := range round {
			l.take(readings[i], began)
			s.countFailure(l)
		}
	}
	return nil
}

func (s *Survey) countFailure(l *link) {
	before := [2]int{s.failures[l.ends[0]], s.failures[l.ends[1]]}
	for side, end := range l.ends {
		switch {
		case !l.across():
		case l.works():
			delete(s.failures, end)
		case before[1-side] == 0:
			s.failures[end] += 2
		default:
			s.failures[end]++
		}
	}
}

// tryRails has two working links of different rails change partners. The new ones are not kept, since they go by
// more switches.
func (s *Survey) tryRails() error {
	working := s.where(func(l *link) bool { return l.across() && l.Lane == 0 && l.works() })
	for _, l := range working {
		a, b := working[0].Pair, l.Pair
		swapped := []*link{s.newLink(Route{Pair: pairOf(a[0], b[1])}, results.Row{}), s.newLink(Route{Pair: pairOf(b[0], a[1])}, results.Row{})}
		if slices.ContainsFunc(swapped, func(l *link) bool { return !l.across() || !s.crossesRails(l) }) {
			continue
		}
		err := s.try(swapped, len(swapped))
		s.RailOnly = !slices.ContainsFunc(swapped, func(l *link) bool { return l.works() || l.wrongData })
		for _, l := range swapped {
			delete(s.failures, l.ends[0])
			delete(s.failures, l.ends[1])
		}
		return err
	}
	return nil
}

// LeftOut counts the pairs that were not tried because their rails do not reach each other.
func (s *Survey) LeftOut() int {
	if !s.RailOnly {
		return 0
	}
	return len(slices.Concat(s.crossing...))
}

func (s *Survey) rows() []results.Row {
	rows := make([]results.Row, 0, len(s.links))
	for _, l := range s.links {
		if l.Tries > 0 {
			rows = append(rows, l.snapshot())
		}
	}
	return rows
}

func (s *Survey) newJudge(rows []results.Row) *links.Judge {
	return links.New(&results.Record{Ranks: s.Ranks, Hosts: s.Hosts, PortUse: s.PortUse, Results: rows}, s.Terms)
}

// Findings gives a row for each link that has been tried, and the causes of what is wrong.
func (s *Survey) Findings() ([]results.Row, []results.Suspect) {
	rows := s.rows()
	judge := s.newJudge(rows)
	for _, row := range judge.Rows {
		state := judge.State(row)
		row.Suspect, row.Link.TooNoisy = state == links.Faulty, state == links.TooNoisy
	}
	return rows, judge.Suspects()
}

// Uncompared lists the classes that have too few links for a slow one to stand out.
func (s *Survey) Uncompared() []expect.Class {
	return slices.DeleteFunc(slices.Clone(expect.Classes), func(c expect.Class) bool { return s.classes[c] == nil || s.judge.Compares(c) })
}

// Dipped reports whether a link has been far too slow or has stalled, for too short a time to be sure of a fault.
func (s *Survey) Dipped() bool {
	return slices.ContainsFunc(s.links, func(l *link) bool { return l.dips > 0 || l.Incidents != nil })
}

// WrongData is nil unless a link has delivered some.
func (s *Survey) WrongData() error {
	if wrong := s.where(func(l *link) bool { return l.wrongData }); len(wrong) > 0 {
		return failure.WrongDataf("%s", wrong[0].row.Error)
	}
	return nil
}
