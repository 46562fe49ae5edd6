package cuda

import (
	"errors"
	"sync"

	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/sys/symbols"
)

var graphAPI struct {
	beginCapture      func(stream handle, mode int32) result                      `c:"cuStreamBeginCapture_v2"`
	endCapture        func(stream handle, graph *handle) result                   `c:"cuStreamEndCapture"`
	instantiate       func(executable *handle, graph handle, flags uint64) result `c:"cuGraphInstantiateWithFlags"`
	launch            func(executable, stream handle) result                      `c:"cuGraphLaunch"`
	destroy           func(handle) result                                         `c:"cuGraphDestroy"`
	destroyExecutable func(handle) result                                         `c:"cuGraphExecDestroy"`
}

// Only the runs that use graphs need a driver that has them.
var bindGraphs = sync.OnceValue(func() error {
	library, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		return err
	}
	return symbols.Bind(library, &graphAPI)
})

// Graph is work that can be put on the stream many times.
type Graph struct {
	context           *Context
	graph, executable handle
}

// Capture makes a graph of what enqueue puts on the stream.
func (c *Context) Capture(enqueue func() error) (*Graph, error) {
	const threadLocal = 1 // NCCL's own threads may allocate meanwhile
	if err := bindGraphs(); err != nil {
		return nil, err
	}
	g := &Graph{context: c}
	err := c.Do(func() error {
		if err := check("cuStreamBeginCapture", graphAPI.beginCapture(c.stream, threadLocal)); err != nil {
			return err
		}
		return errors.Join(enqueue(), c.call("cuStreamEndCapture", func() result { return graphAPI.endCapture(c.stream, &g.graph) }))
	})
	if err != nil {
		return nil, err
	}
	return g, c.call("cuGraphInstantiate", func() result { return graphAPI.instantiate(&g.executable, g.graph, 0) })
}

// Launch puts the graph on the stream.
func (g *Graph) Launch() error {
	return g.context.call("cuGraphLaunch", func() result { return graphAPI.launch(g.executable, g.context.stream) })
}

// Close frees the graph.
func (g *Graph) Close() error {
	return errors.Join(g.context.call("cuGraphExecDestroy", func() result { return graphAPI.destroyExecutable(g.executable) }),
		g.context.call("cuGraphDestroy", func() result { return graphAPI.destroy(g.graph) }))
}
