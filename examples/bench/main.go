// Command bench is a benchmark of one's own: rank 0 gathers a block from every other rank, in a number of slices.
// It also works in a module of your own. Try: go run ./examples/bench --np 3 --slices 8
package main

import (
	"errors"
	"flag"

	"github.com/ginbench/ginbench/bench"
	"github.com/ginbench/ginbench/gin"
)

var slices = flag.Int("slices", 4, "gets for each block")

func main() {
	bench.Main(bench.Benchmark{Name: "fetch", Summary: "Time to fetch a block from every other rank.",
		Flags: flag.CommandLine, MinBytes: 4 << 10, MaxBytes: 1 << 20, Cases: cases})
}

func cases(job bench.Job) (all []bench.Case, err error) {
	if job.Ranks < 2 || *slices < 1 {
		return nil, errors.New("it takes two ranks and one slice, or more")
	}
	for _, size := range job.Sizes {
		for _, variant := range []string{"at once", "in turn"} {
			f := fetch{size, variant == "in turn"}
			all = append(all, bench.Case{Variant: variant, Bytes: (job.Ranks - 1) * size, Messages: (job.Ranks - 1) * *slices,
				WindowBytes: job.Ranks * size, Run: f.run, Check: f.check})
		}
	}
	return all, nil
}

// fetch brings the start of each peer's window to that peer's place in rank 0's.
type fetch struct {
	size   int
	inTurn bool
}

func (f fetch) run(b *bench.B) error {
	if b.Comm.Rank() != 0 {
		return nil
	}
	for b.Loop() {
		for peer := 1; peer < b.Comm.Size(); peer++ {
			for i := range *slices {
				from, to := f.size*i / *slices, f.size*(i+1) / *slices
				get := gin.Op{Peer: peer, Remote: b.Window.At(from), Local: b.Window.At(peer*f.size + from), Bytes: to - from}
				if err := b.Context.Get(&get); err != nil {
					return err
				}
			}
			if f.inTurn || peer == b.Comm.Size()-1 {
				if err := b.Context.Flush(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (f fetch) check(b *bench.B) (err error) {
	for peer := 0; peer < b.Comm.Size() && b.Comm.Rank() == 0 && err == nil; peer++ {
		err = b.Expect(peer*f.size, f.size, peer, 0)
	}
	return err
}
