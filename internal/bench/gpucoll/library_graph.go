package gpucoll

import "github.com/ginbench/ginbench/internal/bench/kernel"

// launchGraph captures what post enqueues, and gives the time of so many launches of that.
func (c *libraryCall) launchGraph(post func() error, launches int) (ns float64, err error) {
	mark := c.Context.Mark()
	graph, err := c.Context.Capture(post)
	if err != nil {
		return 0, c.abandon(err)
	}
	launch := func() error { return c.enqueue(func() error { return c.Context.LaunchGraph(graph) }) }
	// The ranks take different times to capture, so they start from a barrier.
	start := func() error { return c.enqueue(func() error { return inTurn(c.postBarrier, c.recorder(0)) }) }
	if err := inTurn(start, func() error { return repeat(launches, launch) }, c.recorder(1), c.await); err != nil {
		return 0, err
	}
	if ns, err = c.Context.NsBetween(c.events[0], c.events[1]); err != nil {
		return 0, err
	}
	return ns, c.Context.Rewind(mark)
}

// timeGraph makes one graph of all the round's iterations, as nccl-tests does, and so has no samples.
func (c *libraryCall) timeGraph(round kernel.Round) error {
	ns, err := c.launchGraph(func() error { return repeat(round.Iterations, c.iterate) }, c.request.GraphLaunches)
	c.addLap(ns)
	return err
}
