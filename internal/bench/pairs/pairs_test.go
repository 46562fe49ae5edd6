package pairs

import (
	"slices"
	"testing"
)

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestEveryPairMeetsOnceInDisjointRounds(t *testing.T) {
	for n := 2; n <= 33; n++ {
		for _, limit := range []int{0, 4} {
			rounds, seen, meetings := Rounds(upTo(n), limit, 1), map[Pair]bool{}, make([]int, n)
			for _, round := range rounds {
				busy := map[int]bool{}
				for _, p := range round {
					if seen[p] || busy[p[0]] || busy[p[1]] || p[0] >= p[1] {
						t.Fatalf("%d members: %v in %v", n, p, round)
					}
					seen[p], busy[p[0]], busy[p[1]] = true, true, true
					meetings[p[0]]++
					meetings[p[1]]++
				}
			}
			if limit == 0 && (len(seen) != n*(n-1)/2 || len(rounds) > n) || limit > 0 && n > 5 && (len(rounds) != limit+n%2 || slices.Min(meetings) < limit) {
				t.Errorf("%d members, limit %d: %d pairs in %d rounds", n, limit, len(seen), len(rounds))
			}
		}
	}
}
