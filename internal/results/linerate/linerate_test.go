package linerate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/results"
)

// ranksOn takes a word for each rank: the letter of its host, and the number of its NIC. A NIC carries 50 GB/s, or half if it is marked with "/".
func ranksOn(words string) (ranks []results.Rank) {
	for rank, word := range strings.Fields(words) {
		rate, group := 400/float64(1+strings.Count(word, "/")), rank%2
		ranks = append(ranks, results.Rank{Host: word[:1], Group: &group, NIC: &results.NIC{Name: word[1:], GbitPerS: &rate, LinkLayer: "InfiniBand"}})
		ranks[rank].NIC.Virtual = strings.HasSuffix(word, "v")
		if strings.HasSuffix(word, "?") {
			ranks[rank].NIC.GbitPerS = nil
		}
	}
	return ranks
}

func TestShare(t *testing.T) {
	const twoHosts, twoHostsOneNIC = "a0 a1 a2 a3 b0 b1 b2 b3", "a0 a0 a0 a0 b0 b0 b0 b0"
	zero := 0
	for _, c := range []struct {
		ranks, test string
		gbPerS      float64
		change      func(*results.Row)
		want        string
	}{
		{"a0 b0", "bw", 45, nil, "0.9"},
		{"a0 b0/", "bw", 20, nil, "0.8"},
		{"a0 b0?", "bw", 20, nil, "none"},
		{"a0 b0", "bw", 60, nil, "1.2"},
		{"a0v b0v", "bw", 60, nil, "none"},
		{"a0v b0v", "bw", 45, nil, "0.9"},
		{"a0 b0", "bw", 90, func(r *results.Row) { r.Options.Bidirectional = true }, "0.9"},
		{"a0 b0", "bw", 1, func(r *results.Row) { r.Metric = results.LocalCompletion }, "none"},
		{"a0 a1", "bw", 45, nil, "0.9"},
		{"a0 a0", "bw", 45, nil, "none"},
		{"a0 a0", "bw", 60, nil, "1.2"},
		{"a0 a1", "bw", 45, func(r *results.Row) { r.Provider = "sysv/memory" }, "none"},
		{"a0 a1", "bw", 45, func(r *results.Row) { r.Provider = "rc_mlx5/mlx5_0:1, cuda_ipc/cuda" }, "none"},
		{twoHosts, "bw", 100, func(r *results.Row) { r.Options.Traffic = "pairs" }, "0.5"},
		{twoHostsOneNIC, "bw", 90, func(r *results.Row) { r.Options.Traffic, r.Options.Bidirectional = "pairs", true }, "0.9"},
		{"a0 b0 c0 d0", "bw", 45, func(r *results.Row) { r.Options.Traffic = "incast" }, "0.9"},
		{"a0 b0 c0 d0", "bw", 100, func(r *results.Row) { r.Options.Traffic = "ring" }, "0.5"},
		{twoHosts, "bw", 100, func(r *results.Row) { r.Options.Traffic = "ring" }, "none"},
		{twoHosts, "bw", 90, func(r *results.Row) { r.Options.Traffic, r.Senders = "ring", []results.Sender{{Rank: 3}, {Rank: 7}} }, "0.9"},
		{twoHosts, "pairs", 25, func(r *results.Row) { r.Pair = &[2]int{1, 6} }, "0.5"},
		{twoHosts, "pairs", 90, func(r *results.Row) { r.Pair, r.Transport = &[2]int{1, 2}, "shm+ucx" }, "none"},
		// Between two hosts an array crosses once each way, whatever the bus bandwidth says.
		{twoHosts, "all_reduce", 180, nil, "0.9"},
		{twoHostsOneNIC, "all_reduce", 45, nil, "0.9"},
		{"a0 b0 c0 d0", "all_reduce", 30, nil, "0.9"},
		{twoHosts, "all_reduce", 90, func(r *results.Row) { r.Group = &zero }, "0.9"},
		{twoHosts, "all_reduce", 90, func(r *results.Row) { r.Options.MeasuredRanks = 4 }, "none"},
		{twoHosts, "all_gather", 200, nil, "0.5"},
		{twoHosts, "alltoall", 50, nil, "0.5"},
		{twoHosts, "broadcast", 100, nil, "0.5"},
		{"a0 b0 c0 d0", "gather", 40, func(r *results.Row) { r.Root = &zero }, "0.6"},
		{twoHosts, "sendrecv", 45, nil, "0.9"},
		{twoHosts, "alltoallv", 45, nil, "none"},
		{twoHosts, "barrier", 0, nil, "none"},
	} {
		rate, us := c.gbPerS*1e9, 1e3/c.gbPerS
		row := results.Row{Test: c.test, Transport: "ofi", Metric: results.SlowestRank, Bytes: 1e6, BytesPerS: &rate, TimeUS: results.Times{Mean: &us}}
		if c.test == "bw" {
			row.Metric = results.StreamIteration
		}
		if c.change != nil {
			c.change(&row)
		}
		got := "none"
		if share := linerate.Share(ranksOn(c.ranks), &row); share != nil {
			got = fmt.Sprintf("%.4g", *share)
		}
		if got != c.want {
			t.Errorf("%s %+v at %v GB/s on %s: %s, want %s", c.test, row.Options.Traffic, c.gbPerS, c.ranks, got, c.want)
		}
	}
}

func TestADetourOnOneHostIsNoDesign(t *testing.T) {
	var ranks []results.Rank
	for i, distance := range []string{"PIX", "SYS", "PHB", "SYS", "PIX", "SYS"} {
		ranks = append(ranks, results.Rank{Host: string(rune('a' + i/2)), GPU: &results.GPU{}, NIC: &results.NIC{Distance: distance}})
	}
	if got := strings.Join(linerate.ViaCPU(ranks), ","); got != ",SYS,,SYS,,SYS" {
		t.Error(got)
	}
}
