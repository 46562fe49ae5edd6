package main

import (
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/mpi"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

func openMPI(job *launch.Job, report *report) (*mpi.Session, error) {
	session, err := mpi.Open(job)
	if err == nil {
		report.addLibraries(map[string]string{session.Name: session.Version})
	}
	return session, err
}

func openMPIVenue(job *launch.Job, report *report) (*venue, error) {
	session, err := openMPI(job, report)
	if err != nil {
		return nil, err
	}
	engine := mpi.Engine{Session: session}
	return &venue{engine: engine, transport: mpi.Transport, reserve: engine.Reserve, close: session.Close}, nil
}

// measureMPIPingPong uses the domain only for the harness's own barriers, between rounds.
func measureMPIPingPong(job *launch.Job, r request, domain *transport.Domain, report *report) error {
	session, err := openMPI(job, report)
	if err != nil {
		return err
	}
	benchmark, err := session.PingPong(slices.Max(r.plan.Sizes))
	if err != nil {
		return err
	}
	r.plan.Benchmarks = append(r.plan.Benchmarks[:0:0], benchmark) // in place of GIN's
	if err := measure(job, r, bench.Site{Domain: domain}, mpi.Transport, ownGPU{}, report); err != nil {
		return err
	}
	return session.Close()
}

func probeMPI() (string, error) { return mpi.Probe() }
