//go:build !(ofi && cgo)

package ofi

import (
	"errors"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

var errNotBuilt = errors.New("this binary was built without libfabric; install its headers (libfabric-dev or libfabric-devel) and run make again")

// Probe says why the transport is missing.
func Probe(Selection) (string, error) { return "", errNotBuilt }

// Open fails on every rank, of which some may have another build.
func Open(job fabric.Job, _ Selection) (fabric.Network, error) {
	_, err := fabric.Agree(job.AllGather, nil, errNotBuilt)
	return nil, err
}
