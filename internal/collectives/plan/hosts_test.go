package plan_test

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// deal gives the host of each rank, for hosts of these sizes.
func deal(sizes []int, roundRobin bool) (hostOf []int) {
	for turn := range slices.Max(sizes) {
		for host, size := range sizes {
			if turn < size {
				hostOf = append(hostOf, host)
			}
		}
	}
	if !roundRobin {
		slices.Sort(hostOf)
	}
	return hostOf
}

func specOn(kind plan.Kind, hostOf []int, arrayBytes int) plan.Spec {
	return sized(plan.Spec{Kind: kind, Ranks: len(hostOf), Type: reduce.Uint64}, arrayBytes).On(plan.NewHosts(hostOf))
}

func TestTwoLevelPlansHoldUnderUnfairSchedules(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range quickly(40, 200) {
		sizes := slices.Repeat([]int{1 + random.IntN(4)}, 1+random.IntN(6))
		for unequal := random.IntN(3); unequal > 0; unequal-- {
			sizes[random.IntN(len(sizes))] = 1 + random.IntN(4)
		}
		hostOf := deal(sizes, random.IntN(2) == 0)
		for _, kind := range plan.Kinds {
			for _, between := range plan.BetweenHosts(kind) {
				spec := plan.Miniature(specOn(kind, hostOf, random.IntN(16<<10)>>(3*random.IntN(4))))
				spec.Algorithm, spec.BetweenHosts, spec.Root, spec.FlushEvery = plan.TwoLevel, between, random.IntN(spec.Ranks), 2*random.IntN(3)
				spec.InPlace, spec.Strong, spec.OnGPU = random.IntN(2) == 0, random.IntN(2) == 0, random.IntN(2) == 0
				if err := newModel(spec.Lay(8*random.IntN(3)), 4).run(1 + random.Uint64N(1000)); err != nil {
					t.Fatalf("hosts %v, %+v: %v", hostOf, spec, err)
				}
			}
		}
	}
}

func TestEveryCollectiveKeepsToItsRailsUnderUnfairSchedules(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range quickly(8, 60) {
		hostOf := deal(slices.Repeat([]int{2 + random.IntN(3)}, 2+random.IntN(4)), false)
		for _, kind := range plan.Kinds {
			spec := plan.Miniature(specOn(kind, hostOf, random.IntN(16<<10)>>(3*random.IntN(4))))
			spec.Rails, spec.OnGPU, spec.Root, spec.FlushEvery = true, true, random.IntN(spec.Ranks), 2*random.IntN(3)
			spec.InPlace, spec.Strong = random.IntN(2) == 0, random.IntN(2) == 0
			if err := newModel(spec.Lay(8*random.IntN(3)), 4).run(1 + random.Uint64N(1000)); err != nil {
				t.Fatalf("hosts %v, %+v: %v", hostOf, spec, err)
			}
		}
	}
	flat := specOn(plan.AllToAll, []int{0, 0, 1, 1}, 256)
	flat.Rails, flat.Algorithm = true, plan.OneShot
	if err := newModel(flat.Lay(0), 1).run(1); !errors.Is(err, errOffRail) {
		t.Errorf("a flat algorithm on rails gives %v", err)
	}
}

// A GPU takes a round's waits before its puts, which must not make long messages wait in a circle.
func TestLongGPUPlansHoldUnderUnfairSchedules(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for ranks := 2; ranks <= 8; ranks++ {
		for spec := range everyAlgorithm(ranks) {
			spec.OnGPU, spec.Mapped, spec.InPlace, spec.Root = true, random.IntN(2) == 0, random.IntN(2) == 0, random.IntN(ranks)
			spec = plan.Miniature(sized(spec, 2000+random.IntN(6000)))
			if err := newModel(spec.Lay(0), 4).run(1 + random.Uint64N(1000)); err != nil {
				t.Fatalf("%+v: %v", spec, err)
			}
		}
	}
}

// crossing gives the bytes that each rank sends to other hosts in a call.
func crossing(l plan.Layout, hostOf []int) []int {
	sent := make([]int, l.Ranks)
	for rank := range sent {
		for _, step := range l.Plan(rank).Calls[0] {
			if step.Action == plan.Put && hostOf[step.Peer] != hostOf[rank] {
				sent[rank] += step.Bytes
			}
		}
	}
	return sent
}

