package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// Spec is one collective call. It is the same on every rank.
type Spec struct {
	Kind  Kind
	Ranks int
	Type  reduce.Type
	Op    reduce.Op
	// Count is in elements: of one block if the kind is Blocked, and otherwise of the array.
	Count   int
	Root    int
	InPlace bool
	Traffic *Traffic // of an alltoallv, or nil

	Algorithm    Algorithm // empty for the cheapest in the cost model
	BetweenHosts Algorithm // likewise, the one that TwoLevel runs on each rail
	// Mapped says that every rank can load and store in every other's window.
	Mapped bool
	// Hosts, if not nil, says which can. On sets both.
	Hosts *Hosts
	// Rails says that between hosts only ranks with the same place on theirs can reach each other. Such hosts are
	// of one size, their ranks are consecutive, and the algorithm is that of OnRails.
	Rails bool
	OnGPU bool // a kernel executes the plan
	// Strong has a strong signal follow each put, where otherwise a weak one rides on it.
	Strong bool
	// FlushEvery, if not 0, is how many queue entries may be posted without checking credits.
	FlushEvery int

	railsAtOnce int // of the two-level collective that this is a rail of
	testTuning  *tuning
}

// LargestArray keeps sums of offsets from overflowing.
const LargestArray = 1 << 46

// Check says what is wrong with a spec.
func (s Spec) Check() error {
	switch {
	case !slices.Contains(Kinds, s.Kind):
		return fmt.Errorf("unknown collective %q", s.Kind)
	case int(s.Type) >= len(reduce.TypeNames) || int(s.Op) >= len(reduce.OpNames):
		return errors.New("unknown type or op")
	case s.Root < 0 || s.Root >= s.Ranks:
		return fmt.Errorf("there is no root %d among %d ranks", s.Root, s.Ranks)
	case s.Count < 0 || s.Count > LargestArray/s.Type.Size()/s.blocks():
		return fmt.Errorf("a collective cannot have %d elements", s.Count)
	case s.Algorithm != "" && !slices.Contains(s.Kind.Algorithms(), s.Algorithm):
		return fmt.Errorf("%s has no algorithm %q, only %q", s.Kind, s.Algorithm, s.Kind.Algorithms())
	}
	return nil
}

func (s Spec) blocks() int {
	if s.Kind.Blocked() {
		return s.Ranks
	}
	return 1
}

// BlockBytes is Count in bytes.
func (s Spec) BlockBytes() int { return s.Count * s.Type.Size() }

// ArrayBytes is the size of the larger buffer.
func (s Spec) ArrayBytes() int {
	if !s.Kind.Uneven() {
		return s.BlockBytes() * s.blocks()
	}
	return s.maxTraffic()
}

// Shares gives the bytes that a rank of an alltoallv sends to the rank that is d after it, by d. As in
// nccl-tests they grow with d, and are multiples of 16. In place a rank must get as much from a peer as
// it gives, so there they grow with the shorter way round. In both of rank r's buffers the blocks lie in
// the order of the peers r, r+1, r+2 and so on.
func (s Spec) Shares() []int {
	weights, sum := make([]int, s.Ranks), 0
	for d := range weights {
		weights[d] = d
		if s.InPlace {
			weights[d] = min(d, s.Ranks-d)
		}
		sum += weights[d]
	}
	if sum == 0 {
		weights[0], sum = 1, 1
	}
	for d := range weights {
		bytes := s.BlockBytes() * s.Ranks * weights[d] / sum
		if s.Traffic != nil {
			bytes = int(s.Traffic.Uniform*float64(s.BlockBytes()) + (1-s.Traffic.Uniform)*float64(bytes))
		}
		weights[d] = bytes &^ 15
	}
	return weights
}
