package gpucoll

import (
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// onGPUs is the layout that auto gives hosts of eight GPUs.
func onGPUs(hosts int, kind plan.Kind, bytes int, inPlace bool) plan.Layout {
	hostOf := make([]int, 8*hosts)
	for rank := range hostOf {
		hostOf[rank] = rank / 8
	}
	spec := plan.Spec{Kind: kind, Ranks: len(hostOf), Type: reduce.Float, InPlace: inPlace, OnGPU: true}.On(plan.NewHosts(hostOf))
	return collective.Benchmark{Spec: spec}.SpecAt(bytes).Lay(0)
}

// kernelSteps is what a rank's kernel executes in an even call.
func kernelSteps(l plan.Layout, rank int) []step {
	p := &program{task: collective.Task{Layout: l}}
	p.distances = make([]uint64, l.Ranks)
	own := l.Plan(rank)
	return translator{program: p, of: own}.call(own.Calls[0])
}

// maxOf is how often the busiest rank takes an action.
func maxOf(l plan.Layout, action uint64) (most int) {
	for rank := range l.Ranks {
		most = max(most, len(slices.DeleteFunc(kernelSteps(l, rank), func(s step) bool { return s.Action != action })))
	}
	return most
}

func TestShortCollectivesOnEightGPUsTakeFewFences(t *testing.T) {
	for _, kind := range plan.Kinds {
		for _, bytes := range []int{128, 1 << 10, 64 << 10, 1 << 20} {
			l := onGPUs(1, kind, bytes, bytes == 1<<10)
			if fences, barriers := maxOf(l, doFence), maxOf(l, doMeet); kind != plan.Hypercube && (fences == 0 || fences > 2 || barriers > 2) {
				t.Errorf("%s of %d bytes by %s: %d system fences and %d grid barriers", kind, bytes, l.Algorithm, fences, barriers)
			}
		}
	}
}

func TestAShortAllReducePutsFencesSignalsAndPollsAllAtOnce(t *testing.T) {
	var groups [][2]uint64
	for steps := kernelSteps(onGPUs(1, plan.AllReduce, 1<<10, false), 3); len(steps) > 0; steps = steps[steps[0].Group:] {
		groups = append(groups, [2]uint64{steps[0].Action, steps[0].Group})
	}
	want := append(slices.Repeat([][2]uint64{{doCombine, 1}}, 7), [][2]uint64{{doMeet, 1}, {doFence, 8}, {doWait, 7}, {doCombine, 1}, {doMeet, 1}}...)
	if !slices.Equal(groups, want) {
		t.Errorf("the actions and the sizes of their groups are %v, want %v", groups, want)
	}
}

func TestNoGPUSendsALongBroadcastMoreThanTwice(t *testing.T) {
	for hosts := 1; hosts <= 3; hosts++ {
		for _, bytes := range []int{4 << 20, 1 << 30} {
			l := onGPUs(hosts, plan.Broadcast, bytes, hosts == 2)
			sent := make([]int, l.Ranks) // whether pushed or pulled
			for rank := range l.Ranks {
				own := l.Plan(rank)
				for _, s := range own.Calls[0] {
					if s.Action == plan.Put {
						sent[rank] += s.Bytes
					}
					if s.Action == plan.Combine {
						sources, targets := own.Operands(&s)
						if sources[0].Rank != rank {
							sent[sources[0].Rank] += s.Bytes
						}
						sent[rank] += s.Bytes * len(slices.DeleteFunc(slices.Clone(targets), func(p plan.Place) bool { return p.Rank == rank }))
					}
				}
			}
			if most := slices.Max(sent); most < bytes || most > 2*bytes {
				t.Errorf("%d hosts, %s of %d bytes: the ranks send %v", hosts, l.Algorithm, bytes, sent)
			}
		}
	}
}

// That is at most one of each for 4 MiB.
func TestAGibibyteTakesFewGridBarriersAndFences(t *testing.T) {
	for hosts := 1; hosts <= 2; hosts++ {
		for _, kind := range plan.Kinds {
			for _, inPlace := range []bool{false, true} {
				l := onGPUs(hosts, kind, 1<<30, inPlace)
				if fences, barriers := maxOf(l, doFence), maxOf(l, doMeet); max(fences, barriers) > 256 {
					t.Errorf("%d hosts, %s by %s, in place %v: %d fences, %d barriers", hosts, kind, l.Algorithm, inPlace, fences, barriers)
				}
			}
		}
	}
}

func TestACallFlushesTheQueuesThatItPostedToAndNoOthers(t *testing.T) {
	for _, kind := range plan.Kinds {
		for _, bytes := range []int{1 << 10, 64 << 20} {
			unflushed := map[[2]uint64]bool{}
			for _, s := range kernelSteps(onGPUs(4, kind, bytes, false), 8) {
				switch queue := [2]uint64{s.Context, s.Peer}; {
				case (s.Action == doPut || s.Action == doRaise) && s.Context != inWindow:
					unflushed[queue] = true
				case s.Action == doFlush && !unflushed[queue]:
					t.Errorf("%s of %d bytes flushes the idle queue %v", kind, bytes, queue)
				case s.Action == doFlush:
					delete(unflushed, queue)
				}
			}
			if len(unflushed) > 0 {
				t.Errorf("%s of %d bytes leaves %v unflushed", kind, bytes, unflushed)
			}
		}
	}
}

func TestTheCountsInTheManual(t *testing.T) {
	for _, c := range []struct {
		kind                    plan.Kind
		bytes, fences, barriers int
	}{{plan.AllReduce, 1 << 10, 1, 2}, {plan.AllReduce, 1 << 30, 2, 1}, {plan.Broadcast, 1 << 30, 2, 1}, {plan.SendRecv, 1 << 30, 128, 128}} {
		l := onGPUs(1, c.kind, c.bytes, c.kind == plan.SendRecv)
		if fences, barriers := maxOf(l, doFence), maxOf(l, doMeet); fences != c.fences || barriers != c.barriers {
			t.Errorf("%d fences and %d barriers, want %+v", fences, barriers, c)
		}
	}
}

func TestALongAllReduceBetweenHostsTakesEveryContextOfEveryGPU(t *testing.T) {
	l := onGPUs(2, plan.AllReduce, 1<<30, false)
	for rank := range l.Ranks {
		var sent [stripes]int
		for _, s := range kernelSteps(l, rank) {
			if s.Action == doPut && int(s.Peer) == (rank+8)%16 {
				sent[s.Context] += int(s.Bytes)
			} else if s.Action == doPut {
				t.Fatalf("rank %d leaves its rail for rank %d", rank, s.Peer)
			}
		}
		if want := 1 << 30 / 8 / stripes; slices.Min(sent[:]) != want || slices.Max(sent[:]) != want {
			t.Errorf("rank %d sends %v bytes by context, want %d on each", rank, sent, want)
		}
	}
}
