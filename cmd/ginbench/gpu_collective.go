package main

import (
	"errors"

	"github.com/ginbench/ginbench/launch"
)

// openGPUVenue returns nil, on every rank, if the host is to be measured.
func openGPUVenue(_ *launch.Job, r request, _ bool, _ *report) (*venue, error) {
	if r.needsGPU() {
		return nil, errors.New("collectives on a GPU are not part of this version of ginbench")
	}
	return nil, nil
}
