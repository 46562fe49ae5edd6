//go:build cgo

package nic_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

const deep = 256

// round is what rank 0 did in one round of a kernel.
type round struct {
	commands []command
	marks    int
	traffic  gin.Traffic
}

// runRound has the payloads, signals and counters verified.
func runRound(spec p2p.Spec, ordering nic.Ordering, size int, replay bool) (done round, err error) {
	n := &network{rules: nic.Rules{Ordering: ordering, MaxBytes: 1 << 20}, keeps: ordering, roomy: spec.Config.QueueDepth == deep, random: rand.New(rand.NewPCG(1, 2))}
	err = transporttest.RunRanks(2, 20*time.Second, func(job *transporttest.Job) error {
		driver := &watchedDriver{simulatedDriver: simulatedDriver{n}}
		handle := fabric.NewHandle(job, nic.NewDomain(job, driver))
		config := spec.Config
		config.Counters, config.Yield = 1, true
		comm, err := gin.Open((*transport.Domain)(handle), config)
		if err != nil {
			return err
		}
		const laneBytes = 1 << 16
		window, err := comm.Allocate(laneBytes)
		if err != nil {
			return err
		}
		lane := kernel.Lane{Rank: job.Rank(), Comm: comm, Context: comm.Context(0), Window: window, Bytes: laneBytes}
		if replay {
			lane.Replayer = handle.Replayer(0)
		}
		k, laps, r := spec.Kernel(lane, size), kernel.NewLaps(16), kernel.Round{Number: 1, Iterations: 11, Batch: 4}
		run := func() error {
			driver.port.log = nil
			before, start := lane.Context.Traffic(), sys.Ticks()
			if err := k.Run(r, laps); err != nil {
				return err
			}
			after, end := lane.Context.Traffic(), sys.Ticks()
			if !slices.IsSorted(slices.Concat([]int64{start}, laps.Ticks(), []int64{end})) {
				return errors.New("the marks are not of Go's clock")
			}
			if err := lane.Context.Flush(); err != nil || job.Rank() != 0 {
				return err
			}
			done = round{slices.Clone(driver.port.log), len(laps.Ticks()), gin.Traffic{Operations: after.Operations - before.Operations,
				Doorbells: after.Doorbells - before.Doorbells, RoundTrips: lane.Context.Traffic().RoundTrips - before.RoundTrips}}
			return nil
		}
		for _, step := range []func() error{func() error { return k.Prepare(r) }, lane.Context.Barrier, run, lane.Context.Barrier,
			func() error { return k.(kernel.Verifier).Verify(r) }, comm.Close} {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
	return done, err
}

type watchedDriver struct {
	simulatedDriver
	port *simulatedPort
}

func (d *watchedDriver) NewPort(depth int) (nic.Port, error) {
	port, err := d.simulatedDriver.NewPort(depth)
	d.port = port.(*simulatedPort)
	return port, err
}

func everySpec(depth int) (specs []p2p.Spec) {
	for _, test := range []p2p.Test{p2p.PingPong, p2p.Ping, p2p.Bandwidth} {
		for _, op := range test.Ops() {
			for _, other := range []bool{false, true} {
				spec := p2p.Spec{Test: test, Op: op, Strong: other && op.Signals(), SkipCredit: other, Posts: 1,
					StrictOrder: other && test == p2p.PingPong && op == p2p.Put}
				if test == p2p.Bandwidth {
					spec.Posts, spec.Aggregate, spec.Bidirectional = 3, other, other
				}
				spec.Config = gin.Config{Contexts: 1, QueueDepth: max(depth, spec.MinDepth())}
				specs = append(specs, spec)
			}
		}
	}
	return specs
}

func TestTheLoopInCDoesWhatTheLoopInGoDoes(t *testing.T) {
	for _, spec := range everySpec(deep) {
		for _, size := range []int{0, 5, 1001} {
			inGo, err := runRound(spec, nic.Fenced, size, false)
			inC, errInC := runRound(spec, nic.Fenced, size, true)
			if err = errors.Join(err, errInC); err != nil || inGo.marks < 4 || fmt.Sprint(inGo) != fmt.Sprint(inC) {
				t.Fatalf("%+v, %d bytes: %v\nGo: %+v\nC:  %+v", spec, size, err, inGo, inC)
			}
		}
	}
}

func TestTheLoopInCIsCorrectOnTheShortestQueueOfEveryOrdering(t *testing.T) {
	for _, spec := range everySpec(1) {
		for ordering := range nic.Confirmed + 1 {
			if _, err := runRound(spec, ordering, 1001, true); err != nil {
				t.Errorf("%+v, %s: %v", spec, ordering, err)
			}
		}
	}
}

func TestASignalCostsARoundTripOnlyWithoutOrder(t *testing.T) {
	spec := p2p.Spec{Test: p2p.PingPong, Op: p2p.PutSignal, Strong: true, Posts: 1, Config: gin.Config{Contexts: 1, QueueDepth: 64}}
	for ordering := range nic.Confirmed + 1 {
		done, err := runRound(spec, ordering, 64, true)
		wanted := uint64(0)
		if ordering >= nic.RMAInOrder {
			wanted = done.traffic.Operations
		}
		if ordering == nic.Striped { // where only a signal waits whose forerunner is not known to be complete
			wanted = min(done.traffic.RoundTrips, wanted/2)
		}
		if err != nil || done.traffic.RoundTrips != wanted || done.traffic.Operations != 13 {
			t.Errorf("%s: %+v, error %v", ordering, done.traffic, err)
		}
	}
}
