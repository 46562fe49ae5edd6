package executor

import (
	"unsafe"

	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// blockBytes of each operand are worked on at a time, so that the sum stays in the first cache.
const blockBytes = 8 << 10

type combination struct {
	sources, targets []unsafe.Pointer
	divides          bool
}

func (e *Executor) combine(c *combination, bytes int) {
	last := len(c.sources) - 1
	for at := 0; at < bytes; at += blockBytes {
		length := min(blockBytes, bytes-at)
		sum, targets := unsafe.Add(c.sources[0], at), c.targets
		for i := 1; i <= last; i++ {
			to := unsafe.Pointer(e.partial) // a target may be a source that has yet to be read
			if i == last {
				to, targets = unsafe.Add(targets[0], at), targets[1:]
			}
			e.reducer(to, sum, unsafe.Add(c.sources[i], at), length)
			sum = to
		}
		if c.divides {
			reduce.Divide(e.plan.Type, sum, length, e.plan.Ranks)
		}
		for _, target := range targets {
			move(unsafe.Add(target, at), sum, length)
		}
	}
}
