package moe_test

import (
	"math"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/bench/moe"
)

func TestSeededPicksAreDistinctAndFollowTheSkew(t *testing.T) {
	for _, skew := range []float64{0, 1, 4} {
		s := moe.Shape{Tokens: 4000, TopK: 4, Experts: 4}
		var weights, firsts [4]float64
		var total float64
		for e := range weights {
			weights[e] = math.Pow(float64(e+1), -skew)
			total += weights[e]
		}
		secondIsOne := 0.0
		for picks := range slices.Chunk(moe.NewSeeded(7, skew, 4).Picks(s, 0, 0), 4) {
			firsts[picks[0]]++
			if !slices.Equal(slices.Sorted(slices.Values(picks)), []int32{0, 1, 2, 3}) {
				t.Fatalf("skew %v: a token picks %v", skew, picks)
			}
			if picks[0] == 0 && picks[1] == 1 {
				secondIsOne++
			}
		}
		for e, count := range firsts {
			if got, want := count/4000, weights[e]/total; math.Abs(got-want) > 0.03 {
				t.Errorf("skew %v: expert %d is the first pick of %v; want %v", skew, e, got, want)
			}
		}
		if got, want := secondIsOne/firsts[0], weights[1]/(total-weights[0]); math.Abs(got-want) > 0.05 {
			t.Errorf("skew %v: expert 1 follows expert 0 in %v; want %v", skew, got, want)
		}
	}
}

// Stored results are compared with new ones, so the same flags must keep giving the same traffic.
func TestSeededRoutingDependsOnlyOnSeedStepAndRank(t *testing.T) {
	s := moe.Shape{Tokens: 1, TopK: 8, Experts: 256}
	usual := moe.NewSeeded(0, 0, 256).Picks(s, 0, 0)
	if want := []int32{56, 173, 88, 113, 102, 19, 188, 124}; !slices.Equal(usual, want) {
		t.Errorf("the first token picks %v; want %v", usual, want)
	}
	for _, other := range [][]int32{moe.NewSeeded(1, 0, 256).Picks(s, 0, 0), moe.NewSeeded(0, 0, 256).Picks(s, 1, 0), moe.NewSeeded(0, 0, 256).Picks(s, 0, 1)} {
		if slices.Equal(other, usual) {
			t.Errorf("another seed, step or rank also picks %v", other)
		}
	}
}

func TestEachRankHasARunOfExperts(t *testing.T) {
	for _, s := range []moe.Shape{{Ranks: 8, Experts: 256}, {Ranks: 3, Experts: 256}, {Ranks: 7, Experts: 7}, {Ranks: 5, Experts: 9}} {
		for e := range s.Experts {
			home := s.Home(e)
			first, end := s.FirstExpert(home), s.FirstExpert(home+1)
			if e < first || e >= end || end-first > s.FirstExpert(1) || s.Experts%s.Ranks == 0 && home != e/(s.Experts/s.Ranks) {
				t.Errorf("%+v: expert %d is on rank %d, which has %d to %d", s, e, home, first, end-1)
			}
		}
	}
}
