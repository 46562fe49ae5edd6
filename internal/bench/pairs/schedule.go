package pairs

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
)

// Pair is two ranks, the lower first.
type Pair [2]int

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
				round = append(round, Pair{min(a, b), max(a, b)})
			}
		}
		if round != nil {
			rounds = append(rounds, round)
		}
	}
	return rounds
}

// byRail pairs each rank with those at its place on the other hosts, and then with the others of its own host.
func byRail(hosts []string, limit int, seed uint64) (rounds [][]Pair) {
	var rails, neighbours [][]int
	numbers := map[string]int{}
	for rank, host := range hosts {
		if _, known := numbers[host]; !known {
			numbers[host], neighbours = len(neighbours), append(neighbours, nil)
		}
		place := len(neighbours[numbers[host]])
		neighbours[numbers[host]] = append(neighbours[numbers[host]], rank)
		if place == len(rails) {
			rails = append(rails, nil)
		}
		rails[place] = append(rails[place], rank)
	}
	for _, groups := range [][][]int{rails, neighbours} {
		first := len(rounds)
		for _, members := range groups {
			for turn, round := range Rounds(members, limit, seed) {
				if first+turn == len(rounds) {
					rounds = append(rounds, nil)
				}
				rounds[first+turn] = append(rounds[first+turn], round...)
			}
		}
	}
	return rounds
}

// Route is a pair, and the lane on which it is measured. Lane 0 has each rank's own NIC.
type Route struct {
	Pair Pair
	Lane int `json:",omitempty"`
}

// Spare is a rail that some host's ranks have not taken. NICs has the port of each rank that takes it, on a further lane.
type Spare struct {
	Lane int
	NICs map[int]string
}

// Schedule gives the rounds of one cycle. sampled says that each rank meets only SampledRounds others.
func (o Options) Schedule(hosts []string, spares []Spare, seed uint64) (rounds [][]Route, sampled bool) {
	members, limit := o.Members(hosts), o.Rounds
	partners := len(members)
	if o.Between == Rails {
		partners = len(Options{Between: Hosts}.Members(hosts))
	}
	if limit == 0 && partners > MaxForAllPairs {
		limit, sampled = SampledRounds, true
	}
	add := func(first, lane int, more [][]Pair) {
		for turn, round := range more {
			if first+turn == len(rounds) {
				rounds = append(rounds, nil)
			}
			for _, pair := range round {
				rounds[first+turn] = append(rounds[first+turn], Route{pair, lane})
			}
		}
	}
	if o.Between == Rails {
		add(0, 0, byRail(hosts, limit, seed))
	} else {
		add(0, 0, Rounds(members, limit, seed))
	}
	starts := map[int]int{} // the spares of one lane have different ranks, and so share their rounds
	for _, spare := range spares {
		starts[spare.Lane] = cmp.Or(starts[spare.Lane], len(rounds))
		add(starts[spare.Lane], spare.Lane, Rounds(slices.Sorted(maps.Keys(spare.NICs)), limit, seed))
	}
	return rounds, sampled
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
