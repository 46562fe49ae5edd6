// Package transport opens the path over which a job's ranks exchange data. Pass the result to gin.Open.
package transport

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport/internal/shm"
)

// Options choose a transport.
type Options struct {
	// Name is "shm", or "auto" or empty for the best that connects all ranks. A named transport
	// never falls back to another.
	Name string
}

// Domain is an open transport.
type Domain fabric.Handle

// Open opens a transport on every rank of a joined job. It is collective.
func Open(job *launch.Job, options Options) (*Domain, error) {
	if name := options.Name; name != "" && name != "auto" && name != "shm" {
		return nil, fmt.Errorf("transport %s is not part of this version of ginbench", name)
	}
	domain, err := shm.Open(job)
	if err != nil {
		return nil, err
	}
	for rank := range job.Size() {
		if !domain.Shares(0, rank) {
			_ = domain.Close()
			return nil, fmt.Errorf("transport shm: rank 0 (host %s) and rank %d (host %s) do not share memory",
				job.Host(0), rank, job.Host(rank))
		}
	}
	return (*Domain)(fabric.NewHandle(job, domain)), nil
}

// Name is the transport that Open chose.
func (d *Domain) Name() string { return (*fabric.Handle)(d).Domain().Traits().Name }

// Close releases the transport. Close whatever was opened on it first.
func (d *Domain) Close() error { return (*fabric.Handle)(d).Domain().Close() }
