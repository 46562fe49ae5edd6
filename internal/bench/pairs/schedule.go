package pairs

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/results/expect"
)

// Pair is two ranks, the lower first.
type Pair [2]int

func pairOf(a, b int) Pair { return Pair{min(a, b), max(a, b)} }

// Rounds has every two members meet once, in rounds within which no member appears twice: n-1 of them,
// or n if n is odd. With a limit it gives only so many, after a shuffle, so that each member still meets
// as many others.
func Rounds(members []int, limit int, seed uint64) (rounds [][]Pair) {
	const nobody = -1
	circle := append([]int(nil), members...)
	if len(circle)%2 == 1 {
		circle = append(circle, nobody)
	}
	turning := len(circle) - 1 // the circle method: the last member stays, and the others turn about it
	count := turning
	if limit > 0 && limit < turning {
		count = limit + len(members)%2 // since one of an odd number sits each round out
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(circle), func(i, j int) { circle[i], circle[j] = circle[j], circle[i] })
	}
	for turn := range count {
		var round []Pair
		for distance := range len(circle) / 2 {
			a, b := circle[(turn+distance)%turning], circle[(turn+turning-distance)%turning]
			if distance == 0 {
				b = circle[turning]
			}
			if a != nobody && b != nobody {
				round = append(round, pairOf(a, b))
			}
		}
		if round != nil {
			rounds = append(rounds, round)
		}
	}
	return rounds
}

// Route is a pair, and the lane on which it is measured. Lane 0 has each rank's own NIC.
type Route struct {
	Pair Pair
	Lane int `json:",omitempty"`
}

// UnusedRail is a rail that no rank of some host sends through. NICs has the port of each rank that measures it, on a further lane.
type UnusedRail struct {
	Lane int
	NICs map[int]string
}

// Schedule gives the rounds of one cycle. sampled says that each rank meets only SampledRounds others.
func (o Options) Schedule(names []string, unused []UnusedRail, seed uint64) (rounds [][]Route, sampled bool) {
	// The groups of one part have no rank in common, and so share their rounds.
	type part struct {
		lane   int
		groups [][]int
	}
	members, byHost := o.Members(names), hosts.Group(names)
	parts, partners := []part{{0, [][]int{members}}}, len(members)
	if o.Between == Rails {
		parts, partners = []part{{0, rails(byHost)}, {0, byHost}}, len(byHost)
	}
	for _, rail := range unused {
		i := slices.IndexFunc(parts, func(p part) bool { return p.lane == rail.Lane })
		if i < 0 {
			i, parts = len(parts), append(parts, part{lane: rail.Lane})
		}
		parts[i].groups = append(parts[i].groups, slices.Sorted(maps.Keys(rail.NICs)))
	}
	limit := o.Rounds
	if limit == 0 && partners > MaxForAllPairs {
		limit, sampled = SampledRounds, true
	}
	for _, p := range parts {
		first := len(rounds)
		for _, group := range p.groups {
			for turn, round := range Rounds(group, limit, seed) {
				if first+turn == len(rounds) {
					rounds = append(rounds, nil)
				}
				for _, pair := range round {
					rounds[first+turn] = append(rounds[first+turn], Route{pair, p.lane})
				}
			}
		}
	}
	return rounds, sampled
}

// rails groups the ranks that have the same place on their hosts.
func rails(byHost [][]int) (all [][]int) {
	for _, ranks := range byHost {
		for place, rank := range ranks {
			if place == len(all) {
				all = append(all, nil)
			}
			all[place] = append(all[place], rank)
		}
	}
	return all
}

// pack puts links into as few rounds of at most width as it easily can. No two of a round share a rank, or a
// NIC that is known, whose rate they would halve.
func pack(all []*link, width int) (rounds [][]*link) {
	for len(all) > 0 {
		var round, left []*link
		busy, ports := map[int]bool{}, map[expect.End]bool{}
		for i, l := range all {
			if len(round) == width {
				left = append(left, all[i:]...)
				break
			}
			if busy[l.Pair[0]] || busy[l.Pair[1]] || l.across() && (ports[l.ends[0]] || ports[l.ends[1]]) {
				left = append(left, l)
				continue
			}
			round, busy[l.Pair[0]], busy[l.Pair[1]] = append(round, l), true, true
			if l.across() && l.ends[0].NIC != "" && l.ends[1].NIC != "" {
				ports[l.ends[0]], ports[l.ends[1]] = true, true
			}
		}
		rounds, all = append(rounds, round), left
	}
	return rounds
}
