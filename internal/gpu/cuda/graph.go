package cuda

import (
	"errors"
	"sync"

	"github.com/ginbench/ginbench/internal/sys/dynlib"
)

var graphAPI struct {
	beginCapture               func(stream handle, mode int32) result
	endCapture                 func(stream handle, graph *handle) result
	instantiate                func(executable *handle, graph handle, flags uint64) result
	launch                     func(executable, stream handle) result
	destroy, destroyExecutable func(handle) result
}

// Only the runs that use graphs need a driver that has them.
var bindGraphs = sync.OnceValue(func() error {
	library, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		return err
	}
	return errors.Join(
		dynlib.Bind(library, "cuStreamBeginCapture_v2", &graphAPI.beginCapture),
		dynlib.Bind(library, "cuStreamEndCapture", &graphAPI.endCapture),
		dynlib.Bind(library, "cuGraphInstantiateWithFlags", &graphAPI.instantiate),
		dynlib.Bind(library, "cuGraphLaunch", &graphAPI.launch),
		dynlib.Bind(library, "cuGraphDestroy", &graphAPI.destroy),
		dynlib.Bind(library, "cuGraphExecDestroy", &graphAPI.destroyExecutable))
})

// Graph is work that can be put on the stream many times.
type Graph handle

// Capture makes a graph of what enqueue puts on the stream. Rewind frees it.
func (c *Context) Capture(enqueue func() error) (Graph, error) {
	const threadLocal = 1 // NCCL's own threads may allocate meanwhile
	if err := bindGraphs(); err != nil {
		return 0, err
	}
	var graph, executable handle
	err := c.Do(func() error {
		if err := check("cuStreamBeginCapture", graphAPI.beginCapture(c.stream, threadLocal)); err != nil {
			return err
		}
		return errors.Join(enqueue(),
			c.make("cuStreamEndCapture", func() result { return graphAPI.endCapture(c.stream, &graph) }, func() result { return graphAPI.destroy(graph) }))
	})
	if err == nil {
		err = c.make("cuGraphInstantiate", func() result { return graphAPI.instantiate(&executable, graph, 0) },
			func() result { return graphAPI.destroyExecutable(executable) })
	}
	return Graph(executable), err
}

// LaunchGraph puts a graph on the stream.
func (c *Context) LaunchGraph(graph Graph) error {
	return c.call("cuGraphLaunch", func() result { return graphAPI.launch(handle(graph), c.stream) })
}
