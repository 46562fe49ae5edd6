// Package collectives has the collective operations, built from gin's puts and signals.
//
// A Collective owns its buffers, which lie in a window. Calls may follow each other with no barrier
// between: other ranks touch this rank's buffers only while it is in Run.
package collectives

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/collectives/executor"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Spec describes a collective in the words of the command line. It must be the same on every rank.
type Spec struct {
	// Kind is all_reduce, all_gather, reduce_scatter, broadcast, reduce, alltoall, gather, scatter or sendrecv.
	Kind string
	// Type is int8, uint8, int32, uint32, int64, uint64, f8e4m3, f8e5m2, half, bfloat16, float (if empty) or double.
	Type string
	// Op is sum (if empty), prod, min, max or avg.
	Op string
	// Count is the number of elements: in one rank's block if the array has one for each, and otherwise in the array.
	Count int
	Root  int
	// InPlace makes the smaller buffer this rank's block of the larger, or both the same.
	InPlace bool
	// Algorithm is one that --algo takes for the kind. If empty, it is chosen by the size and by which ranks share a host.
	Algorithm string
}

func (s Spec) resolve(comm *gin.Comm) (plan.Spec, error) {
	datatype, op := slices.Index(reduce.TypeNames, cmp.Or(s.Type, "float")), slices.Index(reduce.OpNames, cmp.Or(s.Op, "sum"))
	spec := plan.Spec{Kind: plan.Kind(s.Kind), Ranks: comm.Size(), Type: reduce.Type(datatype), Op: reduce.Op(op), Count: s.Count,
		Root: s.Root, InPlace: s.InPlace, Algorithm: plan.Algorithm(s.Algorithm)}
	switch {
	case datatype < 0:
		return spec, fmt.Errorf("unknown type %q", s.Type)
	case op < 0:
		return spec, fmt.Errorf("unknown op %q", s.Op)
	case spec.Kind.BenchmarkOnly():
		return spec, fmt.Errorf("%s exists only as a benchmark", s.Kind)
	}
	return spec, spec.Check()
}

// Collective is an operation that is ready to run, any number of times. It uses the communicator's
// first context.
type Collective struct {
	window        *gin.Window
	executor      *executor.Executor
	input, output []byte
}

// Open plans a collective and allocates its window. It is itself collective.
func Open(comm *gin.Comm, spec Spec) (*Collective, error) {
	resolved, err := spec.resolve(comm)
	specs, err := fabric.Agree(comm.AllGather, fmt.Appendf(nil, "%+v", spec), err)
	if err != nil {
		return nil, err
	}
	for rank, theirs := range specs {
		if string(theirs) != string(specs[0]) {
			return nil, fmt.Errorf("the collectives differ: %s on rank 0 and %s on rank %d", specs[0], theirs, rank)
		}
	}
	hosts, err := executor.FindHosts(comm)
	if err != nil {
		return nil, err
	}
	layout := resolved.On(hosts).Lay(0)
	c := &Collective{}
	if c.window, err = comm.Allocate(layout.WindowBytes()); err != nil {
		return nil, err
	}
	const mayShareCPU = true // leaving it to gin to wait as its Config says
	c.executor, err = executor.Bind(layout.Plan(comm.Rank()), comm, comm.Context(0), c.window, mayShareCPU)
	// Bind clears the signals, so no rank may run before all have returned from it.
	if _, err = fabric.Agree(comm.AllGather, nil, err); err != nil {
		return nil, errors.Join(err, c.window.Free())
	}
	buffer := func(s plan.Span) []byte { return c.window.Bytes()[s.Offset:s.End():s.End()] }
	c.input, c.output = buffer(layout.Input(comm.Rank())), buffer(layout.Output(comm.Rank()))
	return c, nil
}

// Input is this rank's input, as little-endian elements. It is empty where only the root has one.
func (c *Collective) Input() []byte { return c.input }

// Output is this rank's output. It is empty where only the root has one.
func (c *Collective) Output() []byte { return c.output }

// Run returns once the output is there and the input may be changed.
func (c *Collective) Run() error {
	if c.executor == nil {
		return errors.New("the collective is closed")
	}
	return c.executor.Run()
}

// Close frees the buffers. It is collective, and must come before the communicator is closed.
func (c *Collective) Close() error {
	c.executor, c.input, c.output = nil, nil, nil
	return c.window.Free()
}
