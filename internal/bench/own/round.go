package own

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// Round is what bench.B shows.
type Round struct {
	kernel.Round
	Comm    *gin.Comm
	Context *gin.Context
	Window  *gin.Window

	suite  *Suite
	filled int          // bytes
	laps   *kernel.Laps // nil outside Run, and once the loop has ended
	// The iterations that are left, in this batch and after it:
	inBatch, later int
}

// Loop is small enough to be inlined, so that within a batch it costs what a counted loop does.
func (r *Round) Loop() bool {
	r.inBatch--
	return r.inBatch >= 0 || r.nextBatch()
}

func (r *Round) nextBatch() bool {
	if r.laps == nil {
		return false
	}
	r.laps.Mark()
	batch := min(r.later, r.Batch)
	if r.inBatch, r.later = batch-1, r.later-batch; batch == 0 {
		r.laps = nil
	}
	return batch > 0
}

type caseKernel struct {
	Case
	round Round
}

func (k *caseKernel) Prepare(round kernel.Round) error {
	r := &k.round
	r.Round = round
	for i := range Signals {
		r.Context.Counter(i).Reset()
		if err := r.Context.ResetSignal(r.Context.SignalAt(i)); err != nil {
			return err
		}
	}
	if k.Check != nil {
		if err := r.fill(k.WindowBytes); err != nil {
			return err
		}
	}
	if k.Case.Prepare == nil {
		return nil
	}
	return r.call(inPrepare, k.Case.Prepare)
}

func (k *caseKernel) Run(round kernel.Round, laps *kernel.Laps) error {
	r := &k.round
	r.laps, r.inBatch, r.later = laps, 0, round.Iterations
	err := r.call(inRun, k.Case.Run)
	unfinished := r.laps != nil
	r.laps, r.inBatch = nil, 0
	if err == nil && unfinished && (len(laps.Ticks()) > 0 || r.Comm.Rank() == 0) {
		return errors.New("the benchmark's Run returned before b.Loop was false; rank 0 must loop, and no rank may leave the loop early")
	}
	return err
}

type checkedKernel struct{ *caseKernel }

func (k checkedKernel) Verify(kernel.Round) error {
	k.round.suite.scratch.loaded = nil
	err := k.round.call(inCheck, k.Check)
	if described := failure.Described(nil); errors.As(err, &described) {
		return err
	}
	return failure.Mark(results.FailureWrongData, err)
}

// chunkBytes is how much goes to or from a GPU at once.
const chunkBytes = 1 << 20

// scratch is shared by all cases, since one runs at a time.
type scratch struct {
	chunk    []byte
	loaded   []byte // the part of it that holds the GPU's memory from loadedAt on
	loadedAt int
	expected [4096]byte
}

func (r *Round) fill(length int) error {
	pattern, device, s := kernel.NewPattern(r.Comm.Rank(), 0, r.Number), r.suite.Device, &r.suite.scratch
	r.filled, s.loaded = length, nil
	if device == nil {
		pattern.FillFrom(r.Window.Bytes()[:length], 0)
		return nil
	}
	if s.chunk == nil {
		s.chunk = make([]byte, chunkBytes)
	}
	for offset := 0; offset < length; offset += chunkBytes {
		chunk := s.chunk[:min(chunkBytes, length-offset)]
		pattern.FillFrom(chunk, offset)
		if err := device.write(offset, chunk); err != nil {
			return err
		}
	}
	return nil
}

// view gives some of the window from an offset on.
func (r *Round) view(offset int) ([]byte, error) {
	device, s := r.suite.Device, &r.suite.scratch
	if device == nil {
		return r.Window.Bytes()[offset:r.filled], nil
	}
	if offset < s.loadedAt || offset >= s.loadedAt+len(s.loaded) {
		s.loaded, s.loadedAt = s.chunk[:min(chunkBytes, r.filled-offset)], offset
		if err := device.read(offset, s.loaded); err != nil {
			s.loaded = nil
			return nil, failure.Mark(results.FailureOther, err)
		}
	}
	return s.loaded[offset-s.loadedAt:], nil
}

// Expect is that of bench.B.
func (r *Round) Expect(offset, length, rank, rankOffset int) error {
	if min(offset, length, rank, rankOffset) < 0 || length > r.filled-max(offset, rankOffset) || rank >= r.Comm.Size() {
		return failure.Mark(results.FailureOther, fmt.Errorf("cannot expect %d bytes at offset %d from offset %d of rank %d: %d ranks have filled %d bytes each",
			length, offset, rankOffset, rank, r.Comm.Size(), r.filled))
	}
	pattern := kernel.NewPattern(rank, 0, r.Number)
	for done := 0; done < length; {
		actual, err := r.view(offset + done)
		if err != nil {
			return err
		}
		expected := r.suite.scratch.expected[:min(len(r.suite.scratch.expected), len(actual), length-done)]
		pattern.FillFrom(expected, rankOffset+done)
		if string(expected) != string(actual[:len(expected)]) {
			i := 0
			for expected[i] == actual[i] {
				i++
			}
			return failure.WrongDataf("wrong data at offset %d of the window: expected %#02x from offset %d of rank %d, actual %#02x",
				offset+done+i, expected[i], rankOffset+done+i, rank, actual[i])
		}
		done += len(expected)
	}
	return nil
}
