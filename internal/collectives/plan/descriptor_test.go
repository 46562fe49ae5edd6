package plan

import (
	"slices"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

func TestEveryDescriptorIsComplete(t *testing.T) {
	for _, d := range collectives() {
		if d.summary == "" || len(d.examples) == 0 || d.shape == 0 || d.busFactor == nil || len(d.implementations) == 0 {
			t.Errorf("%s lacks a summary, examples, a shape, a bus factor or algorithms", d.kind)
		}
		if slices.Contains(d.kind.Algorithms(), TwoLevel) != (d.betweenHosts != nil) {
			t.Errorf("%s needs both a two-level algorithm and flat ones for it, or neither", d.kind)
		}
	}
	if len(descriptors) != len(Kinds) {
		t.Errorf("a collective is described twice: %v", Kinds)
	}
}

func TestBandwidthsAreThoseOfNCCLTests(t *testing.T) {
	want := map[Kind][2]float64{ // for 4 ranks and a count of 64 bytes
		AllReduce: {64, 96}, Broadcast: {64, 64}, Reduce: {64, 64}, SendRecv: {64, 64}, Hypercube: {192, 192}, Barrier: {0, 0},
		AllGather: {256, 192}, ReduceScatter: {256, 192}, AllToAll: {256, 192}, Gather: {256, 192}, Scatter: {256, 192},
		AllToAllV: {240, 180}, // its shares are rounded down to 32, 80 and 128
	}
	for _, kind := range Kinds {
		spec := Spec{Kind: kind, Ranks: 4, Type: reduce.Uint8}
		if kind.HasData() {
			spec.Count = 64
		}
		if algorithm, bus := spec.BandwidthBytes(); [2]float64{algorithm, bus} != want[kind] {
			t.Errorf("%s counts %v and %v bytes, want %v", kind, algorithm, bus, want[kind])
		}
	}
}
