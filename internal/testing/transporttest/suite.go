package transporttest

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Opener opens a transport on one rank.
type Opener func(fabric.Job) (fabric.Domain, error)

// Subject is a transport to check, and how to use it.
type Subject struct {
	Open    Opener
	Engine  gin.Engine
	Ranks   int
	Seed    uint64
	Timeout time.Duration
}

// Rank is one rank's view of a test, in which every rank sends to the next and hears from the one before.
type Rank struct {
	*gin.Context // the first
	Job          *Job
	Domain       *transport.Domain
	Comm         *gin.Comm
	Next, Prev   int
	Random       *rand.Rand // the same sequence on every rank
}

// Run runs body on every rank, with an open communicator.
func (s Subject) Run(config gin.Config, body func(*Rank) error) error {
	config.Engine, config.Yield = s.Engine, true
	return RunRanks(s.Ranks, s.Timeout, func(job *Job) error {
		domain, err := s.Open(job)
		if err != nil {
			return err
		}
		r := &Rank{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Random: rand.New(rand.NewPCG(s.Seed, 0)),
			Next: (job.rank + 1) % job.size, Prev: (job.rank + job.size - 1) % job.size}
		if r.Comm, err = gin.Open(r.Domain, config); err == nil {
			r.Context = r.Comm.Context(0)
			if err = body(r); err != nil {
				_ = job.Abort(err)
			}
			err = errors.Join(err, r.Comm.Close())
		}
		return errors.Join(err, domain.Close())
	})
}
