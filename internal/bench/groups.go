package bench

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// world keeps the groups of a split job in step, so that they are timed at the same time. It has a
// communicator of all ranks, over which rank 0 also announces the rounds.
type world struct {
	group    *fabric.Group
	comm     *gin.Comm
	signals  *gin.Window
	steps    []fabric.BarrierStep
	barriers uint64
	loads    uint64 // rounds under a load
	yield    bool
}

const (
	barrierSignalSpacing = 128
	maxBarrierSignals    = 32
)

func openWorld(domain *transport.Domain, group *fabric.Group, yield bool) (w *world, err error) {
	w = &world{group: group, steps: fabric.NewHostTree(group.Job).Barrier(), yield: yield}
	if err := group.Rejoin(); err != nil {
		return nil, err
	}
	if w.comm, err = gin.Open(domain, gin.Config{Contexts: 1, QueueDepth: 64, Yield: yield}); err != nil {
		return nil, err
	}
	w.signals, err = w.comm.Allocate(steadySignal(group.Job.Size()))
	return w, err
}

// barrier waits for all ranks, if the job is split. Unlike gin's, it keeps the group's transport moving as well: a
// peer may need that to finish a flush.
func (w *world) barrier(group *gin.Context) error {
	if w == nil {
		return nil
	}
	context := w.comm.Context(0)
	w.barriers++
	for _, step := range w.steps {
		var err error
		if signal := step.Signal * barrierSignalSpacing; step.Waits {
			err = w.awaitFor(step.Patience(w.patience()), signal, w.barriers, group.Flush)
			if errors.Is(err, errOthersLate) {
				err = fmt.Errorf("%w: rank %d of the job has not reached the barrier", err, step.Peer)
			}
		} else {
			err = context.Signal(&gin.Op{Peer: step.Peer, Signal: gin.Inc(w.signals.At(signal))})
		}
		if err != nil {
			return err
		}
	}
	return context.Flush()
}

var errOthersLate = errors.New("waited for the other ranks")

// patience is longer than the timeout, so that a group that is stuck can say where.
func (w *world) patience() time.Duration { return 2 * w.group.Timeout() }

func (w *world) await(signal int, wanted uint64, meanwhile func() error) error {
	return w.awaitFor(w.patience(), signal, wanted, meanwhile)
}

func (w *world) awaitFor(limit time.Duration, signal int, wanted uint64, meanwhile func() error) error {
	for began := time.Now(); ; {
		if count, err := w.comm.Context(0).ReadSignal(w.signals.At(signal)); err != nil || count >= wanted {
			return err
		}
		if err := meanwhile(); err != nil {
			return err
		}
		if err := w.group.Err(); err != nil {
			return err
		}
		if limit > 0 && time.Since(began) > limit {
			return fmt.Errorf("%w for %v", errOthersLate, w.patience())
		}
		w.pause()
	}
}

func (w *world) pause() {
	if w.yield {
		sys.Yield()
	} else {
		sys.Pause()
	}
}

func (w *world) close() error {
	if w == nil {
		return nil
	}
	if err := w.group.Rejoin(); err != nil {
		return err
	}
	return w.comm.Close()
}

// groupSubject is what a group's first rank tells rank 0 of a row. It depends on the group's size and hosts.
type groupSubject struct {
	Row        results.Row
	Collective *kernel.Collective
}

// rows gives a row for each group of several ranks, or the one row of a job that is not split, with the summaries that it comes from.
func (w *world) rows(s *series, summaries []rankSummary) iter.Seq2[results.Row, []rankSummary] {
	return func(yield func(results.Row, []rankSummary) bool) {
		if w == nil {
			yield(s.row(summaries), summaries)
			return
		} else if s.Row.Options.MeasuredRanks > 0 {
			yield(w.measuredRow(s, summaries))
			return
		}
		for _, colour := range w.group.Colours() {
			if len(w.group.Members(colour)) > 1 && !yield(w.row(s, colour, summaries)) {
				return
			}
		}
	}
}

func (w *world) row(s *series, colour int, summaries []rankSummary) (row results.Row, theirs []rankSummary) {
	members := w.group.Members(colour)
	for _, rank := range members {
		theirs = append(theirs, summaries[rank])
	}
	ofGroup := *s
	ofGroup.Row, ofGroup.Collective = theirs[0].Subject.Row, theirs[0].Subject.Collective
	row = ofGroup.row(theirs)
	row.Group = &colour
	if row.Straggler != nil {
		row.Straggler.Rank = members[row.Straggler.Rank]
	}
	return row, theirs
}
