package bench

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
)

// Counters says how far a rank's NIC counters move from Start to Stop.
type Counters interface {
	Start()
	Stop() portstats.Reading
}

// startCounters comes before a stage's first round, whose barrier keeps it out of every rank's timing. Rows that take
// turns share one reading: the kernel refreshes counters less often than rounds change.
func (r *runner) startCounters(row results.Row) {
	if r.rounds == 0 && r.Counters == nil {
		if watch := r.watchFor(row); watch != nil {
			r.Counters = watch
		}
	}
	if r.Counters != nil {
		r.Counters.Start()
	}
}

func (r *runner) watchFor(row results.Row) *portstats.Watch {
	switch handle := (*fabric.Handle)(r.Domain); {
	case row.Transport == "":
		return portstats.Of(handle.Job(), handle.Domain())
	case row.Metric != results.CallTime: // a back end, with a network of its own
		return portstats.OfHost(handle.Job())
	}
	return nil
}

func (r *runner) stopCounters() (reading portstats.Reading) {
	if r.Counters != nil {
		fabric.DriveDuring(func() { reading = r.Counters.Stop() }, r.keepMoving)
	}
	return reading
}

func countersOf(summaries []rankSummary) portstats.Reading {
	readings := make([]portstats.Reading, len(summaries))
	for rank := range summaries {
		readings[rank] = summaries[rank].Counters
	}
	return portstats.Join(readings...)
}

// warnOfCounters gives one example, since a large job may have thousands.
func (r *runner) warnOfCounters(summaries []rankSummary) {
	if blind := countersOf(summaries).Blind; len(blind) == 1 {
		r.observer.Warn(blind[0])
	} else if len(blind) > 1 {
		r.observer.Warn(fmt.Sprintf("%s; in all, %d counters cannot show errors", blind[0], len(blind)))
	}
}
