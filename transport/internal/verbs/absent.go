//go:build !cgo

package verbs

import (
	"errors"

	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

var errNotBuilt = errors.New("this binary was built without cgo; install gcc, and build again with CGO_ENABLED=1")

// Usable says why the transport is missing.
func Usable() error { return errNotBuilt }

// Probe says the same.
func Probe(nic.Choice) (string, error) { return "", errNotBuilt }

// Open fails on every rank, of which some may have another build.
func Open(job fabric.Job, _ nic.Choice) (fabric.Network, error) {
	_, err := fabric.Agree(job.AllGather, nil, errNotBuilt)
	return nil, err
}
