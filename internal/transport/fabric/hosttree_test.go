package fabric_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// placed is a job that knows only where its ranks are.
type placed struct {
	fabric.Job
	rank  int
	hosts []int
}

func (p placed) Rank() int            { return p.rank }
func (p placed) Size() int            { return len(p.hosts) }
func (p placed) Host(rank int) string { return fmt.Sprint(p.hosts[rank]) }

func forRandomHosts(check func(hosts []int, trees []fabric.HostTree)) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		hosts, count := make([]int, 1+random.IntN(40)), 1+random.IntN(12)
		for rank := range hosts {
			hosts[rank] = random.IntN(count)
		}
		trees := make([]fabric.HostTree, len(hosts))
		for rank := range trees {
			trees[rank] = fabric.NewHostTree(placed{rank: rank, hosts: hosts})
		}
		check(hosts, trees)
	}
}

func keepsToOneRail(hosts []int, a, b int) bool {
	return hosts[a] == hosts[b] || slices.Index(hosts, hosts[a]) == a && slices.Index(hosts, hosts[b]) == b
}

func TestABarrierHearsFromAllAndKeepsToOneRail(t *testing.T) {
	forRandomHosts(func(hosts []int, trees []fabric.HostTree) {
		type signal struct{ from, to, number int }
		sent, raised := map[signal]uint64{}, map[[2]int]bool{}
		steps, heard := make([][]fabric.BarrierStep, len(hosts)), make([]uint64, len(hosts)) // a bit for each rank
		for rank, tree := range trees {
			steps[rank], heard[rank] = tree.Barrier(), 1<<rank
		}
		for moved := true; moved; {
			moved = false
			for rank := range steps {
				if len(steps[rank]) == 0 {
					continue
				}
				s := steps[rank][0]
				if s.Waits {
					awaited := signal{s.Peer, rank, s.Signal}
					if sent[awaited] == 0 {
						continue
					}
					heard[rank] |= sent[awaited]
					delete(sent, awaited)
				} else {
					if raised[[2]int{s.Peer, s.Signal}] || s.Signal >= fabric.BarrierSignals(len(hosts)) || !keepsToOneRail(hosts, rank, s.Peer) {
						t.Fatalf("on hosts %v, rank %d has the step %+v", hosts, rank, s)
					}
					raised[[2]int{s.Peer, s.Signal}], sent[signal{rank, s.Peer, s.Signal}] = true, heard[rank]
				}
				steps[rank], moved = steps[rank][1:], true
			}
		}
		for rank := range steps {
			if len(steps[rank]) > 0 || len(sent) > 0 || heard[rank] != 1<<len(hosts)-1 {
				t.Fatalf("on hosts %v, rank %d has %v left and has heard from %b; not awaited: %v", hosts, rank, steps[rank], heard[rank], sent)
			}
		}
	})
}

func TestABroadcastReachesEachRankOnceAndKeepsToOneRail(t *testing.T) {
	forRandomHosts(func(hosts []int, trees []fabric.HostTree) {
		reached := []int{0}
		for i := 0; i < len(reached); i++ {
			for _, child := range trees[reached[i]].Children() {
				if slices.Contains(reached, child) || !keepsToOneRail(hosts, reached[i], child) {
					t.Fatalf("on hosts %v, rank %d sends to %d", hosts, reached[i], child)
				}
				reached = append(reached, child)
			}
		}
		if len(reached) != len(hosts) {
			t.Fatalf("on hosts %v, only %v are reached", hosts, reached)
		}
	})
}

func TestTheFirstToGiveUpAtABarrierWaitsForTheLateRank(t *testing.T) {
	forRandomHosts(func(hosts []int, trees []fabric.HostTree) {
		for late := 0; late < len(hosts) && len(hosts) > 1; late += 3 {
			steps, sent := make([][]fabric.BarrierStep, len(hosts)), map[[2]int]bool{}
			for rank, tree := range trees {
				if rank != late {
					steps[rank] = tree.Barrier()
				}
			}
			for moved := true; moved; {
				moved = false
				for rank, left := range steps {
					if len(left) > 0 && (!left[0].Waits || sent[[2]int{rank, left[0].Signal}]) {
						if !left[0].Waits {
							sent[[2]int{left[0].Peer, left[0].Signal}] = true
						}
						steps[rank], moved = left[1:], true
					}
				}
			}
			shortest := map[bool]time.Duration{true: time.Hour, false: time.Hour} // by whether the wait is for the late rank
			for _, left := range steps {
				if len(left) > 0 {
					right := left[0].Peer == late
					shortest[right] = min(shortest[right], left[0].Patience(time.Second))
				}
			}
			if shortest[true] >= shortest[false] {
				t.Fatalf("on hosts %v, rank %d is named after %v, and another after %v", hosts, late, shortest[true], shortest[false])
			}
		}
	})
}
