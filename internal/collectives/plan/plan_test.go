package plan_test

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/testing/needs"
)

// everyAlgorithm yields a spec of words for each algorithm of each collective.
func everyAlgorithm(ranks int) iter.Seq[plan.Spec] {
	return func(yield func(plan.Spec) bool) {
		for _, kind := range plan.Kinds {
			for _, algorithm := range kind.Algorithms() {
				if !yield(plan.Spec{Kind: kind, Algorithm: algorithm, Ranks: ranks, Type: reduce.Uint64}) {
					return
				}
			}
		}
	}
}

// quickly picks the amount of work with -short, and without.
func quickly(quick, long int) int {
	if testing.Short() {
		return quick
	}
	return long
}

func sized(spec plan.Spec, arrayBytes int) plan.Spec {
	spec.Count = arrayBytes / 8
	if spec.Kind.Blocked() {
		spec.Count = (spec.Count + spec.Ranks - 1) / spec.Ranks
	}
	if !spec.Kind.HasData() {
		spec.Count = 0
	}
	return spec
}

func TestPlansHoldUnderUnfairSchedules(t *testing.T) {
	needs.Time(t)
	random := rand.New(rand.NewPCG(1, 2))
	for ranks := 1; ranks <= 17; ranks++ {
		for spec := range everyAlgorithm(ranks) {
			for _, variant := range random.Perm(8) {
				spec.InPlace, spec.Mapped, spec.Strong = variant&1 != 0, variant&2 != 0, variant&4 != 0
				spec.Root, spec.FlushEvery, spec.OnGPU = random.IntN(ranks), 2*random.IntN(3), random.IntN(3) == 0
				spec = sized(spec, random.IntN(24<<10)>>random.IntN(12))
				if err := newModel(spec.Lay(8*random.IntN(3)), 5).run(1 + random.Uint64N(1000)); err != nil {
					t.Fatalf("%+v: %v", spec, err)
				}
			}
		}
	}
}

// Long messages take a rendezvous, and go through the slots and the work area piece by piece.
func TestLongPlansHoldUnderUnfairSchedules(t *testing.T) {
	needs.Time(t)
	random := rand.New(rand.NewPCG(3, 4))
	for spec := range everyAlgorithm(3) {
		for _, placement := range random.Perm(2) {
			spec.InPlace, spec.Root, spec.Strong = placement == 1, random.IntN(3), random.IntN(2) == 0
			spec = sized(spec, 2100<<10+random.IntN(1000))
			if err := newModel(spec.Lay(0), 3).run(1 + random.Uint64N(1000)); err != nil {
				t.Fatalf("%+v: %v", spec, err)
			}
		}
	}
}

func TestNoDeadlockAndFullCoverageAt1024Ranks(t *testing.T) {
	for spec := range everyAlgorithm(quickly(128, 1024)) {
		// Where every rank has a step for every other, all the plans together take a GiB and many seconds.
		dense := len(sized(spec, 8).Lay(0).Plan(1).Calls[0]) > spec.Ranks
		if dense {
			spec.Ranks = quickly(64, 1024)
		}
		for _, spec.Ranks = range []int{spec.Ranks, spec.Ranks/4 - 5} {
			spec.Root, spec.InPlace, spec.Mapped = 7, spec.Ranks%8 == 3, spec.Algorithm == plan.TwoShot && spec.Ranks%8 != 3
			spec = sized(spec, 8*spec.Ranks)
			if spec.Kind == plan.AllToAllV {
				spec.Count = 4
			}
			calls := quickly(1, 2)
			if dense && spec.Ranks == 1024 {
				calls = 1
				if spec.Kind == plan.AllReduce && spec.Algorithm == plan.OneShot {
					spec.Count = 2 // every rank holds every other's whole array
				}
			}
			if err := newModel(spec.Lay(0), calls).run(0); err != nil {
				t.Errorf("%+v: %v", spec, err)
			}
		}
	}
}

func caught(m *model) bool {
	for seed := uint64(1); seed <= 400; seed++ {
		if m.run(seed) != nil {
			return true
		}
	}
	return false
}

// A wait is dropped by making it one for a count long past, so that the totals of signals stay right
// and only wrong data can give it away.
func TestEveryWaitForDataIsNeeded(t *testing.T) {
	for spec := range everyAlgorithm(3) {
		spec = sized(spec, 200)
		m := newModel(spec.Lay(0), 4)
		if err := m.run(1); err != nil {
			t.Fatalf("%+v, with all its waits: %v", spec, err)
		}
		for _, r := range m.ranks {
			for i := range r.Calls[0] {
				step := &r.Calls[0][i]
				if step.Action != plan.Wait || step.Signal%plan.SignalsPerPort == plan.Freed {
					continue
				}
				saved := *step
				step.Count, step.Stride = 0, 0
				if !caught(m) {
					t.Errorf("%s %s: rank %d can do without %+v", spec.Kind, spec.Algorithm, r.Rank, saved)
				}
				*step = saved
			}
		}
	}
}

