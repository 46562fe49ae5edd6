package run

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Pairs measures every pair of ranks or hosts.
type Pairs struct {
	pairs.Options
	Memory   memdomain.Kind // Host or Device, or empty for that of GPUs where there are any
	GPUBytes int            // in place of Bytes there

	tell func(pairs.Findings) // if not nil
}

func (p Pairs) validate(job fabric.Job) error {
	switch {
	case job.Size() == 1:
		return Usagef("pairs needs at least 2 ranks")
	case len(p.Members(job)) == 1:
		return Usagef("--between hosts needs 2 hosts, but all ranks are on %s", text.Printable(job.Host(0)))
	}
	return nil
}

// triesGPU follows the benchmarks: naming a host's transport or an interface measures the host.
func (p Pairs) triesGPU(r *rank) bool {
	return p.Memory == memdomain.Device || p.Memory == "" && r.Transport.IsAuto() && r.Interface == ""
}

// openGPU gives nil on every rank if the host is to be measured.
func (p Pairs) openGPU(r *rank) (*gpu.Session, ownGPU, error) {
	if !p.triesGPU(r) {
		return nil, ownGPU{}, nil
	}
	own := pickGPU(r.job)
	var id string
	if own.device != nil {
		id = r.job.Host(r.job.Rank()) + own.device.UUID
	}
	type finding struct{ Some, Shared bool }
	found, err := fabric.AllReduce(r.job, id, func(all []string) finding {
		var ids []string
		for _, rank := range p.Members(r.job) {
			ids = append(ids, all[rank])
		}
		slices.Sort(ids)
		return finding{cmp.Or(all...) != "", len(slices.Compact(slices.Clone(ids))) < len(ids)}
	})
	if err != nil {
		return nil, own, err
	}
	absent := gpu.Agree(r.job, own.absent)
	if absent == nil && found.Shared && p.Memory == "" {
		absent = errors.New("ranks share a GPU, and those pairs would be unlike the rest")
	}
	if absent != nil && p.Memory == "" {
		if found.Some {
			r.recorder.Warn(fmt.Sprint("pairs use host memory: ", absent))
		}
		return nil, ownGPU{}, r.job.Err()
	} else if absent != nil {
		return nil, own, fmt.Errorf("--mem_type device: %w", absent)
	}
	session, err := gpu.OpenForMemory(r.job, own.device)
	return session, own, err
}

func (p Pairs) survey(r *rank) (found pairs.Findings, err error) {
	session, own, err := p.openGPU(r)
	if err != nil {
		return found, err
	}
	domain, err := r.openForMemory(r.Transport.host(), session)
	if err != nil {
		return found, err
	}
	setup := pairs.Setup{Job: r.job, Domain: fabricOf(domain)}
	if session != nil {
		p.Bytes = p.GPUBytes
		setup.GPU = &pairs.GPU{Session: session, Copies: r.Transport.IsAuto(), Required: p.Memory == memdomain.Device}
	}
	err = r.using(domain, func(domain *transport.Domain) error {
		runtime.GOMAXPROCS(2)
		setup.Clock = sys.MeasureClock()
		here, err := place(r.job, 1, setup.Clock, own, r.recorder)
		if err != nil {
			return err
		}
		if err := sys.CheckMemory(2 * int64(p.Bytes) * int64(here.MachineMates)); err != nil {
			return err
		}
		if err := r.begin(domain.Describe().Name); err != nil {
			return err
		}
		setup.CPU, setup.SharesCPU, setup.Ranks = here.CPUs[0], here.SharesCPU, r.recorder.ranks()
		found, err = pairs.Run(setup, p.Options, r.recorder)
		return err
	})
	if err != nil {
		return found, err
	}
	return found, session.Close()
}

func (p Pairs) run(r *rank) error {
	found, err := p.survey(r)
	if p.tell != nil {
		p.tell(found)
	}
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
