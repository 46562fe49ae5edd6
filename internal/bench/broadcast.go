package bench

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// roundSpec is the next round, as rank 0 has decided it. Without iterations it ends a size.
type roundSpec struct {
	series, iterations, batch int
	timed                     bool
	probes                    bool // of the hosts follow it
	expired                   bool // the plan's Duration is over
}

// broadcaster passes each roundSpec down a tree. It uses the transport rather than the job's own channel
// because that would put the ranks to sleep before each round, and a CPU that wakes is slow.
type broadcaster struct {
	comm     *gin.Comm
	window   *gin.Window
	children []int
	count    uint64
}

const (
	specBytes  = 32
	specSignal = 128
)

func newBroadcaster(comm *gin.Comm, job fabric.Job) (*broadcaster, error) {
	window, err := comm.Allocate(2 * specSignal)
	return &broadcaster{comm: comm, window: window, children: fabric.NewHostTree(job).Children()}, err
}

// announce returns rank 0's roundSpec on every rank. The barriers of a round, or the gathering of a
// row, keep the next one from overwriting this one too soon.
func (h *broadcaster) announce(o roundSpec) (roundSpec, error) {
	context, memory, words := h.comm.Context(0), h.window.Bytes(), binary.LittleEndian
	h.count++
	if h.comm.Rank() == 0 {
		words.PutUint64(memory, uint64(o.series))
		words.PutUint64(memory[8:], uint64(o.iterations))
		words.PutUint64(memory[16:], uint64(o.batch))
		_, _ = binary.Encode(memory[24:], words, []bool{o.timed, o.probes, o.expired}) // which fits
	} else if err := context.WaitSignal(h.window.At(specSignal), h.count); errors.Is(err, gin.ErrTimeout) {
		return o, fmt.Errorf("%w; rank 0 sends that signal to start the next round", err)
	} else if err != nil {
		return o, err
	}
	o = roundSpec{int(words.Uint64(memory)), int(words.Uint64(memory[8:])), int(words.Uint64(memory[16:])),
		memory[24] == 1, memory[25] == 1, memory[26] == 1}
	for _, child := range h.children {
		// Two posts, not a put with a signal, which a queue of one entry could not take.
		if err := context.Put(&gin.Op{Peer: child, Remote: h.window.At(0), Local: h.window.At(0), Bytes: specBytes}); err != nil {
			return o, err
		}
		if err := context.Signal(&gin.Op{Peer: child, Signal: gin.Inc(h.window.At(specSignal)), Flags: gin.Strong}); err != nil {
			return o, err
		}
	}
	return o, context.Flush()
}
