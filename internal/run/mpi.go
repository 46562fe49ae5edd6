package run

import (
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/bench/mpi"
	"github.com/ginbench/ginbench/transport"
)

// mpiBackEnd times an MPI's own calls.
type mpiBackEnd struct{}

func (mpiBackEnd) Probe() (string, error) { return mpi.Probe() }

func openMPI[Workload any](r *rank, setUp func(*mpi.Session) (Workload, error)) (o opened[Workload], err error) {
	session, err := mpi.Open(r.job)
	if err != nil {
		return o, err
	}
	r.recorder.addLibraries(map[string]string{session.Name: session.Version})
	o.transport, o.close = mpi.Transport, session.Close
	o.workload, err = setUp(session)
	return o, err
}

func (mpiBackEnd) openPointToPoint(r *rank, p PointToPoint, _ *transport.Domain) (opened[bench.Plan], error) {
	return openMPI(r, func(session *mpi.Session) (bench.Plan, error) {
		benchmark, err := session.PingPong(slices.Max(p.Plan.Sizes))
		p.Plan.Benchmarks = append(p.Plan.Benchmarks, benchmark)
		return p.Plan, err
	})
}

func (mpiBackEnd) openCollectives(r *rank, _ Collective, _ *transport.Domain) (opened[collective.Engine], error) {
	return openMPI(r, func(session *mpi.Session) (_ collective.Engine, err error) {
		if r.group != nil {
			err = session.Split(r.group.Colour())
		}
		return mpi.Engine{Session: session}, err
	})
}

func (mpiBackEnd) openMoE(r *rank, _ MoE, _ *transport.Domain) (opened[moe.Engine], error) {
	return openMPI(r, func(session *mpi.Session) (moe.Engine, error) { return mpi.MoE{Session: session}, nil })
}
