package kernel_test

import (
	"fmt"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// barriers is a benchmark and its own kernel.
type barriers struct {
	kernel.Idle // it has nothing to prepare
	context     *gin.Context
}

func (barriers) Needs(int) kernel.Needs { return kernel.Needs{} }

func (barriers) Describe(kernel.Lane, int) kernel.Description {
	return kernel.Description{Row: results.Row{Test: "barriers"}, Sampling: kernel.Iterations}
}

func (barriers) Kernel(lane kernel.Lane, _ int) kernel.Kernel { return barriers{context: lane.Context} }

func (b barriers) Run(round kernel.Round, laps *kernel.Laps) error {
	laps.Mark()
	for range round.Iterations {
		if err := b.context.Barrier(); err != nil {
			return err
		}
		laps.Mark()
	}
	return nil
}

type printer struct{}

func (printer) Begin(results.Row) {}
func (printer) Progress(float64)  {}
func (printer) Warn(string)       {}

func (printer) Rows(rows []results.Row) error {
	fmt.Println(rows[0].Test, "has", rows[0].Samples, "samples; checked:", rows[0].Wrong != nil)
	return nil
}

func Example() {
	plan := bench.Plan{Benchmarks: []kernel.Benchmark{barriers{}}, Sizes: []int{0}, Iterations: 20, Config: gin.Config{Contexts: 1}}
	network, clock := &transporttest.Fake{}, sys.MeasureClock()
	err := transporttest.RunRanks(2, time.Minute, func(job *transporttest.Job) error {
		domain, err := network.Open(job)
		if err != nil {
			return err
		}
		site := bench.Site{Job: job, Domain: (*transport.Domain)(fabric.NewHandle(job, domain)), Clock: clock, Yield: true}
		return bench.Run(site, plan, printer{})
	})
	fmt.Println("error:", err)
	// Output:
	// barriers has 20 samples; checked: false
	// error: <nil>
}
