package pairs

import "math/rand/v2"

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

// pack puts pairs into as few rounds of at most width as it easily can. No two of a round share a rank, or a
// NIC that is known, whose rate they would halve.
func (s *Survey) pack(pairs []Pair, width int) (rounds [][]Pair) {
	for len(pairs) > 0 {
		var round, left []Pair
		busy, ports := make([]bool, len(s.Hosts)), map[port]bool{}
		for i, p := range pairs {
			if len(round) == width {
				left = append(left, pairs[i:]...)
				break
			}
			a, b := s.portOf(p[0]), s.portOf(p[1])
			if busy[p[0]] || busy[p[1]] || s.across(p) && (ports[a] || ports[b]) {
				left = append(left, p)
				continue
			}
			round, busy[p[0]], busy[p[1]] = append(round, p), true, true
			if s.across(p) && a.nic != "" && b.nic != "" {
				ports[a], ports[b] = true, true
			}
		}
		rounds, pairs = append(rounds, round), left
	}
	return rounds
}
