package run

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// schedule is what an acceptance will measure, and how long that should take.
type schedule struct {
	hostCount, ranks int
	rails            Split // zero where the ranks form no rails
	onGPU            bool
	sizes            []int
	largest          int // that may be added on GPUs, or 0
	duration         time.Duration
}

// room is what a rank has for the buffers of a collective.
type room struct {
	Machine      string
	Host, Device int64 // free bytes; Device is 0 without a GPU
}

// plan is collective. It refuses a size that does not fit, before anything is measured.
func (a *Accept) plan(r *rank) error {
	own := room{Machine: cmp.Or(sys.BootID(), a.own), Host: sys.FreeMemory()}
	if device := a.Collectives[0].intendedGPU(r).device; device != nil {
		session, err := gpu.OpenForMemory(r.job, device)
		if err != nil {
			return err
		}
		free, err := session.FreeMemory()
		if err != nil {
			return err
		}
		own.Device = int64(free)
		defer func() { _ = session.Release() }() // a later stage meets whatever is wrong with the GPU
	}
	smallest, err := fabric.AllReduce(r.job, own, func(all []room) room {
		smallest, ranks := room{Host: math.MaxInt64, Device: math.MaxInt64}, map[string]int64{}
		for _, one := range all {
			ranks[one.Machine]++
		}
		for _, one := range all {
			smallest.Host, smallest.Device = min(smallest.Host, one.Host/ranks[one.Machine]), min(smallest.Device, one.Device)
		}
		return smallest
	})
	if err != nil {
		return err
	}
	byHost := ranksByHost(r.job)
	a.schedule = schedule{hostCount: len(byHost), ranks: r.job.Size(), rails: railsOf(byHost), onGPU: smallest.Device > 0,
		sizes: a.Collectives[0].Plan.Sizes, duration: a.Pairs.Duration}
	if a.onGPU && a.Saturate { // an input and an output, and a third as much again for NCCL
		a.largest = 1 << int(math.Log2(float64(smallest.Device)*3/8))
	}
	size := slices.Max(a.sizes)
	needed, free := 2*int64(size), smallest.Device
	if !a.onGPU {
		needed, free = a.hostBytes(size), smallest.Host
	}
	if needed <= free {
		return nil
	}
	err = fmt.Errorf("-e/--maxbytes %s does not fit: each rank needs %d bytes of memory, and one has %d", units.Size(int64(size)), needed, free)
	if r.job.Rank() > 0 {
		err = fmt.Errorf("%w: %w", err, launch.ErrReportedByPeer)
	}
	return UsageError{err}
}

func (a *Accept) hostBytes(size int) (largest int64) {
	for _, c := range a.Collectives {
		b := collective.Benchmark{Engine: collective.Host{}, Spec: plan.Spec{Kind: c.Kind, Ranks: a.ranks, Type: c.Types[0], Op: c.Ops[0]}}
		largest = max(largest, int64(b.Needs(size).WindowBytes))
	}
	return largest
}

// railsOf is zero where a rail would be the whole job or a single rank, or the ranks are spread unevenly.
func railsOf(hosts [][]int) Split {
	for _, split := range []Split{{"MOD", len(hosts[0])}, {"DIV", len(hosts)}} {
		if len(hosts) > 1 && len(hosts[0]) > 1 && !slices.ContainsFunc(hosts, func(ranks []int) bool {
			for place, rank := range ranks {
				if split.colour(rank) != place {
					return true
				}
			}
			return len(ranks) != len(hosts[0])
		}) {
			return split
		}
	}
	return Split{}
}

func (s schedule) sizesOf(byRail bool) []int {
	ranks := s.ranks
	if byRail {
		ranks = s.hostCount
	}
	if large := min(expect.SaturatingSize(ranks), s.largest); large > slices.Max(s.sizes) {
		return append(slices.Clone(s.sizes), large)
	}
	return s.sizes
}

func (s schedule) stages() (all []results.Stage) {
	for _, name := range []results.StageName{results.StageDoctor, results.StagePairs, results.StageCheck, results.StageCollectives, results.StageRails, results.StageWatch} {
		if name != results.StageRails || s.rails != (Split{}) {
			all = append(all, results.Stage{Name: name, ExpectedS: s.expected(name).Seconds()})
		}
	}
	return all
}

// expected is an estimate for sound hosts. An exchange on the control channel is allowed a microsecond for every
// thousand bytes, of which rank 0 sends each rank a few for every rank.
func (s schedule) expected(stage results.StageName) time.Duration {
	exchange := time.Millisecond + time.Duration(4*s.ranks*s.ranks)
	opening, round := 40*exchange+time.Second/4, 2*exchange+60*time.Millisecond
	switch stage {
	case results.StageDoctor:
		return time.Second + 2*exchange
	case results.StageCheck:
		return 5*time.Second + 300*exchange
	case results.StagePairs, results.StageWatch:
		partners := s.hostCount - 1
		if s.hostCount > pairs.MaxForAllPairs {
			partners = pairs.SampledRounds
		}
		const references = 10
		cycle := time.Duration(partners+s.ranks/s.hostCount+references) * round
		if stage == results.StageWatch {
			cycle = max(cycle, s.duration)
		}
		return opening + cycle
	}
	sizes := s.sizesOf(stage == results.StageRails)
	each := opening + time.Duration(len(sizes))*time.Second/3
	if s.onGPU { // NCCL starts, and the host fills and checks the largest array at a gigabyte in two seconds
		each += 15*time.Second + 2*time.Duration(slices.Max(sizes))
	}
	return 3 * each
}
