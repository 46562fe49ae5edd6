package bench

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

type warned struct {
	collector
	warnings string
}

func (w *warned) Warn(warning string) { w.warnings += warning + "\n" }

// rationed refuses the first few reservations, and counts the rest.
type rationed struct {
	fabric.Domain
	refusals, granted int
}

func (r *rationed) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	r.refusals--
	if r.refusals >= 0 {
		return nil, errors.New("refused")
	}
	r.granted++
	return r.Domain.Allocate(id, size)
}

// vandal writes just past the harness's window.
type vandal struct{}

func (vandal) Detach() error { return nil }

func (vandal) Attach(_ *gin.Comm, window *gin.Window) error {
	*(*byte)(unsafe.Add(unsafe.Pointer(&window.Bytes()[0]), len(window.Bytes()))) = 0
	return nil
}

func runRationed(size, refusals int, backend Backend) (warnings string, granted int, err error) {
	plan := planOf(p2p.Spec{Test: p2p.PingPong, Op: p2p.PingPong.Ops()[0]}, 1, size)
	plan.Config.Guard, plan.Warmup = true, 0
	fake, domains, observer := new(transporttest.Fake), [2]rationed{}, &warned{}
	err = transporttest.RunRanks(2, 20*time.Second, func(job *transporttest.Job) error {
		own := &domains[job.Rank()]
		own.Domain, _ = fake.Open(job)
		own.refusals = refusals
		return Run(Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, own)), Clock: clock, Yield: true, Backend: backend}, plan, observer)
	})
	return observer.warnings, domains[0].granted, err
}

func TestTheArenaHoldsTheHarnessOrThereIsAWarning(t *testing.T) {
	for _, size := range []int{8, 3 << 20} {
		if warnings, granted, err := runRationed(size, 0, nil); err != nil || granted != 1 || strings.Contains(warnings, "arena") {
			t.Errorf("size %d: %d registrations, %q, %v", size, granted, warnings, err)
		}
	}
	if warnings, _, err := runRationed(1<<18, 1, nil); err != nil || !strings.Contains(warnings, "asked for") || !strings.Contains(warnings, "by itself") {
		t.Errorf("backing off gave %q, %v", warnings, err)
	}
}

func TestGuardsAreCheckedAfterEachRound(t *testing.T) {
	if _, _, err := runRationed(8, 0, vandal{}); err == nil || !strings.Contains(err.Error(), "after round 1: a stray write") {
		t.Errorf("got %v", err)
	}
}
