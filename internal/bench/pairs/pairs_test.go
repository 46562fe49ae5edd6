package pairs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/results"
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

// cluster is a made-up one, whose links differ a little for good, and whose readings are noisy, with
// spikes and with periods in which everything is slow.
type cluster struct {
	hosts, perHost int
	slowness       func(Pair) float64 // 1 for healthy, and infinite for dead
	limit          int
}

func (c cluster) survey(seed uint64) *Survey {
	random, period := rand.New(rand.NewPCG(seed, 1)), 0
	s := &Survey{Threshold: 0.3}
	for rank := range c.hosts * c.perHost {
		s.Hosts = append(s.Hosts, fmt.Sprint("n", rank/c.perHost))
	}
	noise := func() float64 {
		factor := math.Exp(0.05 * random.NormFloat64())
		if random.Float64() < 0.02 {
			factor *= 1 + 4*random.Float64()
		}
		if period > 0 {
			factor *= 1.6
		}
		return factor
	}
	s.Measure = func(round []Pair) (readings []Reading, _ error) {
		period--
		if period < 0 && random.Float64() < 0.01 {
			period = 1 + random.IntN(4)
		}
		for _, p := range round {
			slow := c.slowness(p) * math.Exp(0.02*rand.New(rand.NewPCG(seed, uint64(p[0]<<16+p[1]))).NormFloat64())
			us, rate := 2*slow*noise(), 25e9/slow/noise()
			if s.Hosts[p[0]] == s.Hosts[p[1]] {
				us, rate = us/10, rate*2
			}
			readings = append(readings, Reading{Latency: results.Times{Median: &us}, BytesPerS: rate})
			if math.IsInf(slow, 0) {
				readings[len(readings)-1] = Reading{Failure: "no progress"}
			}
		}
		return readings, nil
	}
	_ = s.Run(Rounds(upTo(len(s.Hosts)), c.limit, seed)) // Measure never fails
	return s
}

func names(suspects []results.Suspect) (text string) {
	for _, s := range suspects {
		text += fmt.Sprint(s.Kind, s.Ranks, s.Hosts, map[bool]string{true: " dead"}[s.Dead], ";")
	}
	return text
}

func slowIf(factor float64, touches func(Pair) bool) func(Pair) float64 {
	return func(p Pair) float64 {
		if touches(p) {
			return factor
		}
		return 1
	}
}

func withRanks(first, end int) func(Pair) bool {
	return func(p Pair) bool { return p[0] >= first && p[0] < end || p[1] >= first && p[1] < end }
}

func TestOneSlowHostAmong64IsNamedAloneAndHealthIsLeftAlone(t *testing.T) {
	trials := 100
	if !testing.Short() {
		trials = 3000
	}
	for _, limit := range []int{0, 16} {
		named, alarms := 0, 0
		for seed := range trials {
			host := seed % 64
			if names(cluster{64, 1, slowIf(1.5, withRanks(host, host+1)), limit}.survey(uint64(seed)).Diagnose()) == fmt.Sprintf("host[] [n%d];", host) {
				named++
			}
			alarms += min(1, len(cluster{64, 1, slowIf(1, withRanks(0, 0)), limit}.survey(uint64(trials+seed)).Diagnose()))
		}
		t.Logf("at most %d rounds: named alone in %d of %d, false alarms in %d", limit, named, trials, alarms)
		if 100*named < 99*trials || 100*alarms > trials {
			t.Fail()
		}
	}
}

func TestTheCauseIsToldApart(t *testing.T) {
	across := func(touches func(Pair) bool) func(Pair) bool {
		return func(p Pair) bool { return touches(p) && p[0]/4 != p[1]/4 }
	}
	for want, c := range map[string]cluster{
		"rank[5] [n0];":           {1, 8, slowIf(3, withRanks(5, 6)), 0},
		"rank[6] [n1];":           {4, 4, slowIf(3, across(withRanks(6, 7))), 0},
		"host[] [n2];":            {4, 4, slowIf(3, across(withRanks(8, 12))), 0},
		"host[] [n1];":            {3, 1, slowIf(3, withRanks(1, 2)), 0},
		"host[] [n0] dead;":       {5, 2, slowIf(math.Inf(1), withRanks(0, 2)), 0},
		"link[] [n1 n3];":         {5, 4, slowIf(3, func(p Pair) bool { return p[0]/4 == 1 && p[1]/4 == 3 }), 0},
		"link[1 2] [n1 n2];":      {3, 1, slowIf(3, func(p Pair) bool { return p == Pair{1, 2} }), 0},
		"link[0 1] [n0 n1] dead;": {2, 1, slowIf(math.Inf(1), withRanks(0, 1)), 0},
		"":                        {2, 4, slowIf(1.1, withRanks(0, 1)), 0},
		"host[] [n3];link[0 9] [n0 n9] dead;": {10, 1, func(p Pair) float64 {
			return slowIf(2, withRanks(3, 4))(p) * slowIf(math.Inf(1), func(p Pair) bool { return p == Pair{0, 9} })(p)
		}, 0},
	} {
		if s := c.survey(1); names(s.Diagnose()) != want || len(s.Links) != len(s.Hosts)*(len(s.Hosts)-1)/2 && want != "host[] [n0] dead;" {
			t.Errorf("got %q from %d pairs, want %q", names(s.Diagnose()), len(s.Links), want)
		}
	}
}
