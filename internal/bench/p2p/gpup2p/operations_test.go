package gpup2p

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// recorder notes the operations on the last window that was allocated, which is the benchmark's.
type recorder struct {
	fabric.Domain
	window  fabric.WindowID
	log     []string
	weakens bool // every signal there
}

type recordedEndpoint struct {
	fabric.Endpoint
	*recorder
}

func (r *recorder) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	r.window = id
	return r.Domain.Allocate(id, size)
}

func (r *recorder) Endpoint(depth int) (fabric.Endpoint, error) {
	endpoint, err := r.Domain.Endpoint(depth)
	return recordedEndpoint{endpoint, r}, err
}

func (e recordedEndpoint) Close() error { return e.Endpoint.Close() }

func (e recordedEndpoint) Post(ops []fabric.Op) (int, error) {
	for i := range ops {
		if e.weakens && ops[i].Window == e.window {
			ops[i].Order = fabric.Unordered
		}
	}
	accepted, err := e.Endpoint.Post(ops)
	for _, op := range ops[:accepted] {
		if op.Window == e.window {
			e.log = append(e.log, fmt.Sprintf("%+v", op))
		}
	}
	return accepted, err
}

type silent struct{}

func (silent) Begin(results.Row)        {}
func (silent) Progress(float64)         {}
func (silent) Rows([]results.Row) error { return nil }
func (silent) Warn(string)              {}

// operationsOf returns what rank 0 hands to the transport, as a host thread or as a kernel with a proxy.
func operationsOf(spec p2p.Spec, onGPU, weakens bool, clock sys.Clock) ([]string, error) {
	fake, recorders := &transporttest.Fake{}, [2]recorder{{weakens: weakens}}
	err := transporttest.RunRanks(2, 20*time.Second, func(job *transporttest.Job) error {
		own := &recorders[job.Rank()]
		own.Domain, _ = fake.Open(job)
		site := bench.Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, own)), Clock: clock, Yield: true}
		plan := bench.Plan{Benchmarks: []kernel.Benchmark{spec}, Sizes: []int{0, 5, 8, 1001}, Repeats: true, Iterations: 1, Config: spec.Config}
		plan.Config.ArenaBytes = 1 // so that the window is registered by itself, under an id of its own
		if weakens {
			plan.Sizes, plan.Iterations = []int{8}, 1000
		}
		if !onGPU {
			return bench.Run(site, plan, silent{})
		}
		if spec.Op == p2p.Signal {
			plan.Sizes = make([]int, len(plan.Sizes))
		}
		device, absent := gpu.Pick(0)
		var backend *Backend
		session, _, err := gpu.Open(job, gpu.Request{Device: device, Absent: absent, Method: gpu.Proxy}, func(s *gpu.Session) (err error) {
			backend, err = Open(s, Request{Specs: []p2p.Spec{spec}, LaneBytes: plan.WindowBytes()})
			return err
		})
		if err != nil {
			return err
		}
		site.Backend, plan.Benchmarks = backend, backend.Benchmarks()
		if err := bench.Run(site, plan, silent{}); err != nil {
			return err
		}
		return session.Close()
	})
	if spec.Test == p2p.Bandwidth { // a block's threads post in any order
		slices.Sort(recorders[0].log)
	}
	return recorders[0].log, err
}

func useStandIn(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	// Loaded by its path, the stand-in then answers to the driver's name.
	if _, err := dynlib.Open(standin.Driver(t)); err != nil {
		t.Fatal(err)
	}
}

func TestAKernelCatchesASignalThatOvertakesOneOfSeveralPuts(t *testing.T) {
	needs.Time(t)
	// A failed job frees nothing, which the stand-in would hold against later tests. So this one has a process to itself.
	if alone := "-test.run=^" + t.Name() + "$"; !slices.Contains(os.Args, alone) {
		if said, err := exec.Command(os.Args[0], alone).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, said)
		}
		return
	}
	useStandIn(t)
	for _, strong := range []bool{false, true} {
		spec := p2p.Spec{Test: p2p.PingPong, Op: p2p.PutSignal, Strong: strong, Posts: 3, Config: gin.Config{Contexts: 1, QueueDepth: 8, Sharing: gin.ShareGPU}}
		if _, err := operationsOf(spec, true, true, sys.MeasureClock()); !errors.Is(err, fabric.ErrEarlySignal) {
			t.Errorf("strong %v: got %v", strong, err)
		}
	}
}

func TestHostAndDeviceKernelsIssueTheSameOperations(t *testing.T) {
	useStandIn(t)
	clock := sys.MeasureClock()
	var specs []p2p.Spec
	for _, other := range []bool{false, true} {
		for _, test := range []p2p.Test{p2p.PingPong, p2p.Ping, p2p.Bandwidth} {
			for _, op := range test.Ops() {
				spec := p2p.Spec{Test: test, Op: op, Strong: other && op.Signals(), SkipCredit: other, Posts: 1, StrictOrder: other && test == p2p.PingPong && op == p2p.Put}
				if test == p2p.Bandwidth {
					spec.Posts, spec.Aggregate, spec.Bidirectional = 3, other, other
				}
				specs = append(specs, spec)
			}
		}
		specs = append(specs, p2p.Spec{Test: p2p.PingPong, Op: p2p.PutSignal, Strong: other, SkipCredit: other, Posts: 3})
	}
	for _, spec := range specs {
		spec.Config = gin.Config{Contexts: 1, QueueDepth: 8, Sharing: gin.ShareGPU}
		onHost, err := operationsOf(spec, false, false, clock)
		if err != nil {
			t.Fatal(err)
		}
		if onDevice, err := operationsOf(spec, true, false, clock); err != nil || len(onHost) < 4 || !slices.Equal(onHost, onDevice) {
			t.Errorf("%+v: %v\nhost:   %v\ndevice: %v", spec, err, onHost, onDevice)
		}
	}
}
