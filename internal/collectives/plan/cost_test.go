package plan_test

import (
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// timedChoice is the algorithm that was chosen by timing two ranks of one host.
func timedChoice(s plan.Spec) plan.Algorithm {
	bytes := s.ArrayBytes()
	switch {
	case len(s.Kind.Algorithms()) == 1:
		return s.Kind.Algorithms()[0]
	case s.Kind.Permutes() && (s.InPlace && bytes > 2<<20 || !s.Mapped && bytes >= 512<<10):
		return plan.Pairwise
	case s.Mapped && bytes > 1<<10 && (s.Kind == plan.AllReduce || s.Kind == plan.Reduce):
		return plan.TwoShot
	case s.Mapped || bytes <= 64<<10 || s.Kind.Permutes() || s.Kind == plan.Gather || s.Kind == plan.Scatter:
		return plan.OneShot
	case s.Kind == plan.AllReduce && bytes <= 4<<20:
		return plan.Doubling
	case bytes >= 512<<10:
		return plan.Ring
	}
	return map[plan.Kind]plan.Algorithm{plan.AllGather: plan.Doubling, plan.ReduceScatter: plan.Halving, plan.Broadcast: plan.Tree, plan.Reduce: plan.Tree}[s.Kind]
}

type effort struct{ waits, sent, combined int }

// effortOf is the most that any rank does in a call.
func effortOf(l plan.Layout) (most effort) {
	for rank := range l.Ranks {
		var e effort
		for _, step := range l.Plan(rank).Calls[0] {
			switch step.Action {
			case plan.Wait:
				e.waits++
			case plan.Put:
				e.sent += step.Bytes
			case plan.Combine:
				e.combined += step.Bytes * int(step.Sources)
			default:
			}
		}
		most = effort{max(most.waits, e.waits), max(most.sent, e.sent), max(most.combined, e.combined)}
	}
	return most
}

// On two ranks many algorithms come to the same steps, so the test compares those and not names.
func TestOnTwoRanksTheModelChoosesNoMoreWorkThanTimingDid(t *testing.T) {
	for _, kind := range plan.Kinds {
		for variant := range 4 {
			for bytes := 16; bytes <= 256<<20; bytes *= 2 {
				spec := sized(plan.Spec{Kind: kind, Ranks: 2, Type: reduce.Uint64, Mapped: variant&1 != 0, InPlace: variant&2 != 0}, bytes)
				chosen := spec.Lay(0)
				spec.Algorithm = timedChoice(spec)
				if got, timed := effortOf(chosen), effortOf(spec.Lay(0)); got.waits > timed.waits || got.sent > timed.sent || got.combined > timed.combined {
					t.Errorf("%s of %d bytes, mapped %v, in place %v: %s does %+v, and %s %+v",
						kind, bytes, spec.Mapped, spec.InPlace, chosen.Algorithm, got, spec.Algorithm, timed)
				}
			}
		}
	}
}

func TestALongBroadcastToOnePeerTakesOneRendezvous(t *testing.T) {
	if e := effortOf(plan.Spec{Kind: plan.Broadcast, Ranks: 2, Type: reduce.Uint8, Count: 4 << 20, InPlace: true}.Lay(0)); e != (effort{1, 4 << 20, 0}) {
		t.Errorf("it takes %+v", e)
	}
}

func TestShortRootedCollectivesOnANetworkTakeOneCreditForSixteenMessages(t *testing.T) {
	for _, kind := range []plan.Kind{plan.Broadcast, plan.Reduce, plan.Gather, plan.Scatter} {
		l, posts := sized(plan.Spec{Kind: kind, Ranks: 2, Type: reduce.Uint64}, 4<<10).Lay(0), map[plan.Action]int{}
		for rank := range 2 {
			for call, p := 0, l.Plan(rank); call < 32; call++ {
				for _, step := range p.Calls[call%len(p.Calls)] {
					posts[step.Action]++
				}
			}
		}
		if posts[plan.Put] != 32 || posts[plan.Raise] != 2 {
			t.Errorf("32 calls of %s take %d puts and %d signals", kind, posts[plan.Put], posts[plan.Raise])
		}
	}
}

func TestManyRanksTakeFewRoundsIfShortAndARingIfLong(t *testing.T) {
	for kind, want := range map[plan.Kind][2]plan.Algorithm{
		plan.AllReduce: {plan.Doubling, plan.Ring}, plan.AllGather: {plan.Doubling, plan.Ring}, plan.ReduceScatter: {plan.Halving, plan.Ring},
		plan.Broadcast: {plan.Tree, plan.Ring}, plan.Reduce: {plan.Tree, plan.Ring}, plan.AllToAll: {plan.OneShot, plan.Pairwise},
	} {
		spec := plan.Spec{Kind: kind, Ranks: 64, Type: reduce.Uint64}
		if got := [2]plan.Algorithm{sized(spec, 1<<10).Lay(0).Algorithm, sized(spec, 1<<30).Lay(0).Algorithm}; got != want {
			t.Errorf("%s takes %v, want %v", kind, got, want)
		}
	}
}
