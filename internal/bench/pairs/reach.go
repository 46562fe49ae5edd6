package pairs

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/results"
)

// reach finds the ranks that no other host can reach, and rails that cannot reach each other. Each such pair would
// take the whole timeout.
type reach struct {
	*Survey
	ports      map[port]bool
	reached    []bool
	failedWith [][]int
	joined     bool   // a pair of hosts has worked from one rail to another
	cut        []Pair // those that have not
}

func (s *Survey) newReach() *reach {
	r := &reach{Survey: s, ports: map[port]bool{}, reached: make([]bool, len(s.Hosts)), failedWith: make([][]int, len(s.Hosts))}
	for rank := range s.Hosts {
		r.ports[s.portOf(rank)] = true
	}
	return r
}

// crossesRails asks for more than two names, since two hosts may call their only NICs differently.
func (r *reach) crossesRails(p Pair) bool {
	a, b := r.portOf(p[0]), r.portOf(p[1])
	return a.nic != b.nic && (r.across(p) || r.WithinByNIC) && (r.ports[port{a.host, b.nic}] || r.ports[port{b.host, a.nic}])
}

func (r *reach) note(l *Link) {
	switch {
	case l.Across && l.Failure == "":
		r.reached[l.Pair[0]], r.reached[l.Pair[1]], r.joined = true, true, r.joined || r.crossesRails(l.Pair)
	case l.Failure == "" || l.WrongData:
	case r.crossesRails(l.Pair) && !r.joined:
		r.cut = append(r.cut, l.Pair)
	case l.Across:
		for side, rank := range l.Pair {
			r.failedWith[rank] = append(r.failedWith[rank], l.Pair[1-side])
		}
	}
}

// railOnly reports whether no pair has crossed rails, and two have failed to whose ranks work on their own.
func (r *reach) railOnly() bool {
	return !r.joined && len(slices.DeleteFunc(slices.Clone(r.cut), func(p Pair) bool { return !r.reached[p[0]] || !r.reached[p[1]] })) >= 2
}

// givenUp reports whether a pair would cross rails that are apart, or either rank has only ever failed, and that with
// three partners that work with others.
func (r *reach) givenUp(p Pair) bool {
	return r.RailOnly && r.crossesRails(p) || r.across(p) && slices.ContainsFunc(p[:], func(rank int) bool {
		return !r.reached[rank] && len(slices.DeleteFunc(slices.Clone(r.failedWith[rank]), func(other int) bool { return !r.reached[other] })) >= 3
	})
}

// tryRails has two working pairs of different rails change partners. The new ones go by more switches, so they are
// not kept to be compared.
func (r *reach) tryRails() error {
	working := slices.DeleteFunc(slices.Clone(r.Links), func(l *Link) bool { return !l.Across || l.Failure != "" })
	for _, l := range working {
		a, b := working[0].Pair, l.Pair
		swapped := []Pair{{min(a[0], b[1]), max(a[0], b[1])}, {min(b[0], a[1]), max(b[0], a[1])}}
		if slices.ContainsFunc(swapped, func(p Pair) bool { return !r.across(p) || !r.crossesRails(p) }) {
			continue
		}
		for _, p := range swapped {
			readings, err := r.Measure([]Pair{p})
			if err != nil {
				return err
			}
			tried := &Link{Pair: p, Reading: readings[0], Across: true}
			r.note(tried)
			if tried.WrongData {
				r.Links = append(r.Links, tried)
			}
		}
		break
	}
	return nil
}

// setApart marks the pairs that failed only because their rails are apart.
func (r *reach) setApart() {
	r.RailOnly = r.railOnly()
	for _, l := range r.Links {
		l.acrossRails = r.RailOnly && l.Failure != "" && !l.WrongData && r.crossesRails(l.Pair)
	}
}

// railOnlySuspect names no host: the fabric may be built so, and sysfs does not say.
func (s *Survey) railOnlySuspect(links []*Link) results.Suspect {
	ends := links[0].Pair
	return results.Suspect{Kind: results.SuspectRail, Hosts: []string{}, Pairs: len(links), Dead: true, Reason: fmt.Sprintf(
		"the rails do not reach each other: all %d pairs tried between them fail, such as %s of host %s with %s of host %s, and the rest were left out; "+
			"on a rail-only fabric use --between rails and no --transport, and otherwise check the switches that join the rails",
		len(links), s.portOf(ends[0]).nic, s.Hosts[ends[0]], s.portOf(ends[1]).nic, s.Hosts[ends[1]])}
}