func TestFaultsInPlansAreCaught(t *testing.T) {
	ignore := func(role int32) func(*plan.Step) {
		return func(s *plan.Step) {
			if s.Action == plan.Wait && s.Signal%plan.SignalsPerPort == role {
				s.Count, s.Stride = 0, 0
			}
		}
	}
	for name, c := range map[string]struct {
		spec   plan.Spec
		bytes  int
		damage func(*plan.Step)
	}{
		"a slot reused unfreed":          {plan.Spec{Kind: plan.Broadcast}, 64, ignore(plan.Freed)},
		"a put before the peer is ready": {plan.Spec{Kind: plan.AllToAll, Mapped: true}, 6000, ignore(plan.Ready)},
		"an input left while read":       {plan.Spec{Kind: plan.ReduceScatter, Mapped: true}, 6000, ignore(plan.Ready)},
		"a weakened signal":              {plan.Spec{Kind: plan.AllReduce, Strong: true}, 64, func(s *plan.Step) { s.Strong = false }},
		"a dropped flush": {plan.Spec{Kind: plan.AllReduce, InPlace: true}, 64, func(s *plan.Step) {
			if s.Action == plan.Flush {
				*s = plan.Step{Action: plan.Combine}
			}
		}},
		"a wait that never ends": {plan.Spec{Kind: plan.Barrier}, 0, func(s *plan.Step) { s.Count++ }},
	} {
		c.spec.Ranks, c.spec.Type = 3, reduce.Uint64
		m := newModel(sized(c.spec, c.bytes).Lay(0), 5)
		if err := m.run(1); err != nil {
			t.Fatalf("%s: before the damage: %v", name, err)
		}
		for _, r := range m.ranks {
			for _, steps := range r.Calls {
				for i := range steps {
					c.damage(&steps[i])
				}
			}
		}
		if !caught(m) {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestScratchIsBounded(t *testing.T) {
	for ranks, most := range map[int]int{2: 7 << 20, 64: 7 << 20, 1024: 8 << 20, 4096: 24 << 20} {
		for spec := range everyAlgorithm(ranks) {
			l := sized(spec, 1<<36).Lay(0)
			if extra := l.WindowBytes() - l.Input(0).Bytes - l.Output(0).Bytes; extra > most {
				t.Errorf("%+v takes %d bytes besides its buffers", l.Spec, extra)
			}
		}
	}
}

func TestTheChoiceIsAlwaysOneOfTheKindsAlgorithms(t *testing.T) {
	for _, ranks := range []int{1, 2, 5, 64} {
		for spec := range everyAlgorithm(ranks) {
			for bytes := 1; bytes < 1<<32; bytes *= 8 {
				spec.Algorithm, spec.Mapped = "", !spec.Mapped
				if l := sized(spec, bytes).Lay(0); !slices.Contains(spec.Kind.Algorithms(), l.Algorithm) {
					t.Fatalf("%+v", l.Spec)
				}
			}
		}
	}
}

// Between two ranks a short collective is one hop: nothing is waited for before the send, or sent after the wait.
func TestShortCollectivesTakeOneHop(t *testing.T) {
	for _, kind := range []plan.Kind{plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.AllToAll} {
		steps := plan.Spec{Kind: kind, Ranks: 2, Type: reduce.Float, Count: 4}.Lay(0).Plan(0).Calls[0]
		steps = slices.DeleteFunc(steps, func(s plan.Step) bool { return s.Action == plan.Combine || s.Action == plan.Flush })
		if len(steps) != 2 || steps[0].Action != plan.Put || steps[1].Action != plan.Wait {
			t.Errorf("%s: %+v", kind, steps)
		}
	}
}

func TestAChosenPlanIsSmallBesideItsBuffers(t *testing.T) {
	for _, kind := range plan.Kinds {
		for variant := range 4 {
			spec := plan.Spec{Kind: kind, Ranks: 1024, Type: reduce.Uint64, InPlace: variant&1 != 0, Mapped: variant&2 != 0}
			if steps := len(sized(spec, 1<<30).Lay(0).Plan(1).Calls[0]); steps > 30000 {
				t.Errorf("%+v takes %d steps for 1 GiB", spec, steps)
			}
		}
	}
}
