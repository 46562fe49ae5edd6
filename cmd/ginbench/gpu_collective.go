package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/coll"
	"github.com/ginbench/ginbench/internal/gpu"
	gpucoll "github.com/ginbench/ginbench/internal/gpu/collective"
	"github.com/ginbench/ginbench/launch"
)

// openGPUVenue returns nil, on every rank, if the host is to be measured.
func openGPUVenue(job *launch.Job, r request, sharedMemory bool, report *report) (*venue, error) {
	if !r.welcomesGPU() || r.spec.Config.Engine != "" { // only the host has a choice of engines for collectives
		return nil, nil
	}
	own := findGPU(job, r)
	wanted := gpucoll.Request{Library: r.collective.algorithm == coll.Library, OneHost: sharedMemory,
		QueueDepth: r.spec.Config.QueueDepth, Guard: r.spec.Config.Guard}
	wanted.Method, _ = r.gpuMethod()
	engine, skipped, err := gpucoll.Open(job, own.device, own.absent, wanted)
	switch {
	case err != nil && r.needsGPU():
		return nil, err
	case errors.Is(err, gpu.ErrNoGPU):
		if own.device != nil {
			report.Warn(fmt.Sprintf("measuring the host, because there is %v", err))
		}
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("no GPU path works (--transport shm or tcp measures the host): %w", err)
	}
	for _, reason := range skipped {
		report.Note(fmt.Sprint("passed over ", reason))
	}
	report.addLibraries(engine.Libraries())
	return &venue{engine: engine, transport: string(engine.Method()), gpu: own, reserve: engine.Reserve,
		close: func() error { return cmp.Or(recordGPUStates(job, own, report), engine.Close()) }}, nil
}
