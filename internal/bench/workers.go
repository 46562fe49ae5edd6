package bench

import (
	"cmp"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
)

// workerPool is one rank's measuring threads. The first is the caller's own.
type workerPool struct {
	site     Site
	world    *world
	workers  []*worker
	capacity int // of each worker's laps
	arrivals atomic.Uint64
}

type worker struct {
	kernel.Lane
	laps     *kernel.Laps
	tasks    chan task
	outcomes chan error
	barriers uint64

	// Of the latest round, between its barriers:
	traffic     gin.Traffic
	wall, onCPU time.Duration
}

type task struct {
	kernel kernel.Kernel
	round  kernel.Round
	probes bool
}

func newWorkerPool(site Site, world *world, lanes []kernel.Lane) (*workerPool, error) {
	c := &workerPool{site: site, world: world, capacity: max(1<<10, 1<<15/len(lanes))}
	var err error
	for i, lane := range lanes {
		w := &worker{Lane: lane, laps: kernel.NewLaps(c.capacity), tasks: make(chan task), outcomes: make(chan error, 1)}
		c.workers = append(c.workers, w)
		if i > 0 {
			go c.serve(w, i)
			err = cmp.Or(err, <-w.outcomes)
		}
	}
	return c, err
}

func (c *workerPool) serve(w *worker, index int) {
	var err error
	if len(c.site.CPUs) > 0 {
		err = sys.Pin(c.site.CPUs[index])
	}
	w.outcomes <- err
	for t := range w.tasks {
		w.outcomes <- c.work(w, t)
	}
}

func (c *workerPool) stop() {
	for _, w := range c.workers {
		close(w.tasks)
	}
}

func (c *workerPool) run(kernels []kernel.Kernel, round kernel.Round, probes bool) error {
	for i, w := range c.workers[1:] {
		w.tasks <- task{kernels[i+1], round, false}
	}
	err := c.work(c.workers[0], task{kernels[0], round, probes})
	for _, w := range c.workers[1:] {
		err = cmp.Or(err, <-w.outcomes)
	}
	return err
}

// work aborts the job on an error, since that is what releases the other threads from their waits.
func (c *workerPool) work(w *worker, t task) error {
	if err := c.runRound(w, t); err != nil {
		return c.site.Job.Abort(err)
	}
	return nil
}

func (c *workerPool) runRound(w *worker, t task) error {
	w.laps.Reset()
	if err := t.kernel.Prepare(t.round); err != nil {
		return err
	}
	runtime.Gosched() // a fresh time slice, so that the scheduler leaves the round alone
	wall, onCPU := time.Now(), sys.ThreadTime()
	if err := c.barrier(w); err != nil {
		return err
	}
	before := w.Context.Traffic()
	if err := t.kernel.Run(t.round, w.laps); err != nil {
		return err
	}
	after := w.Context.Traffic()
	w.traffic = gin.Traffic{Operations: after.Operations - before.Operations, Doorbells: after.Doorbells - before.Doorbells,
		RoundTrips: after.RoundTrips - before.RoundTrips}
	if err := c.barrier(w); err != nil {
		return err
	}
	w.wall, w.onCPU = time.Since(wall), sys.ThreadTime()-onCPU
	if t.probes { // the ranks are together now, and the check and the next preparation refill the caches
		c.site.Prober.Run(func() { _ = w.Context.Flush() }) // a failure stays with the queue
	}
	if verifier, verifies := t.kernel.(kernel.Verifier); verifies {
		if err := verifier.Verify(t.round); err != nil {
			return err
		}
	}
	return c.world.barrier(w.Context) // nothing keeps a group's transport moving while the next round is announced
}

// barrier waits for every thread of every rank, so that none prepares or checks while another is timed.
func (c *workerPool) barrier(w *worker) error {
	if err := w.Context.Barrier(); err != nil {
		return err
	}
	if err := c.world.barrier(w.Context); err != nil {
		return err
	}
	w.barriers++
	for c.arrivals.Add(1); c.arrivals.Load() < w.barriers*uint64(len(c.workers)); {
		if err := cmp.Or(w.Context.Flush(), c.site.Job.Err()); err != nil { // a flush keeps the transport moving
			return err
		}
		if c.site.Yield {
			sys.Yield()
		} else {
			sys.Pause()
		}
	}
	return nil
}
