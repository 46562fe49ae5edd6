package collective

import (
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
)

// MulSum is the name of a sum whose inputs are first multiplied by Scalar, as NCCL's PreMulSum does.
const MulSum = "mulsum"

// Scalar is a rank's factor in a MulSum, as nccl-tests has it.
func Scalar(rank int) int { return 1 + rank%2 }

// Premultiplier is an Engine that honours Timing.Premultiply.
type Premultiplier interface{ CanPremultiply() bool }

// CanPremultiply implements Premultiplier.
func (Host) CanPremultiply() bool { return true }

// premultiplied is a hostCall whose plan sums the products. Out of place the input must not change, so it is
// kept aside, and only its products are in the window.
type premultiplied struct {
	*hostCall
	span     plan.Span
	original []byte
}

func newPremultiplied(c *hostCall, task Task) Call {
	p := premultiplied{c, task.Input(c.Rank), c.input}
	if !task.InPlace {
		p.original = make([]byte, len(c.input))
	}
	products, double := c.input, reduce.Doubler(task.Type)
	c.input, c.premultiply = p.original, func() {
		if Scalar(c.Rank) == 2 {
			double(products, p.original)
		} else if !task.InPlace {
			copy(products, p.original)
		}
	}
	return p
}

func (p premultiplied) inInput(offset int) bool {
	return p.span.Offset <= offset && offset < p.span.End()
}

func (p premultiplied) Write(rank, offset int, data []byte) error {
	if p.inInput(offset) {
		return kernel.HostMemory{Bytes: p.original}.Write(rank, offset-p.span.Offset, data)
	}
	return p.hostCall.Write(rank, offset, data)
}

func (p premultiplied) Read(rank, offset int, into []byte) error {
	if p.inInput(offset) {
		return kernel.HostMemory{Bytes: p.original}.Read(rank, offset-p.span.Offset, into)
	}
	return p.hostCall.Read(rank, offset, into)
}

func (p premultiplied) Once() error {
	p.premultiply()
	return p.Run()
}
