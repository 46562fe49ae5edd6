package executor_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/collectives/executor"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// lazyDomain notes the peers that its endpoint has had to connect to.
type lazyDomain struct {
	fabric.Domain
	connected map[int32]bool
}

type lazyEndpoint struct {
	fabric.Endpoint
	connected map[int32]bool
}

func (d lazyDomain) Endpoint(depth int) (fabric.Endpoint, error) {
	endpoint, err := d.Domain.Endpoint(depth)
	return lazyEndpoint{endpoint, d.connected}, err
}

func (e lazyEndpoint) Post(ops []fabric.Op) (int, error) {
	for _, op := range ops {
		e.connected[op.Peer] = true
	}
	return e.Endpoint.Post(ops)
}

func TestACallMakesNoConnection(t *testing.T) {
	const ranks = 7
	fake, connected := &transporttest.Fake{}, [ranks]map[int32]bool{}
	subject := transporttest.Subject{Ranks: ranks, Timeout: 30 * time.Second, Open: func(job fabric.Job) (fabric.Domain, error) {
		domain, err := fake.Open(job)
		connected[job.Rank()] = map[int32]bool{}
		return lazyDomain{domain, connected[job.Rank()]}, err
	}}
	layout := plan.Spec{Kind: plan.AllToAll, Algorithm: "pairwise", Ranks: ranks, Count: 4}.Lay(0)
	err := subject.Run(gin.Config{}, func(r *transporttest.Rank) error {
		window, err := r.Comm.Allocate(layout.WindowBytes())
		if err != nil {
			return err
		}
		e, err := executor.Bind(layout.Plan(r.Comm.Rank()), r.Comm, r.Context, window, true)
		if err != nil {
			return err
		}
		before := maps.Clone(connected[r.Comm.Rank()])
		if err := r.Barrier(); err != nil {
			return err
		}
		if err := e.Run(); err != nil {
			return err
		}
		if after := connected[r.Comm.Rank()]; len(after) < ranks-1 || !maps.Equal(before, after) {
			return fmt.Errorf("connected to %v before the call, and to %v after it", before, after)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
