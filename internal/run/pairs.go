package run

import (
	"runtime"

	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Pairs measures every pair of ranks or hosts.
type Pairs struct{ pairs.Options }

func (p Pairs) validate(job fabric.Job) error {
	switch {
	case job.Size() == 1:
		return Usagef("pairs needs at least 2 ranks")
	case len(p.Members(job)) == 1:
		return Usagef("--between hosts needs 2 hosts, but all ranks are on %s", format.Printable(job.Host(0)))
	}
	return nil
}

func (p Pairs) run(r *rank) error {
	var found pairs.Findings
	err := r.onHostTransport(false, func(domain *transport.Domain) error {
		runtime.GOMAXPROCS(2)
		clock := sys.MeasureClock()
		here, err := place(r.job, 1, clock, ownGPU{}, r.recorder)
		if err != nil {
			return err
		}
		if err := sys.CheckMemory(2 * int64(p.Bytes) * int64(here.MachineMates)); err != nil {
			return err
		}
		if err := r.begin(domain.Describe().Name); err != nil {
			return err
		}
		setup := pairs.Setup{Job: r.job, Domain: fabricOf(domain), Clock: clock, CPU: here.CPUs[0], SharesCPU: here.SharesCPU, Ranks: r.recorder.ranks()}
		found, err = pairs.Run(setup, p.Options, r.recorder)
		return err
	})
	switch {
	case err != nil:
		return err
	case found.WrongData != nil:
		return resultError{found.WrongData}
	case found.Suspects > 0:
		return errSuspect
	}
	return nil
}
