package launch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
)

// incomplete is a launcher of which some rank never comes.
type incomplete struct {
	bootstrap
	rank      int
	announced *sync.Map
}

func (incomplete) Broadcast(ctx context.Context, _ []byte) ([]byte, error) {
	<-ctx.Done()
	return nil, context.Cause(ctx)
}

func (l incomplete) Announce(context.Context) { l.announced.Store(l.rank, true) }

func (l incomplete) Present(_ context.Context, rank int) bool {
	_, present := l.announced.Load(rank)
	return present
}

// The first rank to give up ends the job, so it must be the one that reports.
func TestOnlyTheAbsentRankIsNamedInWhicheverOrderTheOthersStart(t *testing.T) {
	const timeout, late, never = time.Minute, 50 * time.Second, -1
	for _, starts := range [][]time.Duration{{0, 0, never}, {late, 0, never}, {0, late, never}, {never, late, 0}, {never, 0, late}} {
		synctest.Test(t, func(t *testing.T) {
			announced, ends := new(sync.Map), make(chan error, len(starts))
			var ranks sync.WaitGroup
			for rank, start := range starts {
				if start == never {
					continue
				}
				ranks.Go(func() {
					time.Sleep(start)
					job := &Job{origin: origin{rank: rank, size: len(starts)}, timeout: timeout, bootstrap: incomplete{rank: rank, announced: announced}}
					_, err := job.broadcastEndpoint(t.Context(), control.Endpoint{})
					ends <- err
				})
			}
			ranks.Wait()
			var first *control.Failure
			if err := <-ends; !errors.As(err, &first) || first.Quiet {
				t.Fatalf("starting at %v, the first to give up does not report: %v", starts, err)
			}
			if want := []int{slices.Index(starts, never)}; !slices.Equal(first.Ranks, want) {
				t.Errorf("starting at %v, the ranks %v are named, want %v", starts, first.Ranks, want)
			}
			if err := <-ends; !errors.Is(err, ErrReportedByPeer) {
				t.Errorf("starting at %v, a second rank reports: %v", starts, err)
			}
		})
	}
}
