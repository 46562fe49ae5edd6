// Package own makes benchmarks for the harness out of those written on the public package bench.
package own

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/results"
)

// Program is bench.Benchmark, which describes the fields.
type Program struct {
	Name, Summary      string
	Examples           []string
	Flags              *flag.FlagSet
	MinBytes, MaxBytes int
	GPUMemory          bool
	Cases              func(ranks int, sizes []int) ([]Case, error)
}

// ProgramOf converts a bench.Benchmark. That package sets it, because it imports this one and exports no internal type.
var ProgramOf func(benchmark any) Program

// Case is bench.Case, with its names and size in a row.
type Case struct {
	Row                   results.Row
	Messages, WindowBytes int
	Tail                  bool
	Prepare, Run, Check   Step
}

// Step is a function of the user's.
type Step func(*Round) error

// Signals is how many signals a case has, and how many counters.
const Signals = 64

const maxBytes = 1 << 46

// Suite is a program's cases on one rank.
type Suite struct {
	// Groups are the cases that take turns. The harness knows each by its index, which it takes for a size.
	Groups      [][]Case
	WindowBytes int
	// Device, if not nil, has the window in place of the harness's.
	Device *Device

	calls   calls
	scratch scratch
}

// NewSuite asks the program for its cases, and waits at most so long, unless that is 0.
func NewSuite(p Program, ranks int, sizes []int, patience time.Duration) (*Suite, error) {
	var cases []Case
	if err := within(patience, "Cases", func() (err error) { cases, err = p.Cases(ranks, sizes); return err }); err != nil {
		return nil, err
	}
	s, seen := &Suite{}, map[string]bool{}
	var previous string
	for _, c := range cases {
		c.Row.Test, c.Row.Metric, c.Row.Options.Traffic = p.Name, results.IterationTime, cmp.Or(c.Row.Options.Traffic, settings(p.Flags))
		group := fmt.Sprintf("%d bytes with Op %q, Settings %q", c.Row.Bytes, c.Row.Op, c.Row.Options.Traffic)
		name := fmt.Sprintf("%s and Variant %q", group, c.Row.Algorithm)
		switch {
		case c.Run == nil:
			return nil, fmt.Errorf("the case of %s has no Run", name)
		case min(c.Row.Bytes, int64(c.Messages), int64(c.WindowBytes)) < 0 || c.WindowBytes > maxBytes:
			return nil, fmt.Errorf("the case of %s cannot have %d messages and a window of %d bytes", name, c.Messages, c.WindowBytes)
		case seen[name]:
			return nil, fmt.Errorf("there are two cases of %s", name)
		case group != previous:
			s.Groups = append(s.Groups, nil)
		}
		last := len(s.Groups) - 1
		s.Groups[last], s.WindowBytes, seen[name], previous = append(s.Groups[last], c), max(s.WindowBytes, c.WindowBytes), true, group
	}
	if len(cases) == 0 {
		return nil, errors.New("the benchmark has no cases")
	}
	if slices.ContainsFunc(s.Groups, func(group []Case) bool { return len(group) != len(s.Groups[0]) }) {
		return nil, errors.New("every size must have the same number of variants, one after another")
	}
	return s, nil
}

func settings(flags *flag.FlagSet) string {
	var all []string
	if flags != nil {
		flags.VisitAll(func(f *flag.Flag) { all = append(all, f.Name+" "+f.Value.String()) })
	}
	return strings.Join(all, ", ")
}

// Benchmarks has one for each variant, and the sizes to run them at.
func (s *Suite) Benchmarks(queueDepth int) (benchmarks []kernel.Benchmark, sizes []int) {
	for index := range s.Groups[0] {
		benchmarks = append(benchmarks, variant{s, index, queueDepth})
	}
	for group := range s.Groups {
		sizes = append(sizes, group)
	}
	return benchmarks, sizes
}

type variant struct {
	*Suite
	index, queueDepth int
}

func (v variant) Needs(int) kernel.Needs {
	if v.Device != nil {
		return kernel.Needs{Counters: Signals}
	}
	return kernel.Needs{WindowBytes: v.WindowBytes, Counters: Signals}
}

func (v variant) Describe(lane kernel.Lane, group int) kernel.Description {
	c, effects := v.Groups[group][v.index], lane.Effects()
	d := kernel.Description{Row: c.Row, Messages: max(c.Messages, 1)}
	d.Row.Engine, d.Row.TookEffect = string(effects.Engine), map[string]bool{"queue_depth": effects.Credits}
	d.Row.Options.QueueDepth, d.Row.Options.LocalMemory, d.Row.Options.RemoteMemory = v.queueDepth, "host", "host"
	if v.Device != nil {
		d.Row.Options.LocalMemory, d.Row.Options.RemoteMemory = "device", "device"
	}
	if c.Tail {
		d.Sampling = kernel.Tail
	}
	d.Complete = func(row *results.Row, _ []float64) {
		if row.BytesPerS != nil { // the harness takes Bytes for the size of one message
			*row.BytesPerS /= float64(d.Messages)
		}
	}
	return d
}

func (v variant) Kernel(lane kernel.Lane, group int) kernel.Kernel {
	k := &caseKernel{Case: v.Groups[group][v.index]}
	k.round = Round{Comm: lane.Comm, Context: lane.Context, Window: lane.Window, suite: v.Suite}
	if v.Device != nil {
		k.round.Window = v.Device.window
	}
	if k.Check == nil {
		return k
	}
	return checkedKernel{k}
}