func clusters() [][]int {
	all := [][]int{{8, 7, 8}, {8, 4, 1, 6, 8}}
	for _, hosts := range []int{2, 3, 16, 63, 64} {
		all = append(all, slices.Repeat([]int{8}, hosts))
	}
	return all
}

func TestLongArraysCrossBetweenHostsAsLittleAsTheyCan(t *testing.T) {
	for i, sizes := range clusters() {
		hostOf, h := deal(sizes, i%2 == 0), float64(len(sizes))
		spec := specOn(plan.AllReduce, hostOf, 256<<20)
		for _, spec.OnGPU = range []bool{false, true} {
			if spec.OnGPU {
				spec.Count *= 16
			}
			sent, byHost := crossing(spec.Lay(0), hostOf), make([]float64, len(sizes))
			least := 2 * (h - 1) / h * float64(spec.ArrayBytes())
			for rank, bytes := range sent {
				byHost[hostOf[rank]] += float64(bytes)
				if float64(bytes) > 1.05*least/float64(sizes[hostOf[rank]]) {
					t.Fatalf("hosts %v, GPU %v: rank %d sends %d of its host's %.0f bytes", sizes, spec.OnGPU, rank, bytes, least)
				}
			}
			if slices.Min(byHost) < 0.95*least || slices.Max(byHost) > 1.05*least {
				t.Errorf("hosts %v, GPU %v: they send %.0f bytes, want %.0f each", sizes, spec.OnGPU, byHost, least)
			}
		}
	}
}

func TestTheOtherLongCollectivesEnterOrLeaveEachHostOnce(t *testing.T) {
	for _, sizes := range clusters()[:5] {
		hostOf := deal(sizes, true)
		for _, kind := range []plan.Kind{plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.Reduce} {
			spec, total := specOn(kind, hostOf, 256<<20), 0
			for _, bytes := range crossing(spec.Lay(0), hostOf) {
				total += bytes
			}
			if least := (len(sizes) - 1) * spec.ArrayBytes(); total != least {
				t.Errorf("%s on hosts %v: %d bytes cross, want %d", kind, sizes, total, least)
			}
		}
	}
}

// hops is the most messages between hosts that follow each other in a first call.
func hops(l plan.Layout, hostOf []int) int {
	type message struct{ to, signal, count int32 }
	arrived, reached, left := map[message]int{}, make([]int, l.Ranks), make([][]plan.Step, l.Ranks)
	for rank := range left {
		left[rank] = l.Plan(rank).Calls[0]
	}
	for moved := true; moved; {
		moved = false
		for rank := range left {
			for ; len(left[rank]) > 0; left[rank], moved = left[rank][1:], true {
				if s := left[rank][0]; s.Action == plan.Wait && s.Count > 0 {
					after, came := arrived[message{int32(rank), s.Signal, s.Count}]
					if !came {
						break
					}
					reached[rank] = max(reached[rank], after)
				} else if s.Action != plan.Wait && s.Signal != plan.NoSignal {
					sent := message{s.Peer, s.Signal, s.Count}
					arrived[sent] = reached[rank]
					if hostOf[s.Peer] != hostOf[rank] {
						arrived[sent]++
					}
				}
			}
		}
	}
	return slices.Max(reached)
}

func TestShortCollectivesTakeALogarithmOfHopsBetweenHosts(t *testing.T) {
	for i, sizes := range clusters() {
		hostOf, log := deal(sizes, i%2 == 1), bits.Len(uint(len(sizes)-1))
		most := log
		if bits.OnesCount(uint(len(sizes))) > 1 {
			most++ // extra hosts fold in and out
		}
		for _, kind := range []plan.Kind{plan.AllReduce, plan.Broadcast, plan.Reduce, plan.Barrier} {
			l := specOn(kind, hostOf, 64).Lay(0)
			if took := hops(l, hostOf); l.Algorithm != plan.TwoLevel || took < log-1 || took == 0 || took > most {
				t.Errorf("%s on hosts %v: %s takes %d hops between them, want about %d", kind, sizes, l.Algorithm, took, log)
			}
		}
	}
}
