package run

import (
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/mpi"
	"github.com/ginbench/ginbench/transport"
)

func (r *rank) openMPI() (*mpi.Session, error) {
	session, err := mpi.Open(r.job)
	if err == nil {
		r.recorder.addLibraries(map[string]string{session.Name: session.Version})
	}
	return session, err
}

func openMPICollectives(r *rank, _ Collective, _ *transport.Domain) (*collectiveBackEnd, error) {
	session, err := r.openMPI()
	if err != nil {
		return nil, err
	}
	if r.group != nil {
		if err := session.Split(r.group.Colour()); err != nil {
			return nil, err
		}
	}
	engine := mpi.Engine{Session: session}
	return &collectiveBackEnd{engine: engine, transport: mpi.Transport, reserve: engine.Reserve, close: session.Close}, nil
}

// measureMPI uses the domain only for the harness's own barriers, between rounds.
func measureMPI(r *rank, p PointToPoint, domain *transport.Domain) error {
	session, err := r.openMPI()
	if err != nil {
		return err
	}
	benchmark, err := session.PingPong(slices.Max(p.Plan.Sizes))
	if err != nil {
		return err
	}
	p.Plan.Benchmarks = append(p.Plan.Benchmarks, benchmark)
	if err := r.measure(p.Plan, bench.Site{Domain: domain}, mpi.Transport, ownGPU{}); err != nil {
		return err
	}
	return session.Close()
}
